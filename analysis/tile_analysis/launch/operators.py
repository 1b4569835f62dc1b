"""Operators in host code. Whatever would raise gives an unknown value: host errors are other tools' business."""

from collections.abc import Callable
from dataclasses import replace

from tile_analysis.index.objects import Wrapped
from tile_analysis.launch import copies, pointwise, tensors
from tile_analysis.launch.containers import contains, items_of, some_of, update
from tile_analysis.launch.escapes import doubt
from tile_analysis.launch.host import Branch, Host
from tile_analysis.launch.values import Extents, HostDict, HostList, HostTensor, Kernel
from tile_analysis.model import algebra, limits
from tile_analysis.model.findings import Rejected
from tile_analysis.model.folding import COMPARISONS, equality, fold_binary, noneness
from tile_analysis.model.merging import choose, integer_type, narrow
from tile_analysis.model.terms import TRUE, Kind, Term, constant
from tile_analysis.model.values import (
    NONE,
    UNKNOWN,
    Choice,
    Symbolic,
    TupleValue,
    Unbound,
    Value,
    of_term,
    static_truth,
)


def over_choices(host: Host, value: Value, operation: Callable[[Value], Value]) -> Value:
    """Apply an operation to each alternative, under the condition that selects it."""
    value = narrow(value, host.facts)
    if not isinstance(value, Choice):
        return operation(value)
    results = []
    for condition, arm in ((value.condition, value.when_true), (algebra.negation(value.condition), value.when_false)):
        if not isinstance(arm, Unbound):
            with host.assuming(Branch(condition, is_choice=True)):
                results.append(over_choices(host, arm, operation))
    return choose(value.condition, *results) if len(results) == 2 else next(iter(results), UNKNOWN)


def truth(host: Host, value: Value) -> Term:
    return host.abridged(_truth(host, value))


def _truth(host: Host, value: Value) -> Term:
    if isinstance(value, Choice):
        return algebra.select(value.condition, truth(host, value.when_true), truth(host, value.when_false))
    if isinstance(value, Wrapped):
        return truth(host, value.value)
    if (items := items_of(value)) is not None:
        return constant(bool(items))
    return TRUE if isinstance(value, Kernel) else static_truth(value) or algebra.truth(host.opaque().term)


def binary(host: Host, sign: str, left: Value, right: Value) -> Value:
    result = _binary(host, sign, left, right)
    if result is UNKNOWN or (
        isinstance(result, Symbolic) and (result.term.atom is not None and result.term.atom.op == Kind.OPAQUE)
    ):
        doubt(host, [each for each in (left, right) if not _is_tensor(host, each)])
    return result


def _binary(host: Host, sign: str, left: Value, right: Value) -> Value:
    if isinstance(left, Choice):
        return over_choices(host, left, lambda each: binary(host, sign, each, right))
    if isinstance(right, Choice):
        return over_choices(host, right, lambda each: binary(host, sign, left, each))
    if isinstance(left, Wrapped) or isinstance(right, Wrapped):
        result = binary(host, sign, *[each.value if isinstance(each, Wrapped) else each for each in (left, right)])
        are_real = [not each.only_annotated for each in (left, right) if isinstance(each, Wrapped)]
        return Wrapped(result) if any(are_real) and sign not in ("is", "is not") else result
    if sign in ("is", "is not", "in", "not in"):
        test = contains(host, right, left) if sign.endswith("in") else _identity(left, right)
        return host.opaque(bool) if test is None else of_term(algebra.negation(test) if "not" in sign else test, bool)
    if sign in ("<", "<=", ">", ">=") and (order := _tuple_order(host, sign, left, right)):
        return order
    if any(_is_tensor(host, each) for each in (left, right)):
        if sign in ("min", "max"):
            return UNKNOWN  # Python's give one of their arguments, which may be the number.
        return copies.product(host, left, right) if sign == "@" else pointwise.operate(host, sign, (left, right))
    if any(isinstance(each, HostList | HostDict | Extents) for each in (left, right)):
        return _on_containers(host, sign, left, right)
    try:
        result = fold_binary(sign, left, right, host.opaque)
    except (Rejected, limits.LimitExceeded):
        return UNKNOWN
    # An operand of unknown type may be a tensor, and then so is the result.
    may_be_tensor = any(isinstance(each, Symbolic) and each.type is None for each in (left, right))
    is_about_text = isinstance(result, Symbolic) and result.term.mentions(Kind.TEXT)
    return (
        replace(result, type=None) if isinstance(result, Symbolic) and may_be_tensor and not is_about_text else result
    )


def _tuple_order(host: Host, sign: str, left: Value, right: Value) -> Value | None:
    """`capability >= (8, 0)`"""
    if not isinstance(left, TupleValue) or not isinstance(right, TupleValue):
        return None
    if not all(integer_type(each) for each in (*left.items, *right.items)):
        return None
    result = COMPARISONS[sign](constant(len(left.items)), constant(len(right.items)))
    for pair in reversed(list(zip(left.items, right.items, strict=False))):
        strictly, same = (truth(host, binary(host, each, *pair)) for each in (sign[0], "=="))
        result = algebra.disjunction(strictly, algebra.conjunction(same, result))
    return of_term(result, bool)


def _identity(left: Value, right: Value) -> Term | None:
    if NONE in (left, right):
        return noneness(left if right == NONE else right)
    return equality(left, right) if not isinstance(left, TupleValue) else None


def _is_tensor(host: Host, value: Value) -> bool:
    return isinstance(value, HostTensor) or (isinstance(value, Symbolic) and value.term.atom in host.used_as_tensor)


def _on_containers(host: Host, sign: str, left: Value, right: Value) -> Value:
    if sign in ("==", "!=") and (same := _same_extents(host, left, right)):
        return of_term(same if sign == "==" else algebra.negation(same), bool)
    if sign == "|" and isinstance(left, HostDict):
        merged = host.new_dict(dict(left.entries), left.is_open)
        update(host, merged, right)
        return merged
    if isinstance(left, HostList) and sign in ("+", "*"):
        one, other = items_of(left), items_of(right)
        if sign == "+" and (one is None or other is None):
            return some_of(host, left, right)
        joined = (
            binary(host, sign, TupleValue(tuple(one)), right if other is None else TupleValue(tuple(other)))
            if one is not None
            else None
        )
        return host.new_list(items_of(joined))
    return UNKNOWN


def _same_extents(host: Host, left: Value, right: Value) -> Term | None:
    """`x.shape == (M, N)` and `x.shape == y.shape`, where some rank is not known yet."""
    if not isinstance(left, Extents):
        left, right = right, left
    if not isinstance(left, Extents) or left.are_strides:
        return None
    rank = tensors.rank_term(host, left.tensor)
    if isinstance(right, Extents):
        counts = algebra.equal(tensors.numel(host, left.tensor), tensors.numel(host, right.tensor))
        return algebra.conjunction(counts, algebra.truth(host.opaque().term))
    if not isinstance(right, TupleValue):
        return None
    same_rank = algebra.equal(rank, constant(len(right.items)))
    with host.assuming(Branch(same_rank)):
        same_sizes = equality(tensors.extents(host, left.tensor, False), right)
    return same_sizes and algebra.conjunction(same_rank, same_sizes)
