"""A tensor in a wrapper, a test or a script, and an argument at a launch."""

import ast
from collections.abc import Iterator, Sequence
from itertools import islice

from tile_analysis import limits
from tile_analysis.db.definitions import Definition
from tile_analysis.db.modules import Module
from tile_analysis.ide.host_tensors.descriptions import UNKNOWN_PART, Description
from tile_analysis.ide.host_tensors.watching import Sighting, Watch, Watched, observe
from tile_analysis.ide.line_lists import lines_text
from tile_analysis.ide.markdown import block, bullets, code, prose
from tile_analysis.ide.navigation import launch_calls
from tile_analysis.ide.type_texts import alternatives
from tile_analysis.ide.usages.meanings import scope_of
from tile_analysis.launch.records import Launch, Role
from tile_analysis.lookup.cursor import Cursor
from tile_analysis.lookup.places import is_damaged
from tile_analysis.model.values import Tensor
from tile_analysis.syntax.trees import dotted_parts
from tile_analysis.text.spans import Span, covers
from tile_analysis.text.wording import shortened

_MOST_EXAMPLES = 6


def of_host_code(cursor: Cursor) -> tuple[Span, list[str]] | None:
    """What the hover is about and its paragraphs, if it is on a tensor that is known or on a launch's argument."""
    chunk = cursor.span.fragment
    named, (argument, binding) = _named_value(cursor), _launch_argument(cursor)
    subjects: list[Watched] = list(dict.fromkeys(filter(None, (named, argument))))
    own, called = _sightings(cursor, subjects) if subjects else ([], [])
    for subject in subjects:
        title = subject.arg if isinstance(subject, ast.arg) else shortened(chunk.source(subject), 40)
        in_general = [sighting for sighting in own if sighting.node is subject]
        under_callers = [sighting for sighting in called if sighting.node is subject]
        if paragraphs := list(_paragraphs(cursor, title, in_general, under_callers)):
            return chunk.span(subject), [*paragraphs, binding if subject is argument else ""]
    return (chunk.span(argument), [binding]) if argument else None


def _named_value(cursor: Cursor) -> Watched | None:
    """The variable, the attribute or the parameter under the cursor. What is called or imported is no tensor."""
    node = next((node for node in cursor.nodes if isinstance(node, ast.expr | ast.arg | ast.stmt)), None)
    if isinstance(node, ast.arg):
        return node
    if not isinstance(node, ast.Name | ast.Attribute) or not (parts := dotted_parts(node)):
        return None
    is_called = any(isinstance(outer, ast.Call) and outer.func is node for outer in cursor.nodes)
    is_imported = any(item.alias == parts[0] for item in cursor.report.module.imports)
    is_stand_in = is_damaged(cursor.span.fragment) and cursor.span.fragment.source(node) != ".".join(parts)
    return None if is_called or is_imported or is_stand_in else node


def _launch_argument(cursor: Cursor) -> tuple[ast.expr | None, str]:
    """The argument of a launch that the cursor is in, and a sentence on the parameter that it is for."""
    for launch in launch_calls(cursor.report):
        if not covers(launch.site, cursor.span):
            continue
        kernel, call, span = launch.kernel.definition, launch.call, launch.site.fragment.span
        bound: list[tuple[str | None, ast.expr, Span]] = []
        for parameter, argument in zip(kernel.signature.positional, call.args, strict=False):
            if isinstance(argument, ast.Starred):
                break  # Positions are no longer known.
            bound.append((parameter, argument, span(argument)))
        bound += [(keyword.arg, keyword.value, span(keyword)) for keyword in call.keywords]
        for name, argument, place in bound:
            if name in kernel.signature.names and covers(place, cursor.span):
                return argument, f"Passed for {code(name)} of {code(kernel.name)}."
    return None, ""


def _sightings(cursor: Cursor, subjects: Sequence[Watched]) -> tuple[list[Sighting], list[Sighting]]:
    """What the subjects hold for any arguments of their function, and what they hold under some of its callers."""
    module, first = cursor.report.module, subjects[0]
    index = next(index for index in module.indexes if index.chunk is cursor.span.fragment)
    function = scope_of(index, first).function
    if isinstance(first, ast.arg):
        function = next((found for found in index.definitions.values() if found.node is cursor.statement), None)
        if function is None:
            return [], []
    watch = Watch(subjects, cursor.statement, index, function)
    own, may_be_tensors = observe(cursor.world, function or module, watch)
    is_settled = not may_be_tensors or (own and all(_is_complete(sighting.description) for sighting in own))
    called: list[Sighting] = []
    if function is not None and not is_settled:
        for root in islice(_callers(cursor, function), limits.HOVER_CALLERS):
            called += observe(cursor.world, root, watch).sightings
    return own, called


