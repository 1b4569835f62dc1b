"""The ways to take an address apart into indices, each with a size of the tensor that it must stay below."""

from collections.abc import Iterator
from typing import NamedTuple

from tile_analysis.model.accesses import Access
from tile_analysis.model.specializations import Layout, contiguous_strides, span_of
from tile_analysis.model.storages import Maker
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import Stride
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import ONE, ZERO, Atom, Term, of_atom
from tile_analysis.verify.prove.footprints import Footprint, Scene
from tile_analysis.verify.prove.polynomials import collected, split_multiples

_Axes = list[tuple[Term, Term]]  # Each index, with the size that it must stay below.


class Reading(NamedTuple):
    """If every index is from 0 up to its size, the address is inside the tensor."""

    axes: _Axes
    takes_dense: bool  # That holds only for a contiguous tensor.


class Readings:
    """Those of one footprint in one tensor: index by index, and then as a whole."""

    def __init__(self, scene: Scene, access: Access, footprint: Footprint, layout: Layout) -> None:
        self._scene, self._access, self._offset, self._layout = scene, access, footprint.offset, layout
        self._sizes = [self._prepared(size) for size in layout.sizes or ()]
        self._strides = [self._prepared(stride) for stride in layout.strides or ()]
        self._size_by_stride = self._sizes_by_stride()
        self._is_allocated = layout.storage.maker is Maker.TORCH

    def __iter__(self) -> Iterator[Reading]:
        if not self._size_by_stride.keys().isdisjoint(self._offset.leaves) and (axes := self._by_own_strides()):
            yield Reading(axes, takes_dense=False)
        if self._layout.sizes is None:
            yield from self._of_open_rank()
        elif self._size_by_stride:
            yield from self._with_dense_strides()
        elif not (self._is_allocated and self._offset.mentions(Kind.STRIDE)):
            yield Reading([(self._offset, span_of(self._sizes, self._strides))], takes_dense=False)
            if not self._is_allocated and self._layout.is_contiguous:
                yield from self._by_dense_axes(self._offset)

    def _prepared(self, term: Term) -> Term:
        return self._scene.prepared(term, self._access)

    def _sizes_by_stride(self) -> dict[Atom, Term]:
        """The size of each axis whose stride is a symbol of its own."""
        pairs = list(zip(self._strides, self._sizes, strict=False))
        asked = dict(self._layout.asked_sizes)
        for stride in sorted(self._layout.asked_strides, key=str):
            if isinstance(stride.atom, Stride) and stride.atom.axis in asked:
                pairs.append((self._prepared(stride), self._prepared(asked[stride.atom.axis])))
        return {stride.atom: size for stride, size in pairs if isinstance(stride.atom, Stride)}

    def _indices(self) -> tuple[dict[Stride, Term], Term] | None:
        """The index on each of the tensor's own strides, and the rest. None if a stride is used in any other way."""
        indices = collected(self._offset, self._size_by_stride.__contains__)
        rest = indices.pop((), ZERO)
        if any(len(stride) != 1 for stride in indices) or rest.mentions(Kind.STRIDE):
            return None
        return {stride[0]: index for stride, index in indices.items() if isinstance(stride[0], Stride)}, rest

    def _by_own_strides(self) -> _Axes | None:
        """What has no stride is the index on the last axis, unless that has one already."""
        indices, rest = self._indices() or ({}, ZERO)
        axes = [(index, self._size_by_stride[stride]) for stride, index in indices.items()]
        if not axes or rest == ZERO:
            return axes
        last = self._sizes[-1] if self._sizes else self._last_size(next(iter(indices)))
        if last is None or any(stride.axis in (-1, len(self._sizes) - 1) for stride in indices):
            return None
        return [*axes, (rest, last)]

    def _last_size(self, stride: Stride) -> Term | None:
        """For a tensor of unknown rank."""
        if (asked := dict(self._layout.asked_sizes).get(-1)) is not None:
            return self._prepared(asked)
        is_input = self._layout.storage.maker is Maker.CALLER and stride.tensor == self._layout.storage.name
        return self._prepared(of_atom(atoms.dim(stride.tensor, -1))) if is_input else None

    def _of_open_rank(self) -> Iterator[Reading]:
        borrows = any(isinstance(leaf, Stride) and leaf not in self._size_by_stride for leaf in self._offset.leaves)
        if self._is_allocated and borrows:
            return
        elements = self._prepared(self._layout.elements)
        yield Reading([(self._offset, elements)], takes_dense=True)
        indices, rest = self._indices() or ({}, ZERO)
        if not indices or self._is_allocated:
            return
        innermost = max(indices, key=lambda stride: stride.axis)
        if all(stride.axis >= 0 for stride in indices):
            # In a contiguous tensor, one step on an axis passes over all the later ones.
            axes = [(index, self._size_by_stride[stride]) for stride, index in indices.items()]
            yield Reading([*axes, (rest, of_atom(innermost))], takes_dense=True)
        elif all(stride.axis in (-2, -1) for stride in indices) and (last := self._last_size(innermost)):
            # All the axes but the last are taken for one.
            dense: dict[Atom, Term] = {stride: ONE if stride.axis == -1 else last for stride in indices}
            yield Reading([(algebra.substitute(self._offset, dense), elements)], takes_dense=True)

    def _with_dense_strides(self) -> Iterator[Reading]:
        dense = contiguous_strides(self._sizes)
        by_atom = dict(zip((stride.atom for stride in self._strides), dense, strict=True))
        values = {stride: by_atom[stride] for stride in self._size_by_stride}
        if tuple(algebra.substitute(stride, values) for stride in self._strides) == dense:
            offset = algebra.substitute(self._offset, values)
            yield Reading([(offset, self._prepared(self._layout.elements))], takes_dense=True)
            if not self._is_allocated:
                yield from self._by_dense_axes(offset)

    def _by_dense_axes(self, offset: Term) -> Iterator[Reading]:
        """For `row * width + column`, where only a condition on `width` itself keeps the column in its row."""
        if len(self._sizes) < 2:
            return
        axes, rest = [], offset
        for size, stride in zip(self._sizes, contiguous_strides(self._sizes), strict=True):
            index, rest = split_multiples(rest, stride) if stride != ZERO else (ZERO, rest)
            axes.append((index, size))
        yield Reading(axes, takes_dense=True)
