"""`x.shape` and `x.stride()` as sequences, whose length need not be known: indexing, slicing and joining them."""

import builtins
from collections.abc import Sequence

from tile_analysis.db.number_names import number_names
from tile_analysis.host.containers import element, items_of
from tile_analysis.host.counted_shapes import edited_count, size_on_axis
from tile_analysis.host.state import Host
from tile_analysis.host.tensors import (
    MOST_AXES,
    extents,
    is_contiguous,
    named_stride,
    numel,
    partial_numel,
    product,
    size_of,
    surely_tensor,
    with_last_size,
)
from tile_analysis.host.values import Extents, HostList, PartialShape
from tile_analysis.model.branch_merging import settle
from tile_analysis.model.values import UNKNOWN, Choice, Const, SliceValue, Symbolic, TupleValue, Value, as_size, of_term
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import ONE, Term


def sequence_items(host: Host, value: Value) -> list[Value] | None:
    """As `items_of`, and a `.shape` counts once its rank is known."""
    value = unlisted(value)
    if isinstance(value, PartialShape) and (items := sequence_items(host, Extents(value.tensor))) is not None:
        return items[value.leading : len(items) - value.trailing]
    return items_of(extents(host, value.tensor, value.are_strides) if isinstance(value, Extents) else value)


def unlisted(value: Value) -> Value:
    """`x.shape` for `list(x.shape)`, to code that only reads it."""
    return value.shape if isinstance(value, HostList) and value.shape else value


def extent(host: Host, whole: Extents, index: Value) -> Value:
    """`x.shape[index]` or `x.stride()[index]`."""
    known, tensor = extents(host, whole.tensor, whole.are_strides), whole.tensor
    if isinstance(known, TupleValue):
        found = element(list(known.items), index)
        return TupleValue(tuple(found)) if isinstance(found, list) else found
    if isinstance(index, SliceValue):
        return _some_extents(host, whole, index.as_slice())
    if not whole.are_strides:
        size = size_on_axis(host, tensor, index)
        return UNKNOWN if size is None else of_term(size)
    if not isinstance(index, Const) or not isinstance(index.value, int):
        return UNKNOWN
    host.axes_named.setdefault(tensor.shaped_like, set()).add(index.value)
    if index.value == -1 and is_contiguous(host, tensor):
        return Const(1)
    return of_term(named_stride(tensor, index.value))


def _some_extents(host: Host, whole: Extents, part: slice | None) -> Value:
    """A slice of the sizes or strides of a tensor of unknown rank, which is taken to have the axes that it names."""
    if part is None or part.step not in (None, 1):
        return UNKNOWN
    start, stop = part.start or 0, part.stop or 0
    if max(abs(start), abs(stop)) > MOST_AXES:
        return UNKNOWN
    starts_from_front, stops_from_front = start >= 0, part.stop is not None and stop >= 0
    if starts_from_front == stops_from_front:  # Then its length does not depend on the rank.
        return TupleValue(tuple(extent(host, whole, Const(axis)) for axis in range(start, stop)))
    if start == stop == 0:
        return whole
    return PartialShape(whole.tensor, start, -stop) if starts_from_front and not whole.are_strides else UNKNOWN


def partial_extent(host: Host, shape: PartialShape, index: Value) -> Value:
    """`x.shape[1:][index]`"""
    if (items := sequence_items(host, shape)) is not None:
        found = element(items, index)
        return TupleValue(tuple(found)) if isinstance(found, list) else found
    if not isinstance(index, Const) or not isinstance(index.value, int):
        return UNKNOWN
    axis = index.value + shape.leading if index.value >= 0 else index.value - shape.trailing
    return of_term(size_of(host, shape.tensor, axis))


def joined_shape(host: Host, front: Value, rest: Sequence[Value]) -> Value | None:
    """`(*front, *rest)`, where `front` is a shape of unknown length, or a part of one."""
    front = unlisted(front)
    if isinstance(front, Extents | PartialShape) and not rest:
        return front
    if isinstance(front, PartialShape) and (front.leading, front.trailing, len(rest)) == (0, 1, 1):
        size = as_size(rest[0])
        return Extents(with_last_size(host, front.tensor, size.term)) if size else None
    return None


def size_terms(host: Host, values: Sequence[Value]) -> list[Term] | None:
    """The sizes that are given one by one, or as one sequence. None if we cannot tell how many there are."""
    values = [settle(value, host.facts) or UNKNOWN for value in values]
    match values:
        case [Const() | Symbolic(type=builtins.int)]:
            pass
        case [Symbolic() as single]:
            # Arithmetic shows that it is a number. A plain unknown value may be a whole shape.
            return [single.term] if _is_computed(single.term) or is_number(host, single) else None
        case [sequence]:
            items = sequence_items(host, sequence)
            if items is None:
                return None
            values = items
    sizes = [as_size(settle(value, host.facts) or UNKNOWN) for value in values]
    return [size.term if size else host.opaque().term for size in sizes]


def _is_computed(term: Term) -> bool:
    """Whether it is the result of arithmetic, on every arm if it is a selection."""
    atom = term.atom
    if atom is not None and atom.op is Op.SELECT:
        return all(map(_is_computed, atom.args[1:]))
    return atom is None or bool(atom.args) or atom.op is Kind.SIZE


def count_of_shape(host: Host, shape: Value) -> Term | None:
    """The product of a sequence of sizes that cannot be listed: `[1] * x.ndim`, a counted shape, or an unknown one."""
    if isinstance(shape, Choice):
        one, other = (_count_of_any_shape(host, arm) for arm in (shape.when_true, shape.when_false))
        return one and other and algebra.select(shape.condition, one, other)
    if isinstance(shape, PartialShape):
        return partial_numel(host, shape)
    if isinstance(shape, HostList):
        return ONE if shape.has_only_ones else edited_count(host, shape)
    if isinstance(shape, Symbolic) and shape.term in host.shapes.products:
        return host.shapes.products[shape.term]
    if isinstance(shape, Symbolic) and not surely_tensor(host, shape):
        return host.reading(shape, ".numel()")
    return None


def _count_of_any_shape(host: Host, shape: Value) -> Term | None:
    """For one arm of a choice. Nothing may be learnt from it, so a part of a shape is not counted."""
    if isinstance(shape, Extents) and not shape.are_strides:
        return numel(host, shape.tensor)
    if isinstance(shape, TupleValue) and (sizes := size_terms(host, [shape])) is not None:
        return product(sizes)
    return None if isinstance(shape, PartialShape) else count_of_shape(host, shape)


def is_number(host: Host, value: Symbolic) -> bool:
    """Whether the current function, or the root for one of its inputs, uses an unknown value as no shape can be."""
    atom, function = value.term.atom, host.frames[-1].definition or host.root
    if host.root and atom and atom.op is Kind.INPUT and atom.name.shown in number_names(host.root.node):
        return True
    return function is not None and any(host.scope.names.get(name) == value for name in number_names(function.node))
