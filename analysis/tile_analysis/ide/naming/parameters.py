"""A kernel's parameters, where host code names one: in `key=[`, `Config({`, `meta[` and the like."""

import ast
import re

from tile_analysis.db.definitions import Definition
from tile_analysis.db.parameters import annotation_text, annotations
from tile_analysis.db.project import Project, Snapshot
from tile_analysis.host.globals import GlobalValues
from tile_analysis.host.kernel_parameters import Parameter
from tile_analysis.ide.completion_items import Completion, CompletionKind
from tile_analysis.ide.flow.flow import Flow
from tile_analysis.ide.flow.places import Entry, Part, Place
from tile_analysis.ide.flow.worklist import OutOfSteps
from tile_analysis.ide.naming.mending import STAND_IN, HalfTyped, half_typed, mended
from tile_analysis.ide.parameter_names import options
from tile_analysis.ide.parameter_names.mentions import Mentions
from tile_analysis.ide.parameter_names.options import Role, Slot
from tile_analysis.ide.typing_state import TypingState, typing_state
from tile_analysis.ide.usages.meanings import Meanings
from tile_analysis.lookup.cursor import Cursor
from tile_analysis.syntax.trees import last_name

_LAUNCH_WITH_LAMBDA = re.compile(r"(?<![\w.])([\w.]+)\[\s*\(?\s*lambda\b")
_LONGEST_GRID = 1000
_MOST_STEPS = 1500  # The user is typing.


def parameter_completions(cursor: Cursor, state: TypingState, files: Snapshot) -> list[Completion]:
    """Nothing unless the name that is being typed is seen to reach a kernel in these files."""
    half = half_typed(cursor, state)
    if half is None or _is_in_body_of_kernel(cursor):
        return []
    found = mended(cursor, half)
    if found is None:
        return []
    module, word = found
    try:
        return _offers(cursor, Flow(files.project(module), _MOST_STEPS, follows_changes=False), half, word)
    except OutOfSteps:
        return []


def _offers(cursor: Cursor, flow: Flow, half: HalfTyped, word: Place) -> list[Completion]:
    world = GlobalValues(flow.project)
    kernels = Mentions(flow, STAND_IN, enters_kernels=False).from_word(word).kernels
    if not kernels and (kernel := _kernel_of_unused_grid(cursor, flow, word)):
        kernels = {kernel: [options.GRID]}
    if not kernels:
        return []
    offers = []
    for kernel, slots in kernels.items():
        definition = kernel.owner.definitions[kernel.node]
        fitting = world.parameters(definition)
        for slot in slots:
            fitting = _fitting(cursor, flow, definition, slot, fitting)
        offers.append({parameter.name: definition for parameter in fitting})
    listed = _names_beside(word)
    completions = []
    for name, definition in offers[0].items():
        if name not in listed and all(name in offer for offer in offers):
            inserted = _as_inserted(name, half)
            annotation = annotation_text(annotations(definition).get(name))
            detail = f"{annotation or 'parameter'} of {definition.name}"
            completions.append(Completion(name, CompletionKind.STRING, detail, typed=half.typed, inserted=inserted))
    return completions


def _as_inserted(name: str, half: HalfTyped) -> str:
    if half.is_quoted:
        return name
    return f"{name}=" if half.is_keyword else f'"{name}"'


def unread_kernel(cursor: Cursor) -> str | None:
    """The `ops.kernel` of a half-typed `ops.kernel[lambda`, if it is imported.

    The check has seen no launch in that statement, and so may not have read the kernel's file.
    """
    names = _LAUNCH_WITH_LAMBDA.findall(cursor.before[-_LONGEST_GRID:])
    imported = {item.alias for item in cursor.report.module.imports}
    if not names or not imported & {"*", *names[-1].split(".")}:
        return None
    state = typing_state(cursor.before)
    return str(names[-1]) if state.closers.count("]") > 1 and half_typed(cursor, state) else None


def files_of_kernel(project: Project, path: str, dotted: str) -> Snapshot:
    """The files on the way from a file's global to the kernel that it stands for."""
    meanings, (first, *members) = Meanings(project), dotted.split(".")
    found = meanings.of_global(path, first)
    for name in members:
        found = [member for owner in found for member in meanings.members(owner, name)]
    return project.snapshot()


