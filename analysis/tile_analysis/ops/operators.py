"""Operators on tensors, and the ops that are only other names for them.

A *sign* is an operator as it is written, or the name of an op that promotes as one does: `min`, `max` or `where`.
A *weak* operand is a constexpr that adopts the other operand's type, as the 2 of `x * 2` does.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache

from tile_analysis.model import dtypes
from tile_analysis.model.constant_folding import COMPARISONS, ON_TERMS
from tile_analysis.model.dtype_promotion import promote_all
from tile_analysis.model.dtypes import BOOL, FLOATS, FP32, INTEGERS, POINTERS, DTypes
from tile_analysis.model.findings import Code, Rejected
from tile_analysis.model.marks import altered, marks_of
from tile_analysis.model.shapes import Shape
from tile_analysis.model.sources import Base, Mark, Sources, Trait
from tile_analysis.model.values import CONSTEXPRS, UNKNOWN, Const, Tensor, Value
from tile_analysis.model.versions import Feature
from tile_analysis.ops import lane_marks
from tile_analysis.ops.arguments import Call, to_tensor
from tile_analysis.ops.broadcasting import broadcast
from tile_analysis.ops.context import Context
from tile_analysis.ops.table import op
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import Atom, Term

WRAPS_AROUND = "Integers wrap around at their width, often 32 bits; the model has unbounded integers and exact reals."
_ON_TERMS: dict[str, Callable[[Term, Term], Term]] = {**ON_TERMS, "//": algebra.div, "%": algebra.mod}
_INTEGERS_ONLY = frozenset(["//", "&", "|", "^", "<<", ">>"])
_SELECTING = frozenset([*COMPARISONS, "min", "max", "&", "|"])  # These pick or test data, and compute no new numbers.
# Terms are exact integers, which says nothing useful of types that wrap around this early.
_NARROW = frozenset(dtype for dtype in INTEGERS if dtype.bits < 32)
_UNSIGNED = frozenset([dtypes.UINT32, dtypes.UINT64])
_NAMED_SIGNS = {"add": "+", "sub": "-", "mul": "*"}


def binary(context: Context, sign: str, left: Value, right: Value, subject: str = "", weak: bool = True) -> Tensor:
    """Apply an operator lane by lane. `subject` names it in messages. With `weak` off, a constexpr keeps its type."""
    subject = subject or f"`{sign}`"
    if sign in ("**", "@"):
        advice = "use tl.dot" if sign == "@" else "multiply, or use libdevice.pow or tl.exp2"
        raise Rejected(Code.UNSUPPORTED_SYNTAX, f"{subject} is not supported on tensors", help=advice)
    is_comparison = sign in COMPARISONS
    if is_comparison:
        weak = context.has(Feature.WEAK_COMPARISONS)
    one = left if isinstance(left, Tensor) else _as_operand(left, subject)
    other = right if isinstance(right, Tensor) else _as_operand(right, subject)
    types = common_dtypes(context, sign, subject, (left, right), (one, other), weak)
    shape = broadcast(context, subject, one, other)
    term = _follow_lanes(context, sign, types, shape, (one, other))
    result = context.tensor(BOOL if is_comparison else types, shape, term)
    # An expression of constexprs and of arguments that may be constexprs may be one itself.
    has_runtime_operand = (one is left and not one.maybe_static) or (other is right and not other.maybe_static)
    if not has_runtime_operand and (one.maybe_static or other.maybe_static):
        return Tensor(result.dtypes, result.shape, result.term, result.sources, maybe_static=True)
    return result


def _as_operand(value: Value, subject: str) -> Tensor:
    return to_tensor(value, f"an operand of {subject}")


def common_dtypes(
    context: Context,
    sign: str,
    subject: str,
    given: tuple[Value, Value],
    tensors: tuple[Tensor, Tensor],
    weak: bool = True,
) -> DTypes:
    """The types in which two operands may meet. `tensors` are what `to_tensor` makes of the `given` values."""
    (left, right), (one, other) = given, tensors
    is_weak = (weak and isinstance(left, CONSTEXPRS), weak and isinstance(right, CONSTEXPRS))
    types = _computed_in(sign, one.dtypes, other.dtypes, is_weak)
    has_unknown = left is UNKNOWN or right is UNKNOWN
    if has_unknown:  # It may be a constexpr too.
        types |= _computed_in(sign, one.dtypes, other.dtypes, (left is UNKNOWN, right is UNKNOWN))
    if not types:
        message = f"{subject} does not apply to {one.describe()} and {other.describe()}"
        raise Rejected(Code.DTYPE_MISMATCH, message, help=_advice(sign, one.dtypes, other.dtypes))
    if True in is_weak and not has_unknown:
        # `/` turns integers into floats only after they have met, as they do for `%`.
        met = _computed_in("%", one.dtypes, other.dtypes, is_weak) if sign == "/" else types
        _require_literals_fit(context, given, met)
    if sign in ("/", "%") and not context.has(Feature.FP8_DIVISION):
        return _without_fp8_widening(one.dtypes, other.dtypes, is_weak, types)
    return types


@cache
def _computed_in(sign: str, left: DTypes, right: DTypes, weak: tuple[bool, bool]) -> DTypes:
    """Every type that the operator computes in for some pair of the operands' types."""
    types = promote_all(left, right, *weak, sign in ("/", "//", "%"))
    if sign in _INTEGERS_ONLY:
        return types & INTEGERS
    if sign == "/":
        return frozenset(FP32 if dtype.is_int else dtype for dtype in types)
    if sign in ("+", "-") and not right.isdisjoint(INTEGERS):
        types |= _pointers_among(left)
    if sign == "+" and not left.isdisjoint(INTEGERS):
        types |= _pointers_among(right)
    if sign == "where":
        types |= _pointers_among(left & right)
    return types


