"""`stride-mismatch`: the addressing disagrees with the tensor's layout."""

import ast
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import TypeGuard

from tile_analysis.check.contracts import Speller
from tile_analysis.check.judged_scenarios import first_configs
from tile_analysis.check.kernels import KernelReport, Scenario
from tile_analysis.check.written_launches import WrittenLaunch, written_launch
from tile_analysis.fixes import ensure_needs
from tile_analysis.host.values import Kernel
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.launch.caller_layouts import is_gradient
from tile_analysis.launch.records import Role
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.model.needs import Need, Status, Topic, tensor_for
from tile_analysis.model.specializations import Layout
from tile_analysis.model.storages import Maker
from tile_analysis.rules.missing_offsets import missing_offsets
from tile_analysis.rules.rule import Page, Rule
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import Data, Dim, Stride
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import REMAINDERS, Kind, Op
from tile_analysis.symbolic.terms import ONE, TRUE, Atom, Term, of_atom
from tile_analysis.syntax.trees import walk
from tile_analysis.verify.aliasing import reached
from tile_analysis.verify.contracts.layouts import (
    CONTIGUOUS,
    DENSE_ROWS,
    Addressing,
    addressings,
    layout_needs,
    passed_numbers,
)
from tile_analysis.verify.contracts.naming import passed_terms
from tile_analysis.verify.edges import address_edges

STRIDE_MISMATCH = "stride-mismatch"
PAGE = Page(
    summary="The addressing disagrees with the tensor's layout",
    severity="warning; hint for a sequence's start that is left out",
    explanation=(
        "A strided view is addressed as if it were dense; a tensor is stepped by another's stride, though its own is "
        "passed; or two strides or two row lengths have changed places. A dense layout counts as wrong where the code "
        "makes a view, tests only the last stride, passes a stride that it never uses, copies only one of two like "
        "inputs, or passes on an incoming gradient, which `y.sum().backward()` "
        "makes an expanded one. Where nothing suggests a view, it is an `unchecked-assumption`. An "
        "output that is passed as `out.contiguous()` is reported too, since the kernel may write to a copy. So is an "
        "address that steps over rows of `H * K` and lacks the `head * K`, or the sequence's start, that another has."
    ),
    wrong="""
        @triton.jit
        def k(x_ptr, n, BLOCK: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            tl.store(x_ptr + at, 0, mask=at < n)


        x = torch.empty(32, 96)[:, :32]
        k[(4,)](x, x.numel(), BLOCK=256)
    """,
    right="""
        @triton.jit
        def k(x_ptr, n, BLOCK: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            tl.store(x_ptr + at, 0, mask=at < n)


        x = torch.empty(32, 96)[:, :32].contiguous()
        k[(4,)](x, x.numel(), BLOCK=256)
    """,
)
_MAKE_DENSE = "call `.contiguous()` on it, or pass its strides"


def expects_strided(scenario: Scenario, layout: Layout, need: Need) -> str | None:
    """Why an unchecked layout is more than a hint, as the end of a message."""
    assert scenario.launch is not None
    if need.status is not Status.UNCHECKED or not need.consequence:
        return None
    is_guarded = layout.is_contiguous or (layout.when.mentions(Kind.STRIDE) and need.template == DENSE_ROWS)
    if is_gradient(scenario.launch, layout) and not is_guarded:
        return "an incoming gradient may be expanded, as after `y.sum().backward()`"
    tested = {leaf.axis for leaf in layout.when.leaves if isinstance(leaf, Stride)}
    last = {-1, len(layout.sizes or ()) - 1}
    is_partly_guarded = bool(tested) and tested <= last and need.template == CONTIGUOUS
    if is_partly_guarded and need.parameter not in scenario.launch.dense_from_callers:
        return "the wrapper copies it only for its last stride, which lets a slice through"
    if need.template == CONTIGUOUS and need.parameter not in scenario.launch.dense_from_callers:
        return _ignored_stride(scenario, layout) or _copied_sibling(scenario, layout)
    return None


