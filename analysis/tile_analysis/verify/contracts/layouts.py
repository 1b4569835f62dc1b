"""What a kernel's addresses take for granted of each tensor's strides."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access
from tile_analysis.model.branch_merging import alternatives
from tile_analysis.model.needs import Need, Status, Topic, status_of, tensor_for
from tile_analysis.model.specializations import Layout, contiguous_strides, span_of
from tile_analysis.model.storages import Maker
from tile_analysis.model.values import Const, Descriptor, Symbolic, Tensor
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import Data, Numel, Stride, TensorProperty
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import QUOTIENTS, Kind, Op
from tile_analysis.symbolic.terms import ONE, ZERO, Atom, Term, of_atom
from tile_analysis.text.memos import once_per_object
from tile_analysis.verify.aliasing import layouts_of, reached
from tile_analysis.verify.edges import address_edges
from tile_analysis.verify.prove.polynomials import collected, divided
from tile_analysis.verify.trace_terms import index_conditions
from tile_analysis.verify.variables import shared_leaves

CONTIGUOUS, DENSE_ROWS = "{}.is_contiguous()", "{}.stride(-1) == 1"
_MISREAD = "a strided view is read or written in the wrong cells"


class Addressing:
    """How a trace addresses one tensor. A *step* is what one program id, lane, pass or loaded index is scaled by."""

    def __init__(self, trace: Trace, layout: Layout, accesses: Sequence[Access], facts: Facts) -> None:
        self.layout, self.accesses = layout, accesses
        guards = [set(algebra.operands(access.guard)) for access in accesses]
        self.facts = facts.assume(algebra.conjunction(layout.when, *set.intersection(*guards)))
        self._trace = trace
        offsets = dict.fromkeys(self.facts.simplify(access.offset) for access in accesses if access.offset)
        self.steps = list(dict.fromkeys(step for offset in offsets for step in _steps(offset)))
        self.strides_used = {stride for offset in offsets for stride in _strides_in(offset)}
        # `offset // group` numbers the groups of another tensor, and says nothing of this one's strides.
        # And a stride that is picked along with the pointer is borrowed only if it is picked for this one.
        picked = (self._where_made(access).simplify(access.offset) for access in accesses if access.offset)
        self._strides_stepped = {stride for offset in picked for stride in _strides_in(offset, skipped=QUOTIENTS)}

    def _where_made(self, access: Access) -> Facts:
        return self.facts.assume(access.path).assume(access.mask) if access.is_alternative else self.facts

    @cached_property
    def own_strides(self) -> dict[int, Term]:
        """The tensor's strides by their axes: all of them, or while the rank is open those that the code asks for."""
        layout = self.layout
        asked = {stride.atom.axis: stride for stride in layout.asked_strides if isinstance(stride.atom, Stride)}
        strides = asked if layout.strides is None else dict(enumerate(layout.strides))
        return {axis: self.facts.simplify(strides[axis]) for axis in sorted(strides)}

    @property
    def is_contiguous(self) -> bool:
        """Whether it surely is wherever the kernel uses it, as after `assert bias is None or bias.is_contiguous()`."""
        layout = self.layout
        return layout.is_contiguous or bool(self.facts.decide(of_atom(atoms.contiguity(layout.name))))

    @property
    def borrowed(self) -> list[Stride]:
        """The strides of other tensors by which it is stepped."""
        own = {leaf for stride in self.own_strides.values() for leaf in stride.leaves}
        for choice in layouts_of(self._trace, self.layout.parameter):
            own.update(leaf for stride in (*(choice.strides or ()), *choice.asked_strides) for leaf in stride.leaves)
        return sorted(stride for stride in self._strides_stepped - own if stride.tensor != self.layout.name)

    @cached_property
    def dense_steps(self) -> list[Term]:
        """The steps that are computed from sizes, and are no strides."""
        return [step for step in self.steps if not any(map(self._may_be_stride, step.leaves))]

    def _may_be_stride(self, leaf: Atom) -> bool:
        """Whether it is one, or is a number from elsewhere that bounds no index."""
        if isinstance(leaf, TensorProperty):
            return isinstance(leaf, Stride)
        return bool(leaf.op & (Kind.INPUT | Kind.OPAQUE)) and leaf not in bounding_leaves(self._trace)

    def need(self) -> Need | None:
        """That the tensor is contiguous, or has dense rows, if the kernel takes it to."""
        if not (self.dense_steps or self._skips_outer_axis()) or self.layout.elements == ONE:
            return None
        if self.is_contiguous:
            is_up_to_caller = self.layout.storage.maker is Maker.CALLER or self.layout.storage.may_be
            return self._need(self._template(), Status.ENSURED) if is_up_to_caller else None
        strides = self.layout.strides
        if strides is not None and not any(stride.mentions(Kind.STRIDE | Kind.OPAQUE) for stride in strides):
            return self._need(CONTIGUOUS, Status.BROKEN) if self._ignores_known_stride() else None
        template = self._template()
        is_ensured = self._has_dense_rows() if template is DENSE_ROWS else self._has_dense_strides()
        return self._need(template, Status.ENSURED if is_ensured else Status.UNCHECKED)

    def _need(self, template: str, status: Status) -> Need:
        parameter = self.layout.parameter
        consequence = _MISREAD if self._has_several_axes() and not self.layout.has_lost_strides else ""
        terms = (tensor_for(parameter),)
        return Need(Topic.LAYOUT, template, terms, parameter, self.accesses[0].span, status, consequence)

    def _template(self) -> str:
        if len(self.dense_steps) == len(self.steps):
            return CONTIGUOUS
        return CONTIGUOUS if self._skips_outer_axis() else DENSE_ROWS

    def _skips_outer_axis(self) -> bool:
        """Whether the kernel runs over an axis before the last without its stride, as if it lay beside the next."""
        sizes, bounding = self.layout.sizes or (), bounding_leaves(self._trace)
        if not self.strides_used or self.borrowed:
            return False
        for axis, size in enumerate(sizes[:-1]):
            stride = self.own_strides[axis]
            is_unused = stride.mentions(Kind.STRIDE) and stride.leaves.isdisjoint(self.strides_used)
            if is_unused and not self.facts.simplify(size).leaves.isdisjoint(bounding):
                return True
        return False

    def _has_dense_rows(self) -> bool:
        return any(self.facts.decide(algebra.equal(stride, ONE)) for stride in self._last_strides())

    def _last_strides(self) -> list[Term]:
        """While the rank is open, the last axis may be asked for from either end."""
        if self.layout.strides is not None:
            return list(self.layout.strides[-1:])
        return [stride for axis, stride in self.own_strides.items() if axis in (-1, max(self.own_strides))]

    def _has_dense_strides(self) -> bool:
        """Whether the wrapper has compared each stride with its dense value."""
        sizes = self.layout.sizes
        if sizes is None:
            return not self._has_several_axes() and self._has_dense_rows()
        pairs = zip(sizes, self.own_strides.values(), contiguous_strides(sizes), strict=False)
        return all(size == ONE or self.facts.decide(algebra.equal(stride, dense)) for size, stride, dense in pairs)

    def _has_several_axes(self) -> bool:
        """Whether it may well be a view of something else. A vector, such as a bias or a table, hardly ever is."""
        if self.layout.sizes is not None:
            return len(self.layout.sizes) > 1
        tiled = (edge.size for access in self.accesses for edge, _ in address_edges(access))
        if any(isinstance(size.atom, Numel) for size in tiled):
            return True
        widths = [step for step in self.steps if step.value is None and not _is_tile_or_grid(self._trace, step)]
        return bool(widths) and any(access.shape for access in self.accesses)

    def _ignores_known_stride(self) -> bool:
        """Whether the host code has made a view, one of whose strides the kernel never gets to know."""
        sizes, strides = self.layout.sizes or (), self.layout.strides or ()
        axes = zip(sizes, strides, contiguous_strides(sizes), strict=True)
        unusual = [(stride, dense) for size, stride, dense in axes if size != ONE and stride != dense]
        if any(stride not in (ZERO, ONE) and self._is_known_to_kernel(stride) for stride, _ in unusual):
            return False
        gap = span_of(sizes, strides) - self.layout.elements
        if gap == ZERO:  # It is only transposed, which an elementwise kernel does not mind.
            return any(dense.value is None and dense in self.steps for _, dense in unusual)
        return ZERO not in strides and len(self.dense_steps) == len(self.steps)

    def _is_known_to_kernel(self, stride: Term) -> bool:
        if stride.value is None:
            return any(divided(step, stride) is not None for step in self.steps)
        return stride in self.steps or stride in passed_numbers(self._trace)

    def folded_axes(self) -> Iterator[Need]:
        """That an axis lies right beside the next, where it is stepped as in `(page * PAGE + row) * row_stride`."""
        layout = self.layout
        if self.is_contiguous or layout.storage.maker is not Maker.CALLER or self._skips_outer_axis():
            return
        sizes = dict(enumerate(layout.sizes)) if layout.sizes else dict(layout.asked_sizes)
        used = {stride.axis for stride in self.strides_used if stride.tensor == layout.name}
        for axis, stride in self.own_strides.items():
            if axis < 1 or axis not in sizes or axis not in used or axis - 1 in used:
                continue
            whole = self.facts.simplify(sizes[axis]) * stride
            if whole in self.steps:
                outer = of_atom(atoms.stride(layout.name, axis - 1))
                verdict = any(self.facts.decide(algebra.equal(outer, own)) for own in (whole, sizes[axis] * stride))
                consequence = "" if layout.has_lost_strides else _MISREAD
                template, terms = f"{{}}.stride({axis - 1}) == {{}}", (tensor_for(layout.parameter), whole)
                span, status = self.accesses[0].span, status_of(verdict or None)
                yield Need(Topic.SHARED_STRIDE, template, terms, layout.parameter, span, status, consequence)

    def shared_strides(self) -> Iterator[Need]:
        """That the tensor has each stride that it borrows."""
        parameter = self.layout.parameter
        for stride in self.borrowed:
            template = f"{{}}.stride({stride.axis}) == {{}}"
            terms = tensor_for(parameter), of_atom(stride)
            consequence = "" if self.layout.has_lost_strides else "it is stepped by the stride of another tensor"
            yield Need(Topic.SHARED_STRIDE, template, terms, parameter, self.accesses[0].span, consequence=consequence)


