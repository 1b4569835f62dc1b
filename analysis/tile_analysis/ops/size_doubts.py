"""Sizes that an op needs to be equal, where only a launch could tell whether they are.

A *doubt* is a warning that stands unless a condition on constexprs is ensured. It waits for the end of the trace,
since a `static_assert` further down may yet ensure it. Meanwhile the condition is *presumed*, so that the ops which
follow do not raise it again.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from tile_analysis.model import hardware_queries
from tile_analysis.model.findings import Finding, Note, Rejected, Severity
from tile_analysis.model.shapes import Size
from tile_analysis.ops.constexpr_conditions import is_ensured
from tile_analysis.ops.reporting import finding_here
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.cases import Cases, cases_of
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.names import Origin
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import ONE, TRUE, Atom, Term, constant

if TYPE_CHECKING:
    from tile_analysis.ops.context import Context

Fault = Callable[[], Rejected]  # Builds the message only if it is needed.
_USUAL_SIZE = 64
_USUAL_SIZE_TO_CUT_TWICE = 256  # As `K // 32 // 8` does.


class Doubt(NamedTuple):
    """A finding that stands unless `condition` holds for every launch under which `guard` does."""

    condition: Term
    guard: Term
    finding: Finding


class Assertion(NamedTuple):
    """What the kernel says of its constexprs, as with an undecided `static_assert`, wherever `guard` holds."""

    guard: Term
    condition: Term


class UnfollowedAssertion(NamedTuple):
    """A `static_assert` that we cannot evaluate. It may ensure anything of the constexprs that it reads."""

    guard: Term
    constexprs: frozenset[str]


class Doubts:
    """The doubts of one trace, and all that may lift them."""

    def __init__(self) -> None:
        self.raised: list[Doubt] = []
        self.assertions: list[Assertion] = []
        self.unfollowed_assertions: list[UnfollowedAssertion] = []
        self.presumed: set[Term] = set()
        self.compared: dict[tuple[Term, Term, Term], None] = {}  # `Trace` describes these.
        self.powers_of_two: set[Term] = set()  # The unknown sizes that tiles have had so far.

    def standing(self) -> list[Finding]:
        """The findings of the doubts that nothing in the kernel lifts."""
        return [doubt.finding for doubt in self.raised if not self._is_lifted(doubt)]

    def _is_lifted(self, doubt: Doubt) -> bool:
        """Whether assertions ensure it. One counts if it is compiled whenever the doubtful code is."""
        facts = Facts().assume(doubt.guard)
        for guard, condition in self.assertions:
            if facts.decide(guard):
                facts = facts.assume(condition)
        if facts.decide(doubt.condition):
            return True
        constexprs = _names_in(doubt.condition)
        if any(constexprs <= read and facts.decide(guard) for guard, read in self.unfollowed_assertions):
            return True
        premises = [doubt.guard]
        premises += [algebra.disjunction(algebra.negation(guard), condition) for guard, condition in self.assertions]
        return is_ensured(doubt.condition, premises, self.powers_of_two)


def _names_in(condition: Term) -> set[str]:
    return {leaf.name.shown for leaf in condition.leaves}


def _is_set_by_launch(atom: Atom) -> bool:
    """Whether it is a constexpr parameter whose value we do not see."""
    return atom.op is Kind.CONSTEXPR or (atom.op is Kind.OPAQUE and atom.name.origin is Origin.UNSEEN_ARGUMENT)


def are_equal(context: "Context", one: Size, other: Size) -> bool | None:
    """Whether two sizes are equal, or None if what is known here does not say."""
    if one.term is other.term:
        return True
    verdict = context.facts.decide(algebra.equal(one.term, other.term))
    if verdict is None and (cases := cases_of((one.term, other.term), context.facts)):
        verdicts = {left == right for left, right in cases.values}
        verdict = verdicts.pop() if len(verdicts) == 1 else None
    if verdict is None:
        context.doubts.compared[context.guard, one.term, other.term] = None
    return verdict


def require_equal(context: "Context", one: Size, other: Size, fault: Fault) -> None:
    """Raise the fault if the sizes differ. If only a launch could tell, say on what that depends."""
    verdict = are_equal(context, one, other)
    if verdict is False:
        raise fault()
    if verdict is None:
        doubt_equality(context, one, other, fault)
        presume_equal(context, one, other)


def presume_equal(context: "Context", one: Size, other: Size) -> None:
    """Go on as if the sizes were equal. The kernel compiles only if so, and one doubt about it is enough."""
    condition = algebra.equal(one.term, other.term)
    context.doubts.presumed.add(condition)
    context.facts = context.facts.assume(condition)


def surely_broadcasts(context: "Context", size: Size, target: Size) -> bool:
    """Whether the tests and assertions so far leave a size no choice but to be 1 or `target`."""
    needed = algebra.disjunction(algebra.equal(size.term, ONE), algebra.equal(size.term, target.term))
    if not all(map(_is_set_by_launch, needed.leaves)):
        return False
    return is_ensured(needed, context.facts.conditions, context.doubts.powers_of_two)


def doubt_equality(context: "Context", one: Size, other: Size, fault: Fault) -> bool:
    """Raise a doubt, if the equality can be put in terms of the kernel's constexprs. Returns whether it can."""
    if cases := cases_of((one.term, other.term), context.facts):
        return _warn_of_some_machine(context, one, other, cases, fault)
    parts = [*one.term.walk(), *other.term.walk()]
    if any(atom.op is Op.SELECT or not (atom.args or _is_set_by_launch(atom)) for atom in parts):
        return False
    condition = algebra.equal(one.term, other.term)
    leaves = sorted(one.term.leaves | other.term.leaves)
    if _holds_at_usual_sizes(condition, leaves, parts) or _may_be_tested(context, condition):
        return False
    warning = fault()
    warning.severity = Severity.WARNING
    if context.path != TRUE:
        warning.notes += (Note("Triton compiles this even where a `return` or a run-time `if` skips it"),)
    if (one.term - other.term).value is None:
        warning.message += f"; this fails unless {one} == {other}"
        warning.help = warning.help or f"if they are always equal, say so: tl.static_assert({one} == {other})"
    if finding := finding_here(context, warning):
        context.doubts.raised.append(Doubt(condition, context.guard, finding))
    return True