def _ignored_stride(scenario: Scenario, layout: Layout) -> str | None:
    """Words for it, if the launch passes the stride of the tensor's first axis, and no address has it."""
    trace = scenario.trace
    own = (access.offset for access in trace.accesses if access.region == layout.parameter and access.offset)
    if any(type(atom) is Data for offset in own for atom in offset.walk(Op.DATA)):
        return None  # The stride may be in the part of the address that is lost.
    used = {leaf for access in trace.accesses if access.offset for leaf in access.offset.leaves}
    for stride in (layout.strides or ())[:-1][:1]:
        if isinstance(stride.atom, Stride) and stride in passed_numbers(trace) and stride.atom not in used:
            return f"the launch passes `{stride}`, and so expects other strides"
    return None


def _copied_sibling(scenario: Scenario, layout: Layout) -> str | None:
    """Words for it, if the wrapper makes another of its arguments contiguous, which is read at the same offsets."""
    written, accesses = written_launch(scenario.launch), scenario.trace.accesses
    if written is None or written.wrapper is None or layout.storage.maker is not Maker.CALLER:
        return None
    own = [access for access in accesses if access.region == layout.parameter]
    copied = set(map(_made_contiguous, written.wrapper.nodes))
    tested = set(map(_tested_for_density, written.wrapper.nodes))
    is_seen_to = _name_passed(written, layout.parameter) in copied | tested
    if is_seen_to or any(access.effect is not Effect.READ for access in own):
        return None
    offsets = {access.offset for access in own}
    for access in accesses:
        name = _name_passed(written, access.region or "")
        if name and name in copied and access.offset in offsets and name in written.wrapper.signature.names:
            return f"nothing ensures that, though the wrapper expects `{name}` to be strided"
    return None


def _made_contiguous(node: ast.AST | None) -> str | None:
    """The `x` of `x.contiguous()`."""
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="contiguous")):
            return name
    return None


def _tested_for_density(node: ast.AST) -> str | None:
    """The `x` of `x.is_contiguous`."""
    match node:
        case ast.Attribute(value=ast.Name(id=name), attr="is_contiguous"):
            return name
    return None


def _name_passed(written: WrittenLaunch, parameter: str) -> str | None:
    argument = written.arguments.get(parameter)
    return argument.id if isinstance(argument, ast.Name) else _made_contiguous(argument)


def _is_seen_to_before(written: WrittenLaunch, name: str) -> bool:
    """Whether the wrapper tests that this tensor is contiguous, or binds its name to a contiguous one."""
    for node in written.wrapper.nodes if written.wrapper else ():
        if _tested_for_density(node) == name:
            return True
        if isinstance(node, ast.Assign) and _made_contiguous(node.value) and _assigns(node.targets[0], name):
            return True
    return False


def _written_copies(scenario: Scenario) -> Iterator[Finding]:
    """An output that is passed as `out.contiguous()`. If that copies, the results go to the copy."""
    written = written_launch(scenario.launch)
    if written is None:
        return
    for layout in scenario.trace.specialization.layouts:
        name = _made_contiguous(written.arguments.get(layout.parameter))
        own = [access for access in reached(scenario.trace) if access.region == layout.parameter]
        is_output = bool(own) and all(access.effect is not Effect.READ for access in own)
        if name and is_output and layout.storage.maker is Maker.CALLER and not _is_seen_to_before(written, name):
            message = f"if `{name}` is strided, this writes to the copy that `{name}.contiguous()` makes, which is lost"
            finding = _finding(own[0], message, "assert that it is contiguous, or copy the result back", name)
            yield replace(finding, notes=(Note("it is passed at {place}", written.span_of(layout.parameter)),))


def _findings(kernel: KernelReport) -> Iterator[Finding]:
    for scenario in first_configs(kernel):
        findings = list(_dense_addressing(scenario))
        found = list(addressings(scenario.trace))
        findings += _written_gradients(scenario, found)
        if scenario.role is Role.MAIN:
            findings += [
                *_crossed_strides(scenario, found),
                *_crossed_rows(scenario, found),
                *_written_copies(scenario),
            ]
        yield from map(scenario.explained, findings)


