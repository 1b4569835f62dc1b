"""`x_ptr + row * width + columns` into `x_ptr + row * x_stride + columns`, with the launch passing `x.stride(0)`."""

import ast
from collections.abc import Iterator

from tile_analysis.fixes.action import Action, Purpose, end_of
from tile_analysis.fixes.launch_site import LaunchSite, launch_site
from tile_analysis.kernel.event_graph import graph_of
from tile_analysis.kernel.events import Event
from tile_analysis.lookup.cursor import Cursor
from tile_analysis.model.findings import Finding
from tile_analysis.model.needs import Topic
from tile_analysis.model.sources import Base
from tile_analysis.model.values import Tensor, Value, as_size, sources_of
from tile_analysis.symbolic.terms import ONE, Term
from tile_analysis.text.edits import Edit
from tile_analysis.verify.contracts.layouts import addressings


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    """For a matrix whose row length scales an index that no other tensor shares, in a kernel with one launch."""
    site = launch_site(cursor, finding)
    if site is None or len(site.kernel.sites) != 1 or site.kernel.unfollowed:
        return
    if site.kernel.definition.chunk.path != cursor.report.module.path:
        return
    wanted = {need.parameter for need in finding.needs if need.topic is Topic.LAYOUT}
    for addressing in addressings(site.scenario.trace):
        layout = addressing.layout
        if layout.parameter in wanted and layout.sizes and len(layout.sizes) == 2:
            width = layout.sizes[1]
            if all(step == width or step.value is not None for step in addressing.steps) and ONE in addressing.steps:
                yield from _with_row_stride(site, layout.parameter, width)


def _with_row_stride(site: LaunchSite, parameter: str, width: Term) -> Iterator[Action]:
    definition, written = site.kernel.definition, site.written
    name, tensor = f"{parameter.removesuffix('_ptr')}_row_stride", written.repeatable_text_of(parameter)
    declared = next((node for node in definition.node.args.args if node.arg == parameter), None)
    factors = _row_lengths(site, parameter, width)
    check = site.lines_before([f"assert {tensor}.stride(-1) == 1"])
    is_free = name not in definition.mentions and name not in definition.signature.names
    if not (factors and tensor and declared and check and is_free) or parameter in definition.signature.defaults:
        return
    argument = written.arguments[parameter]
    passed = f", {tensor}.stride(0)" if argument in written.call.args else f", {name}={tensor}.stride(0)"
    if not isinstance(argument, ast.Name):
        return
    edits = [Edit(definition.chunk.span(factor), name) for factor in factors]
    edits += [
        Edit(end_of(definition.chunk.span(declared)), f", {name}"),
        Edit(end_of(written.span_of(parameter)), passed),
        check,
    ]
    yield Action(f"Pass the row stride of `{tensor}`", Purpose.FIX, edits)


def _row_lengths(site: LaunchSite, parameter: str, width: Term) -> list[ast.expr] | None:
    """The factors to replace. None if a product with the row length goes into another tensor's addresses as well."""
    trace, found = site.scenario.trace, list[ast.expr]()
    if any(
        access.guard.value is None or access.calls or access.axes
        for access in trace.accesses
        if access.region == parameter
    ):
        return None
    for event in trace.events:
        if event.op != "*" or not isinstance(event.node, ast.BinOp) or event.result is None:
            continue
        sides = zip((event.node.left, event.node.right), event.operands, strict=True)
        factor = next((node for node, value in sides if isinstance(node, ast.Name) and _term_of(value) == width), None)
        regions = _regions_addressed(site, event) if factor else set()
        if factor and regions == {parameter}:
            found.append(factor)
        elif parameter in regions:
            return None
    return list(dict.fromkeys(found))


def _term_of(value: Value) -> Term | None:
    size = as_size(value)
    return value.term if isinstance(value, Tensor) else size and size.term


def _regions_addressed(site: LaunchSite, product: Event) -> set[str]:
    """The tensors whose addresses a value is added into. Any other use of it counts as a tensor with no name."""
    graph = graph_of(site.scenario.trace)
    regions, reached = set[str](), [product]
    for event in reached:
        for user in graph.users(event.result) if event.result else ():
            if user.op in ("+", "[]", "cast"):
                reached += [] if user in reached else [user]
            else:
                bases = {source.region for source in sources_of(user.operands[0]) if isinstance(source, Base)}
                is_access = user.op in ("load", "store") or user.op.startswith("atomic")
                regions |= bases if is_access and bases else {""}
    return regions