def _is_complete(description: Description) -> bool:
    """Whether it has a dtype and a number for each size, so that no caller could add to it."""
    if not description.dtypes or description.sizes is None:
        return False
    return all(size.isdigit() for size in description.sizes)


def _callers(cursor: Cursor, function: Definition) -> Iterator[Definition | Module]:
    """The roots from which the check has got to launches through a function. Each new set of dtypes comes first."""
    report = cursor.report
    launches = [launch for kernel in report.kernels for launch in kernel.launches if launch.role is not Role.BASELINE]
    through = [launch for launch in launches if function in launch.path and launch.root is not function]
    if not through:  # It launches nothing itself, and may be a helper of those that do.
        through = [launch for launch in launches if any(function.name in caller.mentions for caller in launch.path)]
    first_by_dtypes = {_dtypes_of(launch): launch for launch in reversed(through)}
    telling = sorted(first_by_dtypes.items(), key=lambda item: -len(item[0]))
    roots = dict.fromkeys(_root_of(cursor, launch) for launch in (*(launch for _, launch in telling), *through))
    return (root for root in (*roots, function.outer) if root is not None)


def _root_of(cursor: Cursor, launch: Launch) -> Definition | Module | None:
    return launch.root or cursor.report.files.modules.get(launch.places[-1].fragment.path)


def _dtypes_of(launch: Launch) -> frozenset[object]:
    arguments = (argument for case in launch.cases[:1] for argument in case.specialization.arguments)
    return frozenset(
        (name, value.dtypes) for name, value in arguments if isinstance(value, Tensor) and len(value.dtypes) == 1
    )


def _paragraphs(cursor: Cursor, title: str, own: list[Sighting], called: list[Sighting]) -> Iterator[str]:
    general = list(dict.fromkeys(sighting.description for sighting in own))
    examples = [sighting for sighting in called if sighting.description.dtypes or _has_numbers(sighting.description)]
    everything = [*general, *(sighting.description for sighting in examples)]
    if not any(description.says_something for description in everything):
        return
    dtypes = {name for description in everything for name in description.dtypes}
    # Its callers' shapes are only examples of a shape that the function leaves open.
    yield block(f"{title}: {_type(dtypes, _agreed([description.sizes for description in general or everything]))}")
    yield "  \n".join(_remarks(general))
    calls_by_text: dict[str, list[Span]] = {}
    if len(set(map(_example, general))) > 1:
        calls_by_text = {_example(description): [] for description in general}
    for _, description, call in examples:
        if call and _example(description) not in map(_example, general):
            calls_by_text.setdefault(_example(description), []).append(call)
    rows = [f"{text} {_origin(cursor, calls)}".rstrip() for text, calls in calls_by_text.items()]
    yield bullets(rows, _MOST_EXAMPLES)


def _has_numbers(description: Description) -> bool:
    return any(size.isdigit() for size in description.sizes or ())


def _agreed(all_texts: Sequence[tuple[str, ...] | None]) -> tuple[str, ...] | None:
    """The sizes or the strides that all of them have, with `?` where they differ. None if the rank is not agreed."""
    known = [texts for texts in all_texts if texts is not None]
    if len(known) < len(all_texts) or len(set(map(len, known))) != 1:
        return None
    return tuple(axis[0] if len(set(axis)) == 1 else UNKNOWN_PART for axis in zip(*known, strict=True))


def _type(dtypes: set[str], sizes: tuple[str, ...] | None) -> str:
    dtype = f"({alternatives(dtypes)})" if len(dtypes) > 1 else alternatives(dtypes) or UNKNOWN_PART
    return f"{dtype}[{'...' if sizes is None else ', '.join(sizes)}]"


def _strides(strides: tuple[str, ...] | None) -> str:
    if not strides or set(strides) == {UNKNOWN_PART}:
        return ""
    return code(f"({strides[0]},)" if len(strides) == 1 else f"({', '.join(strides)})")


def _remarks(general: Sequence[Description]) -> Iterator[str]:
    """What holds of the tensor for any caller, besides its type."""
    if not general:
        return
    layout = [_strides(_agreed([description.strides for description in general]))]
    if all(description.is_contiguous for description in general):
        layout.append("contiguous")
    if any(layout):
        yield f"**Strides:** {', '.join(filter(None, layout))}"
    for heading, names in (
        ("Dtype", {description.dtype_like for description in general}),
        ("Shape", {description.shaped_like for description in general}),
    ):
        if len(names) == 1 and (name := names.pop()):
            yield f"**{heading}:** that of {code(name)}"


def _example(description: Description) -> str:
    text, strides = code(_type(set(description.dtypes), description.sizes)), _strides(description.strides)
    return f"{text} with strides {strides}" if strides else text


def _origin(cursor: Cursor, calls: list[Span]) -> str:
    if not calls:
        return ""
    return f"under the {'call' if len(set(calls)) == 1 else 'calls'} at {prose(lines_text(cursor.report, calls, 3))}"