def _strides_in(term: Term, skipped: int = 0) -> Iterator[Stride]:
    """Those that a term computes with. One that is only tested, to choose between two values, is left out."""
    for atom in term.atoms:
        if isinstance(atom, Stride):
            yield atom
        elif atom.op & skipped and atom.varies:
            continue
        elif atom.mentions(Kind.STRIDE) and atom.op not in (Op.DATA, Op.CELL):
            for argument in atom.args[atom.op is Op.SELECT :]:
                yield from _strides_in(argument, skipped)


def _steps(offset: Term) -> Iterator[Term]:
    """What each varying part of an offset is scaled by, looking into a choice between two offsets."""
    for variables, step in collected(offset, lambda atom: atom.varies).items():
        if len(variables) == 1 and variables[0].op is Op.SELECT and step == ONE:
            for arm in variables[0].args[1:]:
                yield from _steps(arm)
        elif variables and not (step == ONE and any(map(_is_lost_in_loop, variables))):
            yield step


def _is_lost_in_loop(variable: Atom) -> bool:
    """Whether it is an offset that a loop moves by no fixed amount, which may well be made of strides."""
    return type(variable) is Data and variable.mentions(Kind.PASS)


def _is_tile_or_grid(trace: Trace, step: Term) -> bool:
    """Whether it is how far a program or a pass moves along one axis."""
    return step.mentions(Kind.GRID | Op.NEXT_POWER_OF_2) or any(
        size.term == step for access in trace.accesses for size in access.shape or ()
    )