def _is_in_body_of_kernel(cursor: Cursor) -> bool:
    if cursor.kernel is None:
        return False
    lines_above = cursor.before.split("\n")
    return any(line.lstrip().startswith(f"def {cursor.kernel.definition.name}(") for line in lines_above)


def _fitting(
    cursor: Cursor, flow: Flow, kernel: Definition, slot: Slot, parameters: list[Parameter]
) -> list[Parameter]:
    """The parameters that make sense in a slot, the likeliest first."""
    if slot.role is Role.KEYS:
        return [parameter for parameter in parameters if parameter.is_constexpr]
    if slot.role is not Role.NAME:
        is_for_grid = slot is options.GRID
        return sorted(parameters, key=lambda parameter: is_for_grid and not parameter.is_constexpr)
    pointers = _pointers(cursor, kernel, parameters)
    if slot.option in ("restore_value", "reset_to_zero"):
        return [parameter for parameter in parameters if parameter.name in pointers]
    if slot.option == "key":
        unfit = pointers | _set_by_configs(flow, kernel)
        return [parameter for parameter in parameters if parameter.name not in unfit]
    return [parameter for parameter in parameters if not parameter.is_constexpr]


def _pointers(cursor: Cursor, kernel: Definition, parameters: list[Parameter]) -> set[str]:
    """Those that the body's addresses start with, and those through which the last check saw a helper go."""
    found = {parameter.name for parameter in parameters if parameter.is_address and not parameter.is_constexpr}
    for report in cursor.report.kernels:
        if (report.definition.chunk.path, report.definition.name) == (kernel.chunk.path, kernel.name):
            traces = [report.symbolic, *(scenario.trace for scenario in report.scenarios[:1])]
            found.update(access.region for trace in traces if trace for access in trace.accesses if access.region)
    return found


def _set_by_configs(flow: Flow, kernel: Definition) -> set[str]:
    """The autotuner reads its key before it has chosen these."""
    found = set()
    for tuner in options.decorating_tuners(flow, Place(kernel.index, kernel.node)):
        if configs := options.options_in(flow, tuner.place).get("configs"):
            for written in flow.origins(tuner.at(configs, *options.KEYS_OF_CONFIGS, Entry(STAND_IN))).keys:
                if isinstance(key := written.key.place.node, ast.Constant):
                    found.add(str(key.value))
    return found


def _names_beside(word: Place) -> set[object]:
    """Those that the same list, dict or call has already."""
    match word.parent:
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return {item.value for item in items if isinstance(item, ast.Constant)}
        case ast.Dict(keys=keys):
            return {key.value for key in keys if isinstance(key, ast.Constant)}
        case ast.Call(keywords=keywords):
            return {keyword.arg for keyword in keywords}
    return set()


def _kernel_of_unused_grid(cursor: Cursor, flow: Flow, word: Place) -> Place | None:
    """For a grid that is written before its launch, the nearest kernel above.

    Such a function has one parameter, looks a divisor of `cdiv` up in that, and is not used yet.
    """
    function = word.function
    match word.parent, word.parent_of(word.parent), function and function.node:
        case (
            ast.Subscript(value=ast.Name(id=name)),
            ast.Call(func=callee),
            ast.Lambda(args=ast.arguments(args=[only])) | ast.FunctionDef(args=ast.arguments(args=[only])),
        ) if only.arg == name and last_name(callee) == "cdiv":
            assert function is not None
            holders = [holder.place.node for holder in flow.destinations(Part(function)).holders]
            if any(isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) for node in holders):
                return None
        case _:
            return None
    module = flow.project.module(word.path)
    assert module is not None
    names = {kernel.definition.name for kernel in cursor.report.own_kernels if kernel.is_entry_point}
    for index in reversed(module.indexes[: module.indexes.index(word.owner) + 1]):
        for definition in reversed(index.definitions.values()):
            if definition.name in names:
                return Place(index, definition.node)
    return None
