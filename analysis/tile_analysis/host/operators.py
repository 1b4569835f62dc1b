"""Operators in host code. Whatever would raise gives an unknown value: host errors are other tools' business."""

from collections.abc import Callable
from dataclasses import replace

from tile_analysis import limits
from tile_analysis.db.objects import Wrapped
from tile_analysis.host import tensors
from tile_analysis.host.aliases import may_write
from tile_analysis.host.containers import are_equal, contains, items_of, some_of, update
from tile_analysis.host.counted_shapes import spread_shape
from tile_analysis.host.libraries.torch import matmul, pointwise
from tile_analysis.host.lowest_bits import capped_lowest_bit, note_lowest_bit
from tile_analysis.host.shapes import joined_shape, sequence_items
from tile_analysis.host.state import Branch, Host
from tile_analysis.host.unseen_code import note_restricted
from tile_analysis.host.values import (
    DeclaredTensor,
    EnumMember,
    Extents,
    HostClass,
    HostDict,
    HostList,
    HostTensor,
    Instance,
    Kernel,
    MaybeTensor,
    PartialShape,
    Untraced,
)
from tile_analysis.model.branch_merging import choose, integer_type, narrow
from tile_analysis.model.constant_folding import COMPARISONS, equality, fold_binary, noneness
from tile_analysis.model.findings import Rejected
from tile_analysis.model.shapes import Size
from tile_analysis.model.values import (
    NONE,
    UNKNOWN,
    Choice,
    Const,
    Symbolic,
    TupleValue,
    Unbound,
    Value,
    as_size,
    of_term,
    static_truth,
)
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import FALSE, TRUE, Term, constant

_CONTAINERS = (HostList, HostDict, Extents, PartialShape)


def over_choices(host: Host, value: Value, operation: Callable[[Value], Value]) -> Value:
    """Apply an operation to each alternative, under the condition that selects it."""
    if not isinstance(value, Choice) or not isinstance(value := narrow(value, host.facts), Choice):
        return operation(value)
    results = []
    for condition, arm in ((value.condition, value.when_true), (algebra.negation(value.condition), value.when_false)):
        if not isinstance(arm, Unbound):
            with host.assuming(Branch(condition, is_choice=True)):
                results.append(over_choices(host, arm, operation))
    if len(results) == 2 and not _are_one_shape(host, *results):
        return choose(value.condition, *results)
    return next(iter(results), UNKNOWN)


def _are_one_shape(host: Host, one: Value, other: Value) -> bool:
    """Whether both are the `.shape` of tensors that surely have the same, as a tensor and its contiguous copy do."""
    if not isinstance(one, Extents) or not isinstance(other, Extents) or one.are_strides or other.are_strides:
        return False
    return tensors.have_same_shape(host, one.tensor, other.tensor)


def truth(host: Host, value: Value) -> Term:
    """The condition under which Python finds a value true. It is a new unknown one where no term can say."""
    return host.abridged_test(_truth(host, value))


def _truth(host: Host, value: Value) -> Term:
    if isinstance(value, Choice):
        return algebra.select(value.condition, truth(host, value.when_true), truth(host, value.when_false))
    if isinstance(value, Wrapped):
        return truth(host, value.value)
    if (items := items_of(value)) is not None:
        return constant(bool(items))
    if isinstance(value, Instance) and _is_always_true(value.host_class):
        return TRUE
    return TRUE if isinstance(value, Kernel | EnumMember) else static_truth(value) or host.unknown_condition()


def _is_always_true(host_class: HostClass) -> bool:
    return host_class.is_fully_seen and not host_class.find("__bool__") and not host_class.find("__len__")


def binary(host: Host, sign: str, left: Value, right: Value) -> Value:
    """`left <sign> right`, where the sign may be a comparison, "min" or "max" too."""
    result = _binary(host, sign, left, right)
    atom = result.term.atom if isinstance(result, Symbolic) else None
    if result is UNKNOWN or (atom is not None and atom.op is Kind.OPAQUE):
        # The result may become a block size, which suits these operands in a way that we have lost.
        operands = [operand for operand in (left, right) if not _is_tensor(host, operand)]
        note_restricted(host, [operand for operand in operands if not isinstance(operand, PartialShape)])
    return result


def _binary(host: Host, sign: str, left: Value, right: Value) -> Value:
    if isinstance(left, Choice):
        return over_choices(host, left, lambda arm: binary(host, sign, arm, right))
    if isinstance(right, Choice):
        return over_choices(host, right, lambda arm: binary(host, sign, left, arm))
    if isinstance(left, Wrapped) or isinstance(right, Wrapped):
        return _on_constexprs(host, sign, left, right)
    if sign in ("is", "is not", "in", "not in"):
        return _identity_or_membership(host, sign, left, right)
    if sign == "|" and isinstance(left, DeclaredTensor) and right == NONE:
        return left
    if sign in ("==", "!=") and _compares_by_identity(left, right):
        return _identity_or_membership(host, "is" if sign == "==" else "is not", left, right)
    if sign in ("<", "<=", ">", ">=") and (order := _tuple_order(host, sign, left, right)):
        return order
    if sign == "@" or _is_tensor(host, left) or _is_tensor(host, right):
        return _on_tensors(host, sign, left, right)
    if isinstance(left, _CONTAINERS) or isinstance(right, _CONTAINERS):
        return _on_containers(host, sign, left, right)
    if sign == "min" and (divisor := capped_lowest_bit(host, left, right)):
        return divisor
    result = _on_numbers(host, sign, left, right)
    if sign == "&":
        note_lowest_bit(host, result)
    return result