def _finding(access: Access, message: str, advice: str, cause: Hashable, needs: tuple[Need, ...] = ()) -> Finding:
    return Finding(
        STRIDE_MISMATCH,
        Severity.WARNING,
        access.span,
        message,
        help=advice,
        calls=access.calls,
        needs=needs,
        cause=cause,
    )


def _first_access(scenario: Scenario, need: Need) -> Access:
    return next(access for access in scenario.trace.accesses if access.span == need.span)


def _dense_addressing(scenario: Scenario) -> Iterator[Finding]:
    for layout, need in layout_needs(scenario.trace):
        if need.status is Status.BROKEN:
            why: str | None = f"it is a view with strides ({', '.join(map(str, layout.strides or ()))})"
        else:
            why = expects_strided(scenario, layout, need)
        if why:
            condition = Speller(scenario).before_launch(need) or Speller(scenario).over_arguments(need)
            message = f"this needs `{condition}`, but {why}"
            yield _finding(_first_access(scenario, need), message, _MAKE_DENSE, why, (need,))


def _written_gradients(scenario: Scenario, found: Sequence[Addressing]) -> Iterator[Finding]:
    """Even with all its strides, an expanded tensor cannot be written: many of its elements are one cell."""
    assert scenario.launch is not None
    for addressing in found:
        layout = addressing.layout
        is_open = (
            not (layout.is_contiguous or layout.has_lost_strides)
            and not layout.when.mentions(Kind.STRIDE)
            and layout.storage.maker is not Maker.TORCH
        )
        if not (is_open and addressing.strides_used and is_gradient(scenario.launch, layout)):
            continue
        for store in [access for access in addressing.accesses if access.effect is Effect.WRITE][:1]:
            message = f"this writes to `{layout.parameter}`, an incoming gradient, which may be expanded"
            need = Need(Topic.LAYOUT, CONTIGUOUS, (tensor_for(layout.parameter),), layout.parameter, store.span)
            yield _finding(store, message, "call `.contiguous()` on it first", "a written gradient", (need,))


def _crossed_strides(scenario: Scenario, found: Sequence[Addressing]) -> Iterator[Finding]:
    passed = passed_numbers(scenario.trace)
    for addressing in found:
        parameter, own = addressing.layout.parameter, addressing.own_strides
        unused = [
            stride
            for stride in own.values()
            if stride in passed and stride.mentions(Kind.STRIDE) and stride.leaves.isdisjoint(addressing.strides_used)
        ]
        if addressing.borrowed and unused:
            borrowed = addressing.borrowed[0]
            access = next(
                access
                for access in addressing.accesses
                if access.offset and borrowed in addressing.facts.simplify(access.offset).leaves
            )
            message = f"`{parameter}` is stepped by `{of_atom(borrowed)}`, though `{unused[0]}` is passed too"
            yield _finding(access, message, "check the order of the strides in the launch", "another's stride")
        else:
            yield from _crossed_axes(addressing)


def _crossed_axes(addressing: Addressing) -> Iterator[Finding]:
    """Two indices that each run over one axis of the tensor, and take the stride of the other."""
    for access in addressing.accesses:
        pairs = [(edge.size.atom, stride.atom) for edge, stride in address_edges(access)]
        pairs += _wrapped_indices(access)
        axes = {
            (size.axis, stride.axis): (size, stride)
            for size, stride in pairs
            if isinstance(size, Dim) and isinstance(stride, Stride) and size.tensor == stride.tensor
        }
        for (over, by), (size, stride) in axes.items():
            is_comparable = (over < 0) == (by < 0) and over != by
            if is_comparable and addressing.facts.simplify(of_atom(size)) != _size_on(addressing, by):
                message = f"an index that runs over `{of_atom(size)}` is scaled by `{of_atom(stride)}`"
                yield _finding(access, message, "check the order of the strides in the launch", "another's stride")
                return


def _wrapped_indices(access: Access) -> Iterator[tuple[Atom, Atom]]:
    """The size and the stride of each `(offsets % size) * stride`, by which a matmul keeps its lanes inside."""
    for monomial, factor in access.offset.parts if access.offset else ():
        for index, stride in (monomial, monomial[::-1]) if len(monomial) == 2 and factor == 1 else ():
            if index.op & REMAINDERS and index.mentions(Kind.LANE) and (size := index.args[1].atom):
                yield size, stride


