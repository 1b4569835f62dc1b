"""`tl.load(p + offsets)` into `tl.load(p + offsets, mask=offsets < n)`, where that provably keeps it inside."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, islice

from tile_analysis.check.memory import is_found_in
from tile_analysis.ide.actions.action import Action, Purpose, call_at, end_of, start_of, with_keyword
from tile_analysis.ide.actions.trial import does_no_harm, retraced
from tile_analysis.ide.cursor import Cursor
from tile_analysis.ide.limits_in_scope import Limit, Surroundings
from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model import algebra
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.findings import Code, Finding
from tile_analysis.model.terms import TRUE, Kind, Term
from tile_analysis.text.edits import Edit, edited
from tile_analysis.text.spans import Span
from tile_analysis.verify.proofs.extents import stays_inside
from tile_analysis.verify.proofs.scenes import Scene
from tile_analysis.verify.sharing import layout_of
from tile_analysis.verify.terms_of import closed

_MOST_PASSES, _MOST_PROOFS, _MOST_LIMITS = 6, 30, 3
_Made = tuple[Trace, Access]


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    call = call_at(cursor, finding.span) if finding.code is Code.OUT_OF_BOUNDS else None
    statement = next((each for each in cursor.nodes if isinstance(each, ast.stmt)), None)
    if call is None or statement is None or cursor.kernel is None:
        return
    # A trace keeps the values of the last time that it met each expression.
    last = {run.trace: each for run in cursor.telling_runs for each in run.trace.accesses if each.span == finding.span}
    made = list(islice((each for each in last.items() if is_found_in(finding, each[0])), _MOST_PASSES))
    if not made or made[0][1].axes:
        return
    around = Surroundings(cursor.kernel.definition, statement, *made[0])
    if limits := _needed(around.limits(), made):
        edits = _edits(finding.span, call, made[0][1], parts := _spelt(around, limits, *made[0]))
        if edits and does_no_harm(retraced(cursor, edits, finding)):
            yield Action(f"Mask with `{_joined(parts)}`", Purpose.FIX, edits)


def _condition(trace: Trace, limits: Sequence[Limit]) -> Term:
    return algebra.conjunction(*[each.condition(trace) or TRUE for each in limits])


def _is_inside(trace: Trace, access: Access, limits: Sequence[Limit]) -> bool:
    layout = layout_of(trace, access.region)
    if layout is None or access.offset is None or access.shape is None:
        return False
    masked = replace(access, mask=algebra.conjunction(access.mask, _condition(trace, limits)))
    narrowed = replace(trace, accesses=tuple(masked if each is access else each for each in trace.accesses))
    return stays_inside(Scene(narrowed), masked, layout, None)


def _needed(limits: list[Limit], made: Sequence[_Made]) -> list[Limit]:
    """Any tight enough mask is inside, so only the tensor's own sizes and the author's comparisons are tried."""
    trace, access = made[0]
    fitting = [each for each in limits if all(each.fits_tensor(*one) for one in made)]
    ranked = [*fitting, *(each for each in limits if each.is_written)]
    distinct: dict[Term, Limit] = {}
    for limit in ranked:
        distinct.setdefault(_condition(trace, [limit]), limit)
    missing = [
        limit for condition, limit in distinct.items() if condition not in (*algebra.operands(access.mask), TRUE)
    ]
    if trace.specialization.grid is None:
        return _for_bare_axes(trace, access, [], [each for each in missing if each.is_written])
    subsets = chain.from_iterable(combinations(missing, count + 1) for count in range(_MOST_LIMITS))
    enough = (each for each in islice(subsets, _MOST_PROOFS) if all(_is_inside(*one, each) for one in made))
    chosen = list(next(enough, ()))
    # The sizes that the file happens to use may spare an axis that others would not.
    return chosen and _for_bare_axes(trace, access, chosen, [each for each in fitting if each.is_written])


def _for_bare_axes(trace: Trace, access: Access, chosen: list[Limit], others: Sequence[Limit]) -> list[Limit]:
    for limit in others:
        lanes = {each for each in _condition(trace, [limit]).leaves if each.op == Kind.LANE}
        if lanes and lanes.isdisjoint(access.mask.leaves | _condition(trace, chosen).leaves):
            chosen = [*chosen, limit]
    return sorted(chosen, key=lambda each: -(each.position.axis or 0))


def _spelt(around: Surroundings, limits: Sequence[Limit], trace: Trace, access: Access) -> list[str]:
    """By the names that the function has for these masks, where it has any."""
    rank = len(access.shape or ())
    named = {term: each.spelt(rank) for each in around.masks() if (term := each.term(trace))}
    if whole := named.get(closed(trace, _condition(trace, limits))):
        return [whole]
    return [named.get(_condition(trace, [x])) or f"({x.position.spelt(rank)} < {x.size.spelt(rank)})" for x in limits]


def _joined(parts: Sequence[str]) -> str:
    return parts[0][1:-1] if len(parts) == 1 and parts[0].endswith(")") else " & ".join(parts)


def _edits(span: Span, call: ast.Call, access: Access, parts: Sequence[str]) -> list[Edit]:
    if access.op == "atomic_cas" or any(isinstance(each, ast.Starred) for each in call.args):
        return []
    positional = call.args[1 if access.effect is Effect.READ else 2 :]
    given = next((each.value for each in call.keywords if each.arg == "mask"), next(iter(positional), None))
    if given is None:
        return list(filter(None, [with_keyword(span, call, f"mask={_joined(parts)}")]))
    old = span.fragment.span(given)
    if edited(old) == "None":
        return [Edit(old, _joined(parts))]
    added = "".join(f" & {each}" for each in parts)
    is_tight = isinstance(given, ast.Name | ast.Subscript | ast.Call) or isinstance(
        getattr(given, "op", None), ast.BitAnd
    )
    return [Edit(end_of(old), added)] if is_tight else [Edit(start_of(old), "("), Edit(end_of(old), f"){added}")]