def _compares_by_identity(left: Value, right: Value) -> bool:
    if isinstance(left, Instance):
        return right == NONE and _is_always_true(left.host_class)
    return isinstance(left, EnumMember) and isinstance(right, EnumMember)


def _on_constexprs(host: Host, sign: str, left: Value, right: Value) -> Value:
    """With an operand in `tl.constexpr(...)`, whose operators wrap their results too."""
    result = binary(host, sign, *[side.value if isinstance(side, Wrapped) else side for side in (left, right)])
    is_wrapped = any(isinstance(side, Wrapped) and not side.only_annotated for side in (left, right))
    return Wrapped(result) if is_wrapped and sign not in ("is", "is not") else result


def _identity_or_membership(host: Host, sign: str, left: Value, right: Value) -> Value:
    test = contains(host, right, left) if sign in ("in", "not in") else _identity(left, right)
    if test is None:
        return host.opaque(bool)
    return of_term(algebra.negation(test) if sign in ("is not", "not in") else test, bool)


def _on_tensors(host: Host, sign: str, left: Value, right: Value) -> Value:
    if sign == "@":
        one, other = tensors.as_tensor(left), tensors.as_tensor(right)
        return matmul.matmul(host, one, other) if one and other else UNKNOWN
    if sign in ("min", "max") or NONE in (left, right):
        return UNKNOWN  # Python's give one of their arguments, which may be the number.
    return pointwise.operate(host, sign, (left, right))


def _on_numbers(host: Host, sign: str, left: Value, right: Value) -> Value:
    """For operands that are numbers, strings or tuples, or whose type is not known."""
    if isinstance(left, Untraced) or isinstance(right, Untraced):
        return UNKNOWN  # It may as well be a tuple.
    try:
        one, other = _short_enough(host, left, right)
        result = fold_binary(sign, one, other, host.opaque)
    except (Rejected, limits.LimitExceeded):
        return UNKNOWN
    # An operand of unknown type may be a tensor, and then so is the result.
    untyped = [side for side in (left, right) if isinstance(side, Symbolic) and side.type is None]
    if not untyped or (isinstance(result, Symbolic) and result.term.mentions(Kind.TEXT)):
        return result
    if sign in COMPARISONS and isinstance(result, Const) and left != right:
        return result  # Except for `x != x`, which finds the NaNs of a tensor.
    return _number_or_tensor(host, sign, result, untyped)


