"""One value out of the two that the arms of a branch give.

To *merge* is to make one value that describes both, as `fp16 or fp32` does. To *choose* is to keep both in a `Choice`.
To *narrow* a choice is to drop the arms that are ruled out, and to *settle* it is to narrow it and merge the rest.
"""

from collections.abc import Callable
from dataclasses import replace

from tile_analysis import limits
from tile_analysis.model import dtypes
from tile_analysis.model.marks import selected
from tile_analysis.model.shapes import Shape, Size
from tile_analysis.model.values import (
    UNKNOWN,
    BlockPointer,
    Choice,
    Const,
    Tensor,
    TupleValue,
    TypeValue,
    Unbound,
    Value,
    Window,
    as_size,
    of_size,
    python_type,
)
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.terms import Term

_MOST_CHOICES = 12


def choose(condition: Term, when_true: Value, when_false: Value) -> Value:
    """The value after a branch on a constexpr.

    Both are kept where merging them would lose something that a later test of `condition` could recover.
    """
    if when_true is when_false or when_true == when_false:
        return when_true
    if _are_alike(when_true, when_false):
        return merge(condition, when_true, when_false)
    if _choice_count(when_true) + _choice_count(when_false) >= _MOST_CHOICES:
        return UNKNOWN
    return Choice(condition, when_true, when_false)


def _choice_count(value: Value) -> int:
    return 1 + _choice_count(value.when_true) + _choice_count(value.when_false) if isinstance(value, Choice) else 0


def _are_alike(one: Value, other: Value) -> bool:
    """Whether they have one type, so that merging them loses nothing."""
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        return one.dtypes == other.dtypes and one.shape == other.shape and not (one.maybe_static or other.maybe_static)
    return integer_type(one) is not None and integer_type(one) is integer_type(other)


def integer_type(value: Value) -> type | None:
    """bool or int, for a constexpr known to be one."""
    kind = python_type(value)
    return kind if kind is bool or kind is int else None


def narrow(value: Value, facts: Facts) -> Value:
    """Drop the alternatives that the facts rule out."""
    while isinstance(value, Choice) and (verdict := facts.decide(value.condition)) is not None:
        value = value.when_true if verdict else value.when_false
    return value


def settle(
    value: Value, facts: Facts, leaf: Callable[[Value, Facts], Value | None] = lambda value, _: value
) -> Value | None:
    """Narrow a choice, then merge what is left. `leaf` may replace an alternative, or drop it by returning None."""
    value = narrow(value, facts)
    if not isinstance(value, Choice):
        return leaf(value, facts)
    one = settle(value.when_true, facts.assume(value.condition), leaf)
    other = settle(value.when_false, facts.assume(algebra.negation(value.condition)), leaf)
    if one is None or other is None:
        return one or other
    return merge(value.condition, one, other)


def merge(condition: Term, one: Value, other: Value) -> Value:
    """One value that is `one` where the condition holds and `other` elsewhere; unknown if none can say that."""
    if one is other or one == other:
        return one
    match one, other:
        case Tensor(), Tensor():
            return _merge_tensors(condition, one, other)
        case Tensor(shape=()), Const(value=int() | float()):
            return _merge_tensors(condition, one, _maybe_static(other))
        case Const(value=int() | float()), Tensor(shape=()):
            return _merge_tensors(condition, _maybe_static(one), other)
        case TupleValue(), TupleValue() if len(one.items) == len(other.items):
            items = tuple(merge(condition, *pair) for pair in zip(one.items, other.items, strict=True))
            return TupleValue(items, one.fields)
        case TypeValue(), TypeValue() if one.shape == other.shape:
            return TypeValue(one.dtypes | other.dtypes, one.shape)
        case Window(), Window() if type(one) is type(other):
            return _merge_windows(condition, one, other)
    return _merge_integers(condition, one, other)


def _merge_integers(condition: Term, one: Value, other: Value) -> Value:
    left, right = as_size(one), as_size(other)
    if left is None or right is None:
        return UNKNOWN
    size = left.combine(right, lambda a, b: algebra.select(condition, a, b))
    kind = integer_type(one) if integer_type(one) is integer_type(other) else None
    return of_size(size, kind) if size.term.weight + size.spelling.weight < limits.TERM_WEIGHT else UNKNOWN


def _maybe_static(number: Const) -> Tensor:
    """A constexpr number as a scalar that remembers that it may be a constexpr."""
    assert isinstance(number.value, int | float)
    size, dtype = as_size(number), dtypes.of_literal(number.value)
    return Tensor(dtypes.only(dtype) if dtype else dtypes.INTEGERS, (), size.term if size else None, maybe_static=True)


def _same_shape(one: Shape | None, other: Shape | None) -> bool:
    return one is not None and other is not None and [size.term for size in one] == [size.term for size in other]


def _merge_shapes(condition: Term, one: Shape | None, other: Shape | None) -> Shape | None:
    """A shape whose sizes are selected by the condition, or None if the ranks differ."""
    if one is None or other is None or len(one) != len(other):
        return None
    if one == other:
        return one

    def size(left: Size, right: Size) -> Size:
        return left if left.term == right.term else left.combine(right, lambda a, b: algebra.select(condition, a, b))

    return tuple(map(size, one, other))


def _merge_tensors(condition: Term, one: Tensor, other: Tensor) -> Tensor:
    """A tensor of either's dtypes. It has a term only if both have, and they are of one rank."""
    term, shape = None, _merge_shapes(condition, one.shape, other.shape)
    if one.term and other.term and shape is not None and (_same_shape(one.shape, other.shape) or not condition.varies):
        term = algebra.select(condition, one.term, other.term)
        if term.weight > limits.TERM_WEIGHT:
            term = None
    maybe_static = one.maybe_static or other.maybe_static
    sources = selected(condition, one.sources, other.sources)
    return Tensor(one.dtypes | other.dtypes, shape, term, sources, maybe_static)


def _merge_windows(condition: Term, one: Window, other: Window) -> Window:
    """Merge two block pointers, or two descriptors, field by field."""

    def terms(left: tuple[Term, ...] | None, right: tuple[Term, ...] | None) -> tuple[Term, ...] | None:
        if left is None or right is None or len(left) != len(right):
            return None
        return tuple(algebra.select(condition, *pair) for pair in zip(left, right, strict=True))

    merged = replace(
        one,
        base=_merge_tensors(condition, one.base, other.base),
        extents=terms(one.extents, other.extents),
        strides=terms(one.strides, other.strides),
        block=_merge_shapes(condition, one.block, other.block),
        sources=one.sources | other.sources,
    )
    if isinstance(merged, BlockPointer) and isinstance(one, BlockPointer) and isinstance(other, BlockPointer):
        # A choice between unequal offsets turns the underflow rule off.
        if one.static_offsets != other.static_offsets:
            merged = replace(merged, static_offsets=(), underflows=())
        return replace(merged, offsets=terms(one.offsets, other.offsets))
    return merged


def alternatives(value: Value) -> list[Value]:
    """The values that a `Choice` may have, at any depth. Any other value has just itself."""
    if isinstance(value, Choice):
        return alternatives(value.when_true) + alternatives(value.when_false)
    return [] if isinstance(value, Unbound) else [value]


def differs_in_rank(choice: Choice) -> bool:
    """Whether it is between two tensors of different ranks, whose lanes no merged term can describe."""
    shapes = [arm.shape for arm in (choice.when_true, choice.when_false) if isinstance(arm, Tensor)]
    ranks = {len(shape) for shape in shapes if shape is not None}
    return len(ranks) == 2
