"""What Triton rejects before it compiles anything, so even in code that a constexpr makes dead."""

import ast

from tile_analysis.index import parameters
from tile_analysis.index.objects import PlainFunction
from tile_analysis.interpret import names
from tile_analysis.interpret.machine import Machine
from tile_analysis.model.dialects import Feature
from tile_analysis.model.findings import Code, Rejected
from tile_analysis.model.values import External
from tile_analysis.ops import advice, api
from tile_analysis.syntax.trees import dotted_parts


def prescan(machine: Machine) -> None:
    """Scan the function of the current frame."""
    definition, guards = machine.frame.definition, machine.guards
    machine.guards = ()
    _check_signature(machine)
    _check_annotations(machine)
    for assignment in definition.multiple_assignments:
        machine.report(
            Rejected(
                Code.UNSUPPORTED_SYNTAX, "`a = b = c` is not supported in a kernel", help="assign one name at a time"
            ),
            machine.at(assignment),
        )
    for node in definition.free_references:
        try:
            _check_reference(machine, node)
        except Rejected as fault:
            machine.report(fault, machine.at(node))
    machine.guards = guards


def _check_signature(machine: Machine) -> None:
    definition = machine.frame.definition
    arguments = definition.node.args
    for parameter, feature in (
        (next(iter(arguments.kwonlyargs), None), Feature.KEYWORD_ONLY_PARAMETERS),
        (None if definition.is_damaged else arguments.vararg, Feature.STAR_PARAMETERS),
    ):
        try:
            if parameter:
                machine.require(feature, "use plain parameters")
        except Rejected as fault:
            machine.report(fault, machine.at(parameter or definition.node))


def _check_annotations(machine: Machine) -> None:
    """Triton looks up each annotation as it would any name in the body."""
    for node in parameters.annotations(machine.frame.definition).values():
        if (
            isinstance(node, ast.Name)
            and node.id in ("bool", "str", "tuple", "dict", "object")
            and names.global_value(machine, node.id) is None
        ):
            fault = Rejected(
                Code.UNKNOWN_NAME,
                f"Python's `{node.id}` is not available in a kernel, even as an annotation",
                help="leave it out, or write `tl.constexpr`",
            )
            machine.report(fault, machine.at(node))


def _check_reference(machine: Machine, node: ast.Name | ast.Attribute) -> None:
    if isinstance(node, ast.Name):
        if machine.has(Feature.SCANNED_FUNCTIONS) and isinstance(names.global_value(machine, node.id), PlainFunction):
            raise names.plain_function_fault(node.id)
        return
    root, *between, name = dotted_parts(node)
    owner = names.global_value(machine, root)
    if not isinstance(owner, External) or not api.is_namespace(owner.path):
        return
    path = owner.path
    if not machine.has(Feature.SCANNED_TL_NAMES if path == api.LANGUAGE else Feature.SCANNED_LIBDEVICE_NAMES):
        return
    if any(machine.world.is_patched(machine.frame.definition, each) for each in (*between, name)):
        return
    for each in between:
        kind, _, path = (api.fact(path, each, machine.dialect) or "").partition(" ")
        if kind != "module" or not api.is_namespace(path):
            return
    if not api.fact(path, name, machine.dialect) and not name.startswith("__"):
        raise advice.missing_member(path, name, machine.dialect)
