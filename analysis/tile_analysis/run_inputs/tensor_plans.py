"""Each tensor's layout and contents, once the scalars and the grid are chosen."""

from collections.abc import Sequence
from math import prod

from tile_analysis.host import tensors
from tile_analysis.host.values import HostTensor
from tile_analysis.model import dtypes
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.storages import Fill
from tile_analysis.run_inputs import tensor_shapes
from tile_analysis.run_inputs.access_terms import reached_accesses
from tile_analysis.run_inputs.argument_parts import parts_of, tensors_in
from tile_analysis.run_inputs.calls import Call
from tile_analysis.run_inputs.chosen_values import Chosen, term_under
from tile_analysis.run_inputs.grids import Grid
from tile_analysis.run_inputs.index_tensors import IndexRanges, contents_of, has_lost_address, index_reads
from tile_analysis.run_inputs.lane_values import Lanes
from tile_analysis.run_inputs.planned_kernel import PlannedKernel
from tile_analysis.run_inputs.records import TensorPlan, dense_strides, span_of_tensor
from tile_analysis.run_inputs.scalars import Scalars
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import Atom, Term, constant


class TensorPlanner:
    """Plans the tensors of one launch.

    The index tensors' values come first, since they decide how far the other accesses reach. The open strides follow
    from that reach, and the open sizes from both.
    """

    def __init__(self, kernel: PlannedKernel, call: Call, scalars: Scalars, grid: Grid, is_stale: bool) -> None:
        self._kernel = kernel
        self._call = call
        self._scalars = scalars
        self._is_stale = is_stale
        self._tensors = tensors_in(scalars.values)
        self._accesses = reached_accesses(scalars.trace)
        self._accesses_to = {
            name: [access for access in self._accesses if access.region == name] for name in self._tensors
        }
        self._fills = {name: fill for name in self._tensors if (fill := self._known_fill(name))}
        # The tensors whose values are ours, and neither the code's nor the comment's.
        self._made_up = self._tensors.keys() - {name for name, fill in self._fills.items() if fill.numbers}
        self._made_up -= kernel.made_by_job.keys()
        self._indices = index_reads(self._accesses).keys()
        self.lanes = self._fill_index_tensors(grid)
        self.strides = tensor_shapes.fitted_strides(self.lanes, self._accesses_to, scalars.open_strides)
        self.strides |= self._dense_strides()

    def plans(self) -> list[TensorPlan]:
        plans = [self._plan(name) for name in self._tensors]
        # Once sizes are constants, an address shows no axes. A tensor that is indexed like another has its shape.
        for flat in plans:
            if flat["grows"] and len(flat["shape"]) == 1 and self._tensors[flat["name"]].sizes is None:
                model = next((other for other in plans if self._is_model_for(flat, other)), flat)
                flat["shape"], flat["strides"] = [*model["shape"]], [*model["strides"]]
        return plans

    def _is_model_for(self, flat: TensorPlan, other: TensorPlan) -> bool:
        """Whether the other tensor has several axes, and the same cells and addresses as the flat one."""
        if len(other["shape"]) < 2 or other["strides"] != dense_strides(other["shape"]):
            return False
        return span_of_tensor(other) == flat["shape"][0] and self._offsets(other["name"]) == self._offsets(flat["name"])

    def _offsets(self, name: str) -> set[Term]:
        return {term_under(access.offset, self.strides) for access in self._accesses_to[name] if access.offset}

    def _known_fill(self, name: str) -> Fill | None:
        """What the comment or the host code puts in a tensor."""
        given, storage = self._kernel.comment.tensor(name), self._tensors[name].storage
        if given and given.fill:
            return given.fill
        fill = self._call.fills.get(storage, storage.initial)
        effects = {access.effect for access in self._accesses_to[name]}
        if fill is None or fill.kind != "empty" or effects <= {Effect.WRITE}:
            return fill
        # An empty tensor that the kernel reads is an input that other code fills first, unless it surely does not.
        return fill if Effect.ATOMIC in effects and storage in self._call.unwritten else None

    def _default_fill(self, accesses: Sequence[Access]) -> Fill:
        """Zeros for atomics to add to, nothing in a pure output, and else random numbers."""
        effects = {access.effect for access in accesses}
        if Effect.ATOMIC in effects:
            return Fill("full", (0,))
        is_all_seen = not self._scalars.trace.unseen and all(access.region for access in self._accesses)
        return Fill("empty" if effects == {Effect.WRITE} and is_all_seen else "randn")

    def _numbers(self, terms: Sequence[Term], strides: Chosen) -> list[int | None]:
        """The value of each term under the scalars and these strides, where it has one."""
        return [term_under(term_under(term, self._scalars.chosen), strides).value for term in terms]

    def _sizes(self, name: str, strides: Chosen) -> list[int | None] | None:
        """A tensor's sizes as far as they are known. One of unknown rank is flat, if its length is known."""
        host, tensor = self._kernel.host, self._tensors[name]
        host.facts = Facts()
        sizes = tensors.sizes_of(host, tensor)
        length = term_under(tensors.numel(host, tensor), self._scalars.chosen).value
        if sizes is None:
            return None if length is None else [length]
        return self._numbers(sizes, strides)

    def _dense_strides(self) -> dict[Atom, Term]:
        """The strides that make each tensor of known sizes and unknown strides contiguous."""
        found: dict[Atom, Term] = {}
        for name, tensor in self._tensors.items():
            shape, strides = _if_all_known(self._sizes(name, {})), tensors.strides_of(self._kernel.host, tensor)
            if shape is None or strides is None:
                continue
            for stride, number in zip(strides, dense_strides(shape), strict=True):
                if stride.atom and stride.atom.op is Kind.STRIDE:
                    found[stride.atom] = constant(number)
        return found

    def _fill_index_tensors(self, grid: Grid) -> Lanes:
        """Choose the index tensors' fills, and return the kernel's executions under them."""
        fixed_lengths = {}
        for name in self._tensors:
            if (shape := _if_all_known(self._sizes(name, {}))) is not None:
                fixed_lengths[name] = span_of_tensor(self._described(name, shape, {}, grows=False))
        without_indices = Lanes(grid.sizes, {})
        lengths = {
            name: fixed_lengths.get(name) or tensor_shapes.reach(without_indices, self._accesses_to[name], {})
            for name in sorted(self._indices & self._tensors.keys())
        }
        known = {name: fill for name, fill in self._fills.items() if fill.kind not in ("randn", "rand", "empty")}
        strides = self._dense_strides()
        accesses = [access.substituted(strides) for access in self._accesses]
        ranges = IndexRanges(accesses, grid.sizes, fixed_lengths=fixed_lengths, index_lengths=lengths, known=known)
        self._fills |= ranges.fills()
        return Lanes(grid.sizes, {name: contents_of(self._fills[name], length) for name, length in lengths.items()})

    def _plan(self, name: str) -> TensorPlan:
        sizes = self._sizes(name, self.strides)
        if (shape := _if_all_known(sizes)) is not None:
            given = self._kernel.comment.tensor(name)
            grows = self._is_guess(name) and not (given and given.sizes is not None)
            return self._described(name, [max(size, 0) for size in shape], self.strides, grows)
        accesses = [access for access in self._accesses_to[name] if access.offset]
        if sizes is None:
            general = [access for access in self._scalars.general.accesses if access.region == name and access.offset]
            shape = tensor_shapes.fitted_shape(self.lanes, accesses, general, self._scalars.chosen | self.strides)
        else:
            shape = self._completed(sizes, tensor_shapes.reach(self.lanes, accesses, self.strides))
        return self._described(name, shape, self.strides, grows=True)

    def _completed(self, sizes: list[int | None], length: int) -> list[int]:
        """A shape with room for `length` cells: like another tensor's if that fits, or else long on one open axis."""
        for other in self._tensors:
            model = _if_all_known(self._sizes(other, self.strides))
            if model and len(model) == len(sizes):
                shape = [like if size is None else size for size, like in zip(sizes, model, strict=True)]
                if prod(shape) == length:
                    return shape
        shape = [size or 1 for size in sizes]
        shape[sizes.index(None)] = -(-length // max(prod(shape), 1))
        return shape

    def _is_guess(self, name: str) -> bool:
        """Whether a tensor's size, or the grid, rests on a choice that nothing in the code ties to the other."""
        if self._is_stale or name in self._call.guessed or not self._call.is_sound:
            return True
        if any(size.mentions(Kind.OPAQUE) for size in self._call.grid or ()):
            return True
        parts = [part for region, part in parts_of(self._call.values) if region == name]
        passed = [part for part in parts if isinstance(part, HostTensor)]
        return not passed or not all(map(_has_constant_sizes, passed))

    def _described(self, name: str, shape: list[int], chosen_strides: Chosen, grows: bool) -> TensorPlan:
        """The plan for a tensor of this shape. It is contiguous unless all its strides are known."""
        host, tensor, accesses = self._kernel.host, self._tensors[name], self._accesses_to[name]
        terms = tensors.strides_of(host, tensor) if tensor.sizes is not None else None
        strides = _if_all_known(self._numbers(terms or (), chosen_strides))
        dtype = dtypes.sole(tensors.possible_dtypes(host, tensor.dtype)) or dtypes.FP32
        fill = self._fills.get(name) or self._default_fill(accesses)
        is_read = any(access.effect is Effect.READ for access in accesses)
        may_be_index = dtype.is_int and is_read and any(map(has_lost_address, self._accesses))
        return TensorPlan(
            name=name,
            dtype=dtype.name,
            shape=shape,
            strides=strides if strides and len(strides) == len(shape) else dense_strides(shape),
            # A view whose place we do not know gets memory of its own.
            storage=f"{tensor.storage.name} {dtype}" if tensor.start.value is not None else name,
            start=max(tensor.start.value or 0, 0),
            fill=fill.kind,
            numbers=list(fill.numbers),
            grows=grows,
            is_made_up=name in self._made_up and (name in self._indices or may_be_index),
        )


def _has_constant_sizes(tensor: HostTensor) -> bool:
    return bool(tensor.sizes) and not any(size.leaves for size in tensor.sizes or ())


def _if_all_known(numbers: list[int | None] | None) -> list[int] | None:
    if numbers is None or None in numbers:
        return None
    return [number for number in numbers if number is not None]