@once_per_object
def bounding_leaves(trace: Trace) -> set[Atom]:
    """The sizes on which the grid, a mask, a loop or a tile depends."""
    return shared_leaves(*index_conditions(trace), *(trace.specialization.grid or ()))


@once_per_object
def passed_numbers(trace: Trace) -> set[Term]:
    """The terms of the launch's scalar arguments."""
    found = set()
    for _, value in trace.specialization.arguments:
        if isinstance(value, Tensor | Symbolic) and value.term is not None:
            found.add(value.term)
        elif isinstance(value, Const) and type(value.value) is int:
            found.add(ZERO + value.value)
    return found


def addressings(trace: Trace) -> Iterator[Addressing]:
    """One for each tensor that the launch may pass and that the kernel then steps through."""
    facts = Facts.of(trace.specialization.conditions)
    by_region: dict[str | None, list[Access]] = {}
    # A descriptor that the wrapper makes brings its own strides.
    described = {
        name
        for name, value in trace.specialization.arguments
        if any(isinstance(arm, Descriptor) for arm in alternatives(value))
    }
    for access in reached(trace):
        if access.offset is not None and access.offset.varies and access.region not in described:
            by_region.setdefault(access.region, []).append(access)
    for region, accesses in by_region.items():
        for layout in dict.fromkeys(layouts_of(trace, region)):
            chosen = facts.assume(layout.when)
            if made := [access for access in accesses if chosen.decide(access.guard) is not False]:
                yield Addressing(trace, layout, made, facts)


@once_per_object
def layout_needs(trace: Trace) -> list[tuple[Layout, Need]]:
    """What the trace needs of each tensor's strides."""
    found = []
    for addressing in addressings(trace):
        needs = [addressing.need(), *addressing.shared_strides(), *addressing.folded_axes()]
        found += [(addressing.layout, need) for need in needs if need]
    return found