def _size_on(addressing: Addressing, axis: int) -> Term | None:
    layout = addressing.layout
    size = layout.sizes[axis] if layout.sizes and axis < len(layout.sizes) else dict(layout.asked_sizes).get(axis)
    return size and addressing.facts.simplify(size)


def _row_lengths(addressing: Addressing, facts: Facts) -> Iterator[tuple[Term, Term, Access]]:
    """The tensor's last size, with each other size that an access takes for it."""
    own = _size_on(addressing, -1)
    for access in addressing.accesses:
        if own is None or access.offset is None or facts.decide(access.guard) is False:
            continue
        chosen = replace(access, offset=facts.simplify(access.offset), mask=facts.simplify(access.mask))
        for edge, stride in address_edges(chosen):
            if stride == ONE and isinstance(edge.size.atom, Dim) and edge.size != facts.simplify(own):
                yield facts.simplify(own), edge.size, access


def _crossed_rows(scenario: Scenario, found: Sequence[Addressing]) -> Iterator[Finding]:
    """Two tensors, each of which is read with the row length of the other, perhaps only under one flag."""
    facts = Facts.of(scenario.trace.conditions)
    sizes = (term.atom for term in passed_numbers(scenario.trace))
    flags = sorted(
        {size.args[0] for size in sizes if size and size.op is Op.SELECT and size.mentions(Kind.SIZE)}, key=str
    )
    rows: dict[tuple[Term, Term], Access] = {}  # By the tensor's own last size, and the one in use.
    for case in [way for flag in flags[:1] for way in (flag, algebra.negation(flag))] or [TRUE]:
        for addressing in found:
            if facts.assume(case).decide(addressing.layout.when) is False:
                continue
            for own, used, access in _row_lengths(addressing, facts.assume(case).assume(addressing.layout.when)):
                rows.setdefault((own, used), access)
    for (own, used), access in rows.items():
        if (other := rows.get((used, own))) and other.region != access.region:
            message = f"the rows of `{access.region}` are `{own}` long, but are taken to be `{used}` long"
            finding = _finding(access, message, "check the order in which the sizes are unpacked and passed", "rows")
            opposite = Note(f"`{other.region}` has it the other way round at {{place}}", other.span)
            yield replace(finding, notes=(opposite, *_where_assigned(scenario, used)))


def _where_assigned(scenario: Scenario, size: Term) -> list[Note]:
    """The statements of the wrapper that give a value to the first argument which may be this size."""
    written = written_launch(scenario.launch)
    if written is None or written.wrapper is None:
        return []
    for (parameter, member), term in passed_terms(scenario.trace.specialization).items():
        name = written.text_of(parameter) or ""
        if not member and size.leaves <= term.leaves and name in written.wrapper.local_bindings:
            statements = written.wrapper.local_bindings[name]
            assignments = [node for node in walk(*statements) if _assigns(node, name)]
            return [Note(f"`{name}` is assigned at {{place}}", written.chunk.span(node)) for node in assignments[:2]]
    return []


def _assigns(node: ast.AST, name: str) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)


def _forgotten_offsets(kernel: Kernel, trace: Trace) -> Iterator[Finding]:
    """A warning for a head that is never picked. A tensor with no batch axis is likelier, and gets a hint."""
    for missing in missing_offsets(trace):
        access = missing.access
        taken = "the first piece of each" if missing.is_within_row else "the rows of the first sequence"
        message = f"`{access.region}` has rows of `{missing.row_length}`, but every program takes {taken}"
        finding = _finding(access, message, "add the offset that the other access has", access.region)
        yield replace(
            finding,
            severity=Severity.WARNING if missing.is_within_row else Severity.HINT,
            notes=(Note("a tensor with such rows gets an offset for each program at {place}", missing.neighbour.span),),
        )


RULE = Rule(
    code=STRIDE_MISMATCH,
    page=PAGE,
    in_trace=_forgotten_offsets,
    in_launches=_findings,
    fixes=(ensure_needs.make_contiguous,),
)
