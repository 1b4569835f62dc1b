"""Small values that satisfy some conditions, and how a message spells them."""

from collections.abc import Iterable, Mapping, Sequence

from tile_analysis.model import algebra
from tile_analysis.model.algebra import substitute
from tile_analysis.model.terms import ONE, TRUE, ZERO, Atom, Kind, Term, constant, of_atom
from tile_analysis.verify.smt import Problem, Solve

# The largest program id and the largest size of each search: any witness first, then one that is easy to read.
_SEARCH, _SMALLER = (64, 1 << 16), ((1, 4), (1, 64), (1, 512), (1, 1 << 16), (4, 1 << 16))


def find_model(conditions: list[Term], solve: Solve, shrink: bool) -> Mapping[Atom, int] | None:
    model = _model(conditions, _SEARCH, solve)
    if model is None or not shrink:
        return model
    return next(filter(None, (_model(conditions, bounds, solve) for bounds in _SMALLER)), model)


def relevant(assumed: Sequence[Term], conditions: Sequence[Term]) -> list[Term]:
    """The assumptions that bear on the conditions, directly or through each other."""
    leaves = {leaf for each in conditions for leaf in each.leaves}
    chosen = [each for each in assumed if each.value == 0]
    while more := [each for each in assumed if each not in chosen and not leaves.isdisjoint(each.leaves)]:
        chosen += more
        leaves.update(*[each.leaves for each in more])
    return chosen


def _model(conditions: list[Term], bounds: tuple[int, int], solve: Solve) -> Mapping[Atom, int] | None:
    """Values that satisfy every condition, as checked by our own arithmetic and not only the solver's."""
    if any(each.value == 0 for each in conditions):
        return None
    ranges = []
    for leaf in sorted({leaf for each in conditions for leaf in each.leaves}):
        if leaf.op == Kind.PROGRAM:
            ranges.append(algebra.at_most(of_atom(leaf), constant(bounds[0])))
        elif leaf.op in (Kind.OPAQUE, Kind.STRIDE):
            ranges.append(algebra.at_most(ZERO, of_atom(leaf)))
        elif leaf.op == Kind.TEXT:
            ranges.append(algebra.equal(of_atom(leaf), constant(-2 - len(ranges))))
        elif leaf.op in (Kind.SIZE, Kind.INPUT, Kind.PARAMETER, Kind.CONSTEXPR, Kind.GRID):
            least = ZERO if _is_tested_for_zero(leaf, conditions) else ONE
            ranges += [algebra.at_most(least, of_atom(leaf)), algebra.at_most(of_atom(leaf), constant(bounds[1]))]
    model = Problem([*conditions, *ranges]).solve(solve)
    values = {atom: constant(value) for atom, value in (model or {}).items()}
    return (
        model
        if model is not None and all(algebra.truth(substitute(each, values)) == TRUE for each in conditions)
        else None
    )


def _is_tested_for_zero(leaf: Atom, conditions: list[Term]) -> bool:
    """A flag may be off. A size of zero, though, is no input that anyone means."""
    return leaf.op != Kind.SIZE and algebra.equal(of_atom(leaf)) in conditions


def given(sizes: Sequence[tuple[Term, int]]) -> str:
    return f"with {', '.join(f'{name}={value}' for name, value in sizes)}, " if sizes else ""


def spelt(program: Iterable[int]) -> str:
    return f"({','.join(map(str, program))})"