def _holds_at_usual_sizes(condition: Term, leaves: list[Atom], parts: list[Atom]) -> bool:
    """Whether it is like `4 * (N // 4) == N`, which holds at every size that a tile is likely to have."""
    if not any(atom.args for atom in parts):
        return False
    # Each constexpr gets a power of two of its own, rising and then falling. A divisor is also tried at 2.
    is_cut_twice = len(list(condition.walk(Op.FLOORDIV))) > 1
    trials = [
        {leaf: constant(least << at) for at, leaf in enumerate(order)}
        for least in ((_USUAL_SIZE, _USUAL_SIZE_TO_CUT_TWICE) if is_cut_twice else (_USUAL_SIZE,))
        for order in (leaves, leaves[::-1])
    ]
    divisors = {leaf for atom in parts if atom.op in (Op.FLOORDIV, Op.FLOORMOD) for leaf in atom.args[1].leaves}
    if divisors:
        trials += [trial | dict.fromkeys(divisors, constant(2)) for trial in trials]
    return any(algebra.substitute(condition, trial) == TRUE for trial in trials)


def _may_be_tested(context: "Context", condition: Term) -> bool:
    """Whether an `if` around this tests all of the condition's constexprs, in a way that we cannot follow."""
    constexprs = _names_in(condition)
    return any(guard.unfollowed and constexprs <= guard.unfollowed for guard in context.guards)


def _warn_of_some_machine(context: "Context", one: Size, other: Size, cases: Cases, fault: Fault) -> bool:
    """Warn if the sizes differ on some GPU. Code that picks a size by a test of the GPU is meant to work on all."""
    failing = next(_clashes_by_machine(context.facts, one, other, cases), None)
    if failing is None:
        return False
    warning = fault()
    warning.severity = Severity.WARNING
    chosen = [f"{size} is {value}" for size, value in zip((one, other), failing, strict=True) if size.value is None]
    warning.message += f"; this fails on a GPU for which {' and '.join(chosen)}"
    context.report(warning)
    return True


def _clashes_by_machine(facts: Facts, one: Size, other: Size, cases: Cases) -> Iterator[tuple[int, int]]:
    """The values of the sizes, for each outcome of one test of the GPU that leaves them unable to broadcast."""
    for test in filter(hardware_queries.decides, cases.conditions):
        for outcome in (test, algebra.negation(test)):
            if facts.decide(outcome) is False:
                continue
            machine = facts.assume(outcome)
            left, right = machine.simplify(one.term).value, machine.simplify(other.term).value
            if left is not None and right is not None and left != right and 1 not in (left, right):
                yield left, right