def _pointers_among(types: DTypes) -> DTypes:
    return frozenset(dtype for dtype in types if dtype.pointee)


def _without_fp8_widening(left: DTypes, right: DTypes, weak: tuple[bool, bool], types: DTypes) -> DTypes:
    """The types of a division in the versions that do not compute fp8 in fp32. `types` are those of the others."""
    if not (left <= dtypes.FP8S or right <= dtypes.FP8S) or any(weak):
        return types
    met = promote_all(left, right)
    if not met:
        message = f"a division does not apply to {dtypes.describe(left)} and {dtypes.describe(right)}"
        raise Rejected(Code.DTYPE_MISMATCH, message, help="convert both to tl.float32")
    return met if left <= dtypes.FP8S and right <= dtypes.FP8S else types


def _advice(sign: str, left: DTypes, right: DTypes) -> str:
    if left <= POINTERS or right <= POINTERS:
        if sign in ("+", "-") and (left <= FLOATS or right <= FLOATS):
            return "an offset must be an integer: divide with `//`, or convert with `.to(tl.int32)`"
        return "a pointer only takes an integer offset; read what it points to with tl.load"
    if left <= INTEGERS and right <= INTEGERS:
        return "convert both to signed or both to unsigned integers"
    return f"`{sign}` needs integers" if sign in _INTEGERS_ONLY else "convert one operand with `.to(...)`"


def _require_literals_fit(context: Context, operands: tuple[Value, Value], types: DTypes) -> None:
    """Reject an integer constexpr that the type which it adopts cannot hold."""
    if not types <= INTEGERS:
        return
    for operand in operands:
        number = operand.value if isinstance(operand, Const) else None
        if isinstance(number, int) and not _may_fit(number, types, context.has(Feature.CHECKED_LITERALS)):
            message = f"the constant {number} is out of range for {dtypes.describe(types)}"
            raise Rejected(Code.DTYPE_MISMATCH, message, help="convert the tensor to a type that holds it")


@lru_cache(maxsize=1024)
def _may_fit(number: int, types: DTypes, is_range_checked: bool) -> bool:
    if is_range_checked:
        return any(dtype.holds(number) for dtype in types)
    return number >= 0 or any(dtype.is_signed for dtype in types)


def _follow_lanes(
    context: Context, sign: str, types: DTypes, shape: Shape | None, operands: tuple[Tensor, Tensor]
) -> Term | None:
    """Return the term of the result, if one is known, and leave its sources in the context."""
    if sign not in _SELECTING:
        context.sources = altered(context.sources)
    if types <= FLOATS:
        return None  # Not even a product with 0 clears an undefined lane, which may hold NaN or infinity.
    one, other = operands
    term = _exact_term(sign, types, one, other)
    if sign == "+" and not one.dtypes.isdisjoint(POINTERS) and not other.dtypes.isdisjoint(POINTERS):
        context.regions.note_sum(one.term, other.term)
    _update_marks(context, sign, types, term, operands)
    if term is None:
        if sign in ("&", "*") and types == BOOL and shape is not None:  # A mask still implies the side that is known.
            return algebra.conjunction(*[mask.term or context.unknown_data(shape) for mask in operands])
    elif sign in ("//", "%") and term.atom and _is_part_of_program_id(term, context.sources):
        context.sources = frozenset([term.atom, *marks_of(context.sources, Trait.NARROW)])
    return term