def _short_enough(host: Host, *operands: Value) -> list[Value]:
    """The operands, condensed as a launch would do it if their result might else be too long to keep at all."""
    weight = sum(operand.term.weight for operand in operands if isinstance(operand, Symbolic))
    shortened = list(operands)
    for at, operand in enumerate(operands if weight > limits.TERM_WEIGHT // 8 else ()):
        if isinstance(operand, Symbolic) and operand.type is not bool and operand.term.mentions(Op.SELECT):
            term = host.condensed(host.facts.simplify(operand.term))
            shortened[at] = replace(operand, term=term, spelling=term) if term.value is None else of_term(term)
    return shortened


def _number_or_tensor(host: Host, sign: str, result: Value, untyped: list[Symbolic]) -> Value:
    """The result of arithmetic on values of unknown type. As a number `x * 0` is 0, and as a tensor it is new."""
    if isinstance(result, Symbolic):
        size = Size(result.term, result.spelling)
    elif (known := as_size(result)) is not None:
        size = known
    else:
        return result
    arrays = [tensor for operand in untyped if (tensor := tensors.as_tensor(operand))]
    if not arrays:
        return replace(result, type=None) if isinstance(result, Symbolic) else result
    if sign in ("min", "max"):  # Python's give one of their arguments.
        made = host.unseen(host.storages_in(untyped)).tensor
    elif all(array.shaped_like == arrays[0].shaped_like for array in arrays):
        made = tensors.like(host, arrays[0], host.opaque().term)
    else:
        made = tensors.fresh_tensor(host, host.opaque().term, None, contiguous=False)
    return MaybeTensor(size.term, size.spelling, tensor=made)


def in_place(host: Host, sign: str, left: Value, right: Value) -> Value:
    """`left += right` and the like, after which a tensor is still the same one."""
    if isinstance(left, Choice):
        return over_choices(host, left, lambda arm: in_place(host, sign, arm, right))
    may_write(host, [left])
    if _is_tensor(host, left):
        return left
    result, tensor = binary(host, sign, left, right), tensors.as_tensor(left)
    if tensor is None:
        return result
    if isinstance(result, Symbolic):
        return MaybeTensor(result.term, result.spelling, tensor=tensor)
    return host.unseen(host.storages_in([left]))


def _tuple_order(host: Host, sign: str, left: Value, right: Value) -> Value | None:
    """Compare two tuples of integers, as in `capability >= (8, 0)`. None for other operands."""
    if not isinstance(left, TupleValue) or not isinstance(right, TupleValue):
        return None
    if not all(integer_type(item) for item in (*left.items, *right.items)):
        return None
    result = COMPARISONS[sign](constant(len(left.items)), constant(len(right.items)))
    for pair in reversed(list(zip(left.items, right.items, strict=False))):
        strictly, same = (truth(host, binary(host, comparison, *pair)) for comparison in (sign[0], "=="))
        result = algebra.disjunction(strictly, algebra.conjunction(same, result))
    return of_term(result, bool)


def _identity(left: Value, right: Value) -> Term | None:
    """The condition under which `left is right`, where a term can say."""
    if NONE in (left, right):
        other = left if right == NONE else right
        return FALSE if isinstance(other, Instance) else noneness(other)
    for one, other in ((left, right), (right, left)):
        is_flag = isinstance(one, Const) and isinstance(one.value, bool)
        if is_flag and isinstance(other, TupleValue | HostList | HostDict | HostTensor | Instance):
            return FALSE
    return are_equal(left, right) if not isinstance(left, TupleValue) else None


def _is_tensor(host: Host, value: Value) -> bool:
    return isinstance(value, HostTensor) or (isinstance(value, Symbolic) and value.term.atom in host.used_as_tensor)


def _on_containers(host: Host, sign: str, left: Value, right: Value) -> Value:
    if sign in ("==", "!=") and (same := _same_extents(host, left, right)):
        return of_term(same if sign == "==" else algebra.negation(same), bool)
    if sign == "+" and isinstance(left, Extents | PartialShape):
        return _extended_shape(host, left, right)
    if sign == "|" and isinstance(left, HostDict):
        merged = host.new_dict(dict(left.entries), left.is_open)
        update(host, merged, right)
        return merged
    if sign in ("+", "*") and isinstance(left, HostList):
        return _on_list(host, sign, left, right)
    return UNKNOWN


def _extended_shape(host: Host, shape: Extents | PartialShape, more: Value) -> Value:
    """`x.shape[:-1] + (n,)`"""
    front, rest = sequence_items(host, shape), items_of(more)
    if rest is None:
        return UNKNOWN
    if front is None:
        return joined_shape(host, shape, rest) or spread_shape(host, (), shape, rest) or UNKNOWN
    return TupleValue((*front, *rest))


def _on_list(host: Host, sign: str, left: HostList, right: Value) -> Value:
    """Join or repeat a list, by the rules for tuples."""
    one, other = items_of(left), items_of(right)
    if sign == "+" and (one is None or other is None):
        return some_of(host, left, right)
    if one is None:
        return host.new_list(None)
    joined = binary(host, sign, TupleValue(tuple(one)), right if other is None else TupleValue(tuple(other)))
    made = host.new_list(items_of(joined))
    made.has_only_ones = sign == "*" and one == [Const(1)]
    return made


def _same_extents(host: Host, left: Value, right: Value) -> Term | None:
    """`x.shape == (M, N)`, `x.shape[1:] == y.shape[1:]` and `list(x.shape) == [M, N]`. A rank may not be known yet."""
    if isinstance(left, HostList) and isinstance(right, HostList) and left.items and right.items:
        return equality(TupleValue(tuple(left.items)), TupleValue(tuple(right.items)))
    ours, theirs = _as_partial_shape(left), _as_partial_shape(right)
    if ours and theirs:
        return _same_open_shapes(host, ours, theirs)
    shape, other = (ours, right) if ours else (theirs, left)
    if shape is None or not isinstance(other, TupleValue):
        return None
    rank = constant(shape.leading + len(other.items) + shape.trailing)
    same_rank = algebra.equal(tensors.rank_term(host, shape.tensor), rank)
    with host.assuming(Branch(same_rank)):
        sizes = sequence_items(host, shape)
    same_sizes = None if sizes is None else equality(TupleValue(tuple(sizes)), other)
    return same_sizes and algebra.conjunction(same_rank, same_sizes)


def _same_open_shapes(host: Host, ours: PartialShape, theirs: PartialShape) -> Term | None:
    """For two shapes of unknown rank, all that we can say is that equal ones have as many elements."""
    if ours.leading or ours.trailing or theirs.leading or theirs.trailing:
        return None  # Equal quotients of products would cost the solver more witnesses than they rule out.
    counts = algebra.equal(tensors.numel(host, ours.tensor), tensors.numel(host, theirs.tensor))
    return algebra.conjunction(counts, host.unknown_condition())


def _as_partial_shape(value: Value) -> PartialShape | None:
    if isinstance(value, Extents) and not value.are_strides:
        return PartialShape(value.tensor, 0, 0)
    return value if isinstance(value, PartialShape) else None
