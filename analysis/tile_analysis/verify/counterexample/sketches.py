"""Witnesses about indices that hang on loaded integers, such as the length of one sequence in a ragged batch.

A *sketch* gives each such integer any value that is not negative. That is fair only for a claim about an index and its
own mask, in which both sides read the same integers: it would not be for one about a tensor's size.
"""

from collections.abc import Iterable, Sequence

from tile_analysis.kernel.events import Event
from tile_analysis.model.accesses import Step
from tile_analysis.model.shapes import Shape
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import GRID_SIZES, PROGRAM_IDS, Load
from tile_analysis.symbolic.names import Name
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import ONE, TRUE, ZERO, Atom, Term, constant, of_atom
from tile_analysis.verify.counterexample.exact_accesses import UNRELATED, pass_is_reached
from tile_analysis.verify.counterexample.witnesses import EDGE_SIZES, is_one_of
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.smt import Problem, is_expressible, relevant
from tile_analysis.verify.solver import Solver
from tile_analysis.verify.trace_terms import closed

_GUESSED_TILE = 64
_WITHIN_ONE_TILE = (48,)
_LARGEST = 1 << 16
_SIZES = Kind.SIZE | Kind.INPUT | Kind.PARAMETER | Kind.CONSTEXPR | Kind.OPAQUE


class Sketch:
    """Values at which some conditions hold where one step of a trace is reached."""

    def __init__(self, inquiry: Inquiry, place: Step | Event, shape: Shape | None) -> None:
        trace = self._trace = inquiry.trace
        self._facts = inquiry.facts.assume(place.guard)
        self._is_restricted = inquiry.exact_trace.sizes.may_be_restricted
        self._usual_tiles = inquiry.exact_trace.sizes.usual_tiles()
        self._stand_ins: dict[Atom, Term] = {}
        self._values: dict[Atom, Term] = {}
        sizes = [self._facts.simplify(size.term) for size in reversed(shape or ())]
        unfixed = {leaf for size in sizes for leaf in size.leaves if leaf.op & UNRELATED}
        self._fixed = dict.fromkeys(unfixed, constant(_GUESSED_TILE))
        self._reached = [place.path, *map(pass_is_reached, place.loops), *algebra.operands(place.guard)]
        self._reached += [algebra.less(algebra.lane(axis), size) for axis, size in enumerate(sizes)]
        if grid := trace.specialization.grid:
            self._reached += [
                algebra.less(of_atom(program), size) for program, size in zip(PROGRAM_IDS, grid, strict=True)
            ]
            self._fixed |= {count: self._freed(size) for count, size in zip(GRID_SIZES, grid, strict=True)}

    def _freed(self, term: Term) -> Term:
        """The term with a symbol for each loaded integer and each test that the solver cannot be told of."""

        def replace(atom: Atom) -> Term:
            if atom.op is Op.IS_NONE:
                return algebra.less(ZERO, self._stand_in(atom))
            if isinstance(atom, Load) and not atom.mentions(Kind.LANE):
                return self._stand_in(atom)
            if atom.op is Op.DATA or not atom.mentions(Op.DATA | Op.IS_NONE):
                return of_atom(atom)
            return algebra.rebuild(atom, [algebra.map_atoms(argument, replace) for argument in atom.args])

        simplified = self._facts.simplify(closed(self._trace, term))
        return algebra.substitute(algebra.map_atoms(simplified, replace), self._fixed)

    def _stand_in(self, atom: Atom) -> Term:
        return self._stand_ins.setdefault(atom, atoms.symbol(Kind.OPAQUE, Name("", f"sketch {len(self._stand_ins)}")))

    def find(self, claims: Iterable[Term], solver: Solver, sizes: Iterable[Term] = ()) -> bool:
        """Whether there are values that meet the claims. It tries to make each of `sizes` one that people pass."""
        claimed = [self._freed(claim) for claim in claims]
        reached = [member for term in self._reached for member in algebra.operands(self._freed(term))]
        conditions = [*claimed, *reached]
        if not all(map(_is_exact, conditions)) or self._is_restricted(claimed):
            return False
        known = [
            self._freed(condition) for condition in (*self._facts.conditions, *self._trace.stated, *self._usual_tiles)
        ]
        conditions += relevant([condition for condition in known if _is_exact(condition)], conditions)
        if any(condition.value == 0 for condition in conditions):
            return False
        conditions += self._in_range(conditions)
        if not self._solve(conditions, solver):
            return False
        freed = [self._freed(size) for size in sizes]
        for plausible in (EDGE_SIZES, _WITHIN_ONE_TILE) if freed else ():
            wishes = [is_one_of(size, plausible) for size in freed]
            if self._solve([*conditions, *(wish for wish in wishes if wish.value is None)], solver):
                break
        return True

    def _in_range(self, conditions: Sequence[Term]) -> list[Term]:
        kept = []
        for at, leaf in enumerate(sorted({leaf for condition in conditions for leaf in condition.leaves})):
            variable = of_atom(leaf)
            if leaf.op is Kind.TEXT:
                kept.append(algebra.equal(variable, constant(-2 - at)))
            else:
                least = ONE if leaf.op in (Kind.SIZE, Kind.GRID) else ZERO
                kept += [algebra.at_most(least, variable), algebra.at_most(variable, constant(_LARGEST))]
        return kept

    def _solve(self, conditions: Sequence[Term], solver: Solver) -> bool:
        problem = Problem(conditions)
        model = solver.solve(problem).model
        if model is None:
            return False
        values = {atom: constant(model.get(name, 0)) for atom, name in problem.names.items()}
        if any(algebra.truth(algebra.substitute(condition, values)) != TRUE for condition in conditions):
            return False
        self._values = values
        return True

    def value(self, term: Term) -> Term:
        """The term at the values that were found."""
        freed = self._freed(term)
        return algebra.substitute(freed, dict.fromkeys(freed.leaves, ZERO) | self._values)

    def given(self, *terms: Term) -> str:
        """The start of a message, with those sizes in the terms that have a name."""
        leaves = sorted({leaf for term in terms for leaf in self._freed(term).leaves})
        shown = [leaf for leaf in leaves if leaf.op & _SIZES and leaf.name.shown and leaf in self._values]
        sizes = ", ".join(f"{of_atom(leaf)}={self._values[leaf]}" for leaf in shown)
        return f"with {sizes}, " if sizes else ""


def _is_exact(term: Term) -> bool:
    return is_expressible(term) and not term.mentions(Kind.CARRIED)
