"""`if`, `try` and `match` in host code. An undecided branch is taken both ways, and the results are joined."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from tile_analysis import limits
from tile_analysis.host import aliases, machine_tests
from tile_analysis.host.expressions import branch_on
from tile_analysis.host.match_statements import as_if_chain
from tile_analysis.host.operators import truth
from tile_analysis.host.state import Branch, Exit, Host
from tile_analysis.host.unevaluated import forget_names
from tile_analysis.model.values import Unbound, Value
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import Term
from tile_analysis.syntax.trees import bound_names, walk


class Arm(NamedTuple):
    """The state at the end of one arm of a branch."""

    exit: Exit | None
    names: dict[str, Value]
    facts: Facts
    branches: tuple[Branch, ...]


def execute_arm(host: Host, branch: Branch, block: Sequence[ast.stmt]) -> Arm:
    """Execute a block under a condition, on a copy of the current names."""
    scope, outer = host.scope, host.scope.names
    scope.names = dict(outer)
    try:
        with host.assuming(branch):
            return Arm(host.execute(block), scope.names, host.facts, host.branches)
    finally:
        scope.names = outer


def fork(host: Host, branch: Branch, body: Sequence[ast.stmt], orelse: Sequence[ast.stmt]) -> Exit | None:
    """Execute `body` under an undecided condition and `orelse` under its opposite, and go on with what both leave."""
    opposite = branch._replace(condition=algebra.negation(branch.condition))
    arms = [execute_arm(host, branch, body), execute_arm(host, opposite, orelse)]
    exits = {arm.exit for arm in arms}
    host.frames[-1].left_loop |= bool(exits & {Exit.BREAK, Exit.CONTINUE}) and len(exits - {Exit.RAISE}) > 1
    going_on = [arm for arm in arms if arm.exit is None]
    if not going_on:
        return next((way for way in (Exit.CONTINUE, Exit.BREAK, Exit.RETURN) if way in exits), Exit.RAISE)
    if len(going_on) == 2:
        _join(host, arms, [branch.condition, opposite.condition])
        return None
    (arm,) = going_on
    host.scope.names.update(arm.names)
    host.facts = arm.facts
    if Exit.RAISE in exits:
        note_unseen_check(host, branch.condition)
        # Past a `raise`, the rest is not conditional: there is no other way to go on.
        host.branches += arm.branches[len(host.branches) + 1 :]
    else:
        host.branches = arm.branches
    return None


def _join(host: Host, arms: list[Arm], conditions: list[Term]) -> None:
    """Go on after two arms that both reach their ends. `conditions` are those under which they were entered."""
    names, unbound = host.scope.names, Unbound()
    for name in arms[0].names | arms[1].names:
        one, other = arms[0].names.get(name, unbound), arms[1].names.get(name, unbound)
        names[name] = one if one is other else aliases.either(host, conditions[0], one, other)
    known = len(host.facts.conditions)
    learnt = [algebra.conjunction(*arm.facts.conditions[known:]) for arm in arms]
    in_both = [member for member in algebra.operands(learnt[0]) if member in algebra.operands(learnt[1])]
    host.facts = host.facts.assume(algebra.conjunction(*in_both))
    learnt = [algebra.conjunction(*[own for own in algebra.operands(term) if own not in in_both]) for term in learnt]
    if learnt != conditions and sum(term.weight for term in learnt) < limits.CONDITION_WEIGHT:
        host.facts = host.facts.assume(algebra.disjunction(*learnt))
    # An arm may have returned under a condition of its own. One unknown condition stands for all of those.
    depth = len(host.branches)
    if inner := [branch for arm in arms for branch in arm.branches[depth + 1 :]]:
        host.branches += (Branch(host.unknown_condition(), blind=any(branch.blind for branch in inner)),)


def note_unseen_check(host: Host, condition: Term) -> None:
    """Record, inside a `try`, a check that we cannot follow: it may send these very values to the handler."""
    if host.handlers and condition.mentions(Kind.OPAQUE):
        host.handlers[-1] = True


def execute_if(host: Host, node: ast.If) -> Exit | None:
    condition = truth(host, host.evaluate(node.test))
    verdict = host.facts.decide(condition)
    if verdict is None:
        machine_tests.note_test(host, node.test, condition)
        return fork(host, branch_on(host, node.test, condition), node.body, node.orelse)
    return host.execute(node.body if verdict else node.orelse)


def execute_try(host: Host, node: ast.Try) -> Exit | None:
    """Take the body and the first handler as the two arms of an unknown branch."""
    body = [*node.body, *node.orelse]
    if node.handlers:
        host.handlers.append(False)
        try:
            handler = [*_interrupted(node), *node.handlers[0].body]
            ending = fork(host, Branch(host.unknown_condition()), body, handler)
        finally:
            host.handlers.pop()
    else:
        ending = host.execute(body)
    return host.execute(node.finalbody) or ending


def _interrupted(node: ast.Try) -> list[ast.stmt]:
    """Statements that make unknown, for a handler, the names that the body may or may not have assigned."""
    if not (names := bound_names(node.body[:-1])):
        return []
    # `name = [a, b, ...][b""]`, an unknown one of the values that the body mentions.
    mentioned = dict.fromkeys(part.id for part in walk(*node.body) if isinstance(part, ast.Name))
    sources = ast.List([ast.Name(name, ast.Load()) for name in mentioned], ast.Load())
    value = ast.Subscript(sources, ast.Constant(b""), ast.Load())
    forgetting = [ast.Assign([ast.Name(name, ast.Store())], value) for name in names]
    return [ast.fix_missing_locations(ast.copy_location(statement, node)) for statement in forgetting]


def execute_match(host: Host, node: ast.Match) -> Exit | None:
    if chain := as_if_chain(node):
        return host.execute(chain)
    # Any case may be the one, so each is executed under an unknown condition.
    patterns = [pattern for case in node.cases for pattern in ast.walk(case.pattern)]
    captured = [
        pattern.name for pattern in patterns if isinstance(pattern, ast.MatchAs | ast.MatchStar) and pattern.name
    ]
    for case in node.cases:
        forget_names(host, captured, [node.subject])
        execute_arm(host, branch_on(host, node.subject, host.unknown_condition()), case.body)
    forget_names(host, bound_names([node]), [node])
    return None
