"""A value: its type, what each launch or config makes of it, and where a constexpr comes from."""

import ast
import re
from collections.abc import Iterator

from tile_analysis.check.diagnostics import note_text
from tile_analysis.check.kernels import KernelReport, Run
from tile_analysis.ide.calls import matched
from tile_analysis.ide.cursor import Cursor, values_of
from tile_analysis.ide.every_call import bound_to
from tile_analysis.ide.markdown import block, bullets, code, prose
from tile_analysis.ide.navigation import launch_calls
from tile_analysis.ide.scopes import Scopes
from tile_analysis.ide.types import constant_text, is_constant, type_text
from tile_analysis.index.definitions import Definition
from tile_analysis.model import dtypes
from tile_analysis.model.findings import Note
from tile_analysis.model.marks import Base
from tile_analysis.model.values import Tensor, TupleValue, Value, Window
from tile_analysis.syntax.trees import all_parameters
from tile_analysis.text.spans import Span
from tile_analysis.text.wording import listed, shortened

_Found = list[tuple[Run, Value]]


def of_value(cursor: Cursor, node: ast.AST) -> list[str]:
    if cursor.kernel is None or isinstance(node, ast.Constant):
        return []
    name = getattr(node, "arg", None) or getattr(node, "id", None) or shortened(cursor.span.fragment.source(node), 40)
    node = node.value if isinstance(node, ast.keyword) else node
    found = [*_earlier(cursor, cursor.kernel, node), *values_of(cursor.runs, node)]
    values = [each for _, each in found if isinstance(each, Tensor | Window | TupleValue) or is_constant(each)]
    if not values:
        return []
    regions = _regions(cursor, values)
    text = "constexpr" if all(map(is_constant, values)) else type_text(values)
    text = "pointer" if regions and text == "unknown" else text
    parameter = node.arg if isinstance(node, ast.arg) else getattr(node, "id", "")
    rows = bullets(list(_rows(cursor, cursor.kernel, parameter, found)))
    pointee = f"Points into {listed(map(code, regions), 'or')}." if regions else ""
    return [block(f"{name}: {text}"), pointee, rows] if rows or text != "unknown" else []


def _earlier(cursor: Cursor, kernel: KernelReport, node: ast.AST) -> _Found:
    target = node if isinstance(node, ast.arg) or isinstance(getattr(node, "ctx", None), ast.Store) else None
    if target is None and isinstance(node, ast.Name) and cursor.statement:
        target = Scopes(kernel.definition).binding(node.id, cursor.statement)
    if not isinstance(target, ast.Name | ast.arg):
        return []
    return [(run, each) for run in cursor.runs for each in bound_to(run.trace, kernel.definition, target)]


def _regions(cursor: Cursor, values: list[Value]) -> list[str]:
    """An argument of unknown type is a pointer only if something is accessed through it."""
    pointers = [x for x in values if isinstance(x, Window) or (isinstance(x, Tensor) and x.dtypes - dtypes.SCALARS)]
    bases = {each.region for value in pointers for each in getattr(value, "sources", ()) if isinstance(each, Base)}
    return sorted(bases & {each.region for run in cursor.runs for each in run.trace.accesses if each.region})


def _concrete(value: Value) -> str:
    """What a launch makes of it, where that is more than its type says."""
    if is_constant(value):
        return constant_text(value)
    shape = value.shape if isinstance(value, Tensor) else value.block if isinstance(value, Window) else None
    if not shape or all(size.term == size.spelling for size in shape) or any("?" in str(size.term) for size in shape):
        return ""
    return f"[{', '.join(shortened(str(size.term), 40) for size in shape)}]"


def _rows(cursor: Cursor, kernel: KernelReport, name: str, found: _Found) -> Iterator[str]:
    by_text: dict[str, list[Run]] = {}
    for run, value in found:
        if text := _concrete(value):
            by_text.setdefault(text, []).append(run)
    is_local = name in kernel.definition.local_bindings
    for text, runs in by_text.items():
        if name and not is_local and (bindings := cursor.report.module.bindings.get(name)):
            origins = [_at(cursor, "from the global", bindings[-1].owner.chunk.span(bindings[-1].statement))]
        elif any(each.launch is None for each in runs):
            origins = []  # No launch has a say in it.
        else:
            origins = [_origin(cursor, kernel, name, run, runs) for run in runs]
        heads = {each.partition(" ")[0] for each in origins if each}
        # "under A and B" reads better than "under A and under B".
        origins = list(dict.fromkeys(filter(None, origins)))
        origins[1:] = [each.partition(" ")[2] if len(heads) == 1 else each for each in origins[1:]]
        shown = origins if len(origins) <= 4 else [*origins[:3], f"{len(origins) - 3} more"]
        yield f"{code(text)} {listed(shown)}".rstrip()


def _at(cursor: Cursor, what: str, span: Span | None) -> str:
    return prose(note_text(cursor.report, Note(f"{what} at {{place}}", span))) if span else ""


def _origin(cursor: Cursor, kernel: KernelReport, name: str, run: Run, agreeing: list[Run]) -> str:
    definition, site = kernel.definition, run.launch.site if run.launch else None
    config = run.case and run.case.config
    parameter = next((each for each in all_parameters(definition.node.args) if each.arg == name), None)
    is_given = (
        parameter and run.launch and run.launch.kernel is definition and len(definition.local_bindings[name]) == 1
    )
    differs = any(each.launch is run.launch and each not in agreeing for each in cursor.runs)
    if is_given and (heuristic := _heuristic(definition, name)):
        return _at(cursor, "from the heuristic", heuristic)
    if config and (differs or (is_given and re.search(rf"\b{name}=", config.text))):
        # One line may make many configs, as a comprehension does.
        others = (each.case.config for each in cursor.runs if each.case and each.case.config and each not in agreeing)
        place = _at(cursor, "under the config", config.span)
        is_shared = any(_at(cursor, "under the config", each.span) == place for each in others)
        return _at(cursor, "under a config", config.span) if is_shared else place
    if is_given:
        calls = (call for _, call, at in launch_calls(cursor.report) if at.fragment.span(call) == site)
        given = next((matched(definition.signature, each.args, each.keywords) for each in calls), None)
        if name in definition.signature.defaults and given is not None and name not in given:
            return "from its default"
    return _at(cursor, "under the launch", site) or (_at(cursor, "under the config", config.span) if config else "")


def _heuristic(definition: Definition, name: str) -> Span | None:
    tables = (x for each in definition.node.decorator_list for x in ast.walk(each) if isinstance(x, ast.Dict))
    for key, value in (pair for each in tables for pair in zip(each.keys, each.values, strict=True)):
        if getattr(key, "value", None) == name and isinstance(value, ast.Lambda):
            return definition.chunk.span(value)
    return None
