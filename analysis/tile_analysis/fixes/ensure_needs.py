"""Making a wrapper ensure what its kernel needs: by asserts, or by `.contiguous()`."""

import ast
from collections.abc import Iterator

from tile_analysis.check.contracts import Speller, may_be_none, needs_of
from tile_analysis.check.judged_scenarios import launched_scenarios
from tile_analysis.fixes.action import Action, Purpose, indent_before, line_above
from tile_analysis.fixes.launch_site import LaunchSite, launch_site, site_around
from tile_analysis.lookup.cursor import Cursor
from tile_analysis.model.accesses import Effect
from tile_analysis.model.findings import Finding
from tile_analysis.model.needs import Status, Topic
from tile_analysis.model.storages import Maker
from tile_analysis.text.edits import Edit
from tile_analysis.text.spans import covers
from tile_analysis.text.wording import counted, listed
from tile_analysis.verify.aliasing import layouts_of

# To test an index tensor, the host would have to wait for the GPU.
_NEEDING_THE_GPU = (Topic.TABLE, Topic.DISTINCT)


def add_asserts(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    if site := launch_site(cursor, finding):
        yield from _asserts(cursor, site)


def at_launch(cursor: Cursor) -> Iterator[Action]:
    """The same action with no diagnostic: in a launch, or on the name of a kernel that this file launches once."""
    kernel, spans = cursor.kernel, [cursor.span]
    if kernel is not None:
        spans = kernel.sites if len(kernel.sites) == 1 and covers(kernel.definition.span, cursor.span) else []
    if site := site_around(cursor, spans):
        yield from (action._replace(purpose=Purpose.REWRITE) for action in _asserts(cursor, site))


def _asserts(cursor: Cursor, site: LaunchSite) -> Iterator[Action]:
    """One action for all the unchecked conditions of a launch that the host can test."""
    conditions: dict[str, None] = {}
    for scenario in launched_scenarios(site.kernel):
        if scenario.launch is not site.scenario.launch:
            continue
        speller = Speller(scenario)
        for need in needs_of(scenario):
            text = speller.before_launch(need) if need.status is Status.UNCHECKED else None
            if text and need.topic not in _NEEDING_THE_GPU and _has_its_modules(cursor, text):
                tensor = site.written.repeatable_text_of(need.parameter)
                if tensor or not may_be_none(scenario.trace, need.parameter):
                    conditions[speller.unless_absent(need, text, tensor)] = None
    edit = site.lines_before([f"assert {condition}" for condition in conditions])
    if conditions and edit:
        yield Action(f"Assert what the kernel needs ({counted(len(conditions), 'condition')})", Purpose.FIX, [edit])


def _has_its_modules(cursor: Cursor, condition: str) -> bool:
    names = {node.id for node in ast.walk(ast.parse(condition)) if isinstance(node, ast.Name)}
    return all(module in cursor.report.module.bindings for module in names & {"torch", "triton"})


def make_contiguous(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    """Copy the inputs at the top of the wrapper, before any stride is read or any output is made like them.

    A tensor that the kernel writes is left alone, unless it is a gradient: its caller would not see the result.
    """
    site = launch_site(cursor, finding)
    wrapper = site and site.written.wrapper
    if site is None or wrapper is None:
        return
    trace, lines, names = site.scenario.trace, [], []
    for need in finding.needs:
        layouts = layouts_of(trace, need.parameter)
        if need.topic is not Topic.LAYOUT or not layouts:
            continue
        storage = layouts[0].storage
        is_written = any(
            access.region == need.parameter and access.effect is not Effect.READ for access in trace.accesses
        )
        argument = site.written.arguments.get(need.parameter)
        name = argument.id if isinstance(argument, ast.Name) else ""
        is_parameter = wrapper.local_bindings.get(name) == [wrapper.node]
        if is_parameter and name not in names and not (is_written and storage.maker is Maker.CALLER):
            names.append(name)
            lines.append(
                f"{name} = {name}.contiguous()"
                + f" if {name} is not None else None" * may_be_none(trace, need.parameter)
            )
    if names and (edit := _at_the_top(wrapper.node, site, lines)):
        yield Action(f"Make {listed(f'`{name}`' for name in names)} contiguous", Purpose.FIX, [edit])


def _at_the_top(function: ast.FunctionDef | ast.AsyncFunctionDef, site: LaunchSite, lines: list[str]) -> Edit | None:
    statement = function.body[ast.get_docstring(function) is not None]
    span = site.written.chunk.span(statement)
    indent = indent_before(span)
    if indent is None or (isinstance(statement, ast.FunctionDef | ast.ClassDef) and statement.decorator_list):
        return None
    return line_above(span, "\n".join(indent + line for line in lines))