def _exact_term(sign: str, types: DTypes, one: Tensor, other: Tensor) -> Term | None:
    """The operator on the operands' terms, unless the GPU may give something else than exact integers do."""
    operation = _ON_TERMS.get("&" if sign == "*" and types == BOOL else sign)
    if operation is None or one.term is None or other.term is None:
        return None
    if sign in COMPARISONS:
        if one.term is other.term and not types.isdisjoint(FLOATS):
            return None  # `x != x` is how a kernel asks for NaN.
    elif types <= _NARROW and not (types == BOOL and sign in ("&", "|", "^", "*")):
        return None
    term = operation(one.term, other.term)
    return None if types <= _UNSIGNED and _may_wrap(sign, term, (one, other)) else term


def _may_wrap(sign: str, result: Term, operands: tuple[Tensor, Tensor]) -> bool:
    """Whether unsigned arithmetic may meet a negative operand or result, which becomes a large one."""
    signed = [side.term for side in operands if side.term and any(dtype.is_signed for dtype in side.dtypes)]
    if sign == "-":
        signed.append(result)
    return any(Facts().interval(term)[0] < 0 for term in signed)


def _update_marks(
    context: Context, sign: str, types: DTypes, term: Term | None, operands: tuple[Tensor, Tensor]
) -> None:
    """Mark a result that may outgrow 32 bits, and clear the undefined lanes that an operand absorbs."""
    if sign in ("+", "*", "<<"):
        lane_marks.note_narrow_arithmetic(context, types, term, operands)
    if sign in ("&", "*"):
        lane_marks.note_absorbed(context, operands, 0)
    elif sign == "|":
        lane_marks.note_absorbed(context, operands, 1 if types == BOOL else -1)  # All bits are set.


def _is_part_of_program_id(term: Term, sources: Sources) -> bool:
    """Whether a quotient or a remainder is like `pid // n`, and so is a source in its own right.

    Two programs that differ may still agree on it, and so on all that is computed from it.
    """
    is_scalar = term.mentions(Kind.PROGRAM) and not term.mentions(Kind.LANE | Kind.PASS | Kind.CARRIED)
    return is_scalar and all(isinstance(source, Atom | Mark | Base) for source in sources)


def logical(context: Context, sign: str, left: Value, right: Value) -> Tensor:
    """Apply `and` or `or`, which take masks only."""
    one, other = (_as_mask(sign, to_tensor(operand, f"an operand of `{sign}`")) for operand in (left, right))
    return binary(context, "&" if sign == "and" else "|", one, other, f"`{sign}`")


def _as_mask(sign: str, operand: Tensor) -> Tensor:
    if dtypes.INT1 not in operand.dtypes and not operand.dtypes <= POINTERS:
        message = f"`{sign}` needs boolean operands, got {operand.describe()}"
        raise Rejected(Code.DTYPE_MISMATCH, message, help="compare with zero first: `x != 0`")
    return replace(operand, dtypes=BOOL, term=operand.term and algebra.truth(operand.term))


def unary(context: Context, sign: str, operand: Tensor) -> Tensor:
    """Apply `-`, `~` or `not` lane by lane."""
    if sign == "+":
        raise Rejected(Code.UNSUPPORTED_SYNTAX, "unary `+` is not supported on tensors", help="leave it out")
    if sign == "not":
        operand = _as_mask(sign, operand)
    context.sources = altered(context.sources)
    types = operand.dtypes & (dtypes.SCALARS if sign == "-" else INTEGERS)
    if not types:
        raise Rejected(Code.DTYPE_MISMATCH, f"unary `{sign}` does not apply to {operand.describe()}")
    term = operand.term and _unary_term(sign, types, operand.term)
    return replace(context.tensor(types, operand.shape, term), maybe_static=operand.maybe_static)


def _unary_term(sign: str, types: DTypes, operand: Term) -> Term | None:
    if sign == "-":
        return None if types <= _NARROW | _UNSIGNED else -operand
    is_mask = types == BOOL or (dtypes.INT1 in types and algebra.is_condition(operand))
    return algebra.negation(algebra.truth(operand)) if is_mask else None


def _same_as(sign: str) -> str:
    return (
        f"Lane-wise `x {sign} y`. {WRAPS_AROUND} "
        "`sanitize_overflow=False` exempts it from the overflow check of debug builds."
    )


@op("add", _same_as("+"))
@op("sub", _same_as("-"))
@op("mul", _same_as("*"))
def _named_operator(call: Call) -> Value:
    return binary(call.context, _NAMED_SIGNS[call.name], call["x"], call["y"], call.title).as_runtime()


@op("tensor.logical_and", "True where both this mask and `other` are, after broadcasting.", signature="self, other")
def _logical_and(call: Call) -> Value:
    return logical(call.context, "and", call["self"], call["other"])


@op("tensor.logical_or", "True where this mask, `other` or both are, after broadcasting.", signature="self, other")
def _logical_or(call: Call) -> Value:
    return logical(call.context, "or", call["self"], call["other"])
