"""What two executions must have in common if they touch one cell.

Two numbers in a mixed radix are equal only if their digits are. So an equation between addresses splits wherever the
lower part provably stays within one step of the upper, until it speaks of single variables. The two executions
then agree on those, and on whatever can be put together from them.

For example, `pid * 64 + lane` is the same in both only if `pid` is and `lane` is, since `lane` stays below the *radix*
64. An atom is *known* once the two are shown to agree on it. The two executions are the *sides* 0 and 1.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tile_analysis.model.needs import Need
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import PROGRAM_IDS, Cell
from tile_analysis.symbolic.operations import QUOTIENT_OF, QUOTIENTS, REMAINDER_OF, Kind, Op
from tile_analysis.symbolic.terms import ONE, ZERO, Atom, Monomial, Term, of_atom, of_parts
from tile_analysis.verify.aliasing import known_fills
from tile_analysis.verify.prove import free_strides, table_needs
from tile_analysis.verify.prove.footprints import Footprint, Scene
from tile_analysis.verify.prove.free_strides import Equation
from tile_analysis.verify.prove.index_tables import neighbour
from tile_analysis.verify.prove.inequalities import Prover
from tile_analysis.verify.prove.polynomials import (
    collected,
    common_factor,
    divided,
    leading,
    monomial_term,
    split_multiples,
)

Goals = list[Sequence[Atom]]  # It is enough to agree on all the atoms of any one.
_Parts = dict[Monomial, Term]  # The coefficient of each product of unknown atoms. What is known has the key `()`.
_MOST_WINDOWS = 5
_MOST_SEPARATORS = 2


class Agreement:
    """Works out which atoms two executions agree on, from equations between them and from those that are `given`."""

    def __init__(
        self,
        scene: Scene,
        footprints: tuple[Footprint, Footprint],
        equations: Iterable[Equation],
        given: Iterable[Atom] = (),
    ) -> None:
        self._scene, self.footprints = scene, footprints
        self._provers = [footprint.prover for footprint in footprints]
        self.known = dict.fromkeys(given)  # The atoms that have one value in both.
        self.open = list(equations)  # The equations that have not been split further.
        self._seen = set(self.open)
        self.is_impossible = False
        self._ragged_by: str | None = None  # The table of offsets by which an equation has been split.
        for condition in footprints[0].conditions:
            atom = condition.atom
            if atom is not None and atom.op is Op.EQ and condition in footprints[1].conditions:
                self._add(atom.args[0], atom.args[0])

    def establishes(self, goals: Goals) -> bool:
        """Whether the two agree on all the atoms of some goal, or cannot meet at all."""
        wanted = [atom for goal in goals for atom in goal]
        while not (self.is_impossible or any(all(map(self._knows, goal)) for goal in goals)):
            if not (self._split_some() or self._assemble() or self._pin(wanted)):
                if self._exclude_each_other():
                    return True
                if not (self._assume_distinct() or self._assume_one_row(wanted)):
                    return False
        return True

    def _knows(self, atom: Atom) -> bool:
        """Whether both have one value for the atom. A run-time value may also differ from program to program."""
        if atom in self.known or not atom.varies:
            return True
        if not atom.args or (atom.op is Op.DATA and not all(map(self._knows, PROGRAM_IDS))):
            return False
        return all(map(self._knows_term, atom.args))

    def _knows_term(self, term: Term) -> bool:
        return (term, term) in self._seen or all(map(self._knows, term.atoms))

    def _add(self, left: Term, right: Term) -> bool:
        """Add an equation, and say whether it is new."""
        is_new = (left, right) not in self._seen
        if is_new:
            self._seen.add((left, right))
            self.open.append((left, right))
        return is_new

    def _split_some(self) -> bool:
        """Resolve the first open equation that can be, and say whether there was one."""
        for equation in list(self.open):
            if self._resolve(*equation):
                self.open.remove(equation)
                return True
        return False

    def _parts(self, term: Term) -> _Parts:
        return collected(term, lambda atom: not self._knows(atom))

    def _resolve(self, left: Term, right: Term) -> bool:
        """Replace an equation by what it implies, if there is a way."""
        sides = self._parts(left), self._parts(right)
        unknown = [(monomial, factor) for side in sides for monomial, factor in side.items() if monomial]
        if not unknown:
            return left == right or self._refute(left, right)
        monomial, factor = unknown[0]
        if left == right and len(unknown) == 2 and len(monomial) == 1 and factor.value is not None:
            self.known[monomial[0]] = None
            return True
        radixes = {step if leading(step)[1] > 0 else -step for _, step in unknown}
        radixes.add(common_factor(radixes))
        for radix in sorted(radixes - {ONE}, key=_magnitude):
            if self._split(sides, radix):
                return True
        return self._split_segments(left, right) or (left != right and self._refute(left, right))

    def _refute(self, left: Term, right: Term) -> bool:
        self.is_impossible = self._are_apart(left, right)
        return self.is_impossible

    def _split(self, sides: tuple[_Parts, _Parts], radix: Term) -> bool:
        """Replace an equation by one between the parts above a radix and one between those below, if that is sound."""
        halves = [_halves(side, radix) for side in sides]
        are_alike = halves[0] == halves[1]
        if are_alike and self._knows_term(halves[0].lower):
            # Nothing varies below the radix, so it only has to be other than zero.
            if not any(prover.is_natural(radix - 1) for prover in self._provers):
                return False
            self._add(halves[0].upper, halves[1].upper)
            return True
        carries = (0,) if are_alike else (0, -1, 1)
        for low in self._windows([half.lower for half in halves], radix):
            left = _fitted(self._provers[0], halves[0], low, radix, carries)
            right = left and _fitted(self._provers[1], halves[1], low, radix, carries)
            if left and right:
                self._add(left.upper, right.upper)
                self._add(left.lower, right.lower)
                return True
        return False

    def _windows(self, lowers: list[Term], radix: Term) -> list[Term]:
        """Where a window of `radix` consecutive values that holds both lower parts may start."""
        starts = [ZERO]
        for side, lower in enumerate(lowers):
            lows, highs = self._bounds(side, lower)
            starts += [*lows, *(high - radix + 1 for high in highs)]
        return list(dict.fromkeys(starts))[:_MOST_WINDOWS]

    def _bounds(self, side: int, term: Term) -> tuple[list[Term], list[Term]]:
        """Candidates, not yet proved, for the least and the greatest value of a term."""
        parts = self._parts(term)
        fixed = parts.pop((), ZERO)
        signs = {leading(factor)[1] > 0 for factor in parts.values()}
        lows = [fixed] if signs <= {True} else []
        highs = [fixed] if signs <= {False} else []
        if not parts:
            return lows, highs
        first_unknown = next(iter(parts))[0]
        for fact in self._provers[side].facts_about(first_unknown):
            if all(map(self._knows, (term - fact).atoms)):
                lows.append(term - fact)
            elif all(map(self._knows, (term + fact).atoms)):
                highs.append(term + fact)
        return lows, highs

    def _are_apart(self, left: Term, right: Term) -> bool:
        """Whether some known value is proved to lie between the two sides."""
        terms = left, right
        for upper, lower in ((0, 1), (1, 0)):
            lows, _ = self._bounds(upper, terms[upper])
            for low in lows[:_MOST_SEPARATORS]:
                if self._provers[upper].at_most(low, terms[upper]) and self._provers[lower].less(terms[lower], low):
                    return True
        return False

    def _split_segments(self, left: Term, right: Term) -> bool:
        """Split by the segments of a ragged batch: positions in two segments are equal only if the segments are."""
        for table in dict.fromkeys(atom.region for atom in left.atoms if isinstance(atom, Cell)):
            needs: list[Need] = []
            one, other = (self._segment(side, term, table, needs) for side, term in enumerate((left, right)))
            if one is not None and other is not None:
                self._ragged_by = table
                self._scene.assumptions.update(dict.fromkeys(needs))
                self._scene.assumptions[f"the offsets in `{table}` never decrease"] = None
                self._scene.assumptions[table_needs.in_order(table)] = None
                self._add(one[0], other[0])
                self._add(one[1], other[1])
                return True
        return self._split_counted_segments(left, right)

    def _split_counted_segments(self, left: Term, right: Term) -> bool:
        """As `_split_segments`, where one table has the segments' starts and another their lengths."""
        for start in (atom for atom in left.atoms if isinstance(atom, Cell) and not self._knows(atom)):
            tests = (condition for condition in self.footprints[0].conditions if condition.mentions(Op.CELL))
            cells = dict.fromkeys(atom for condition in tests for atom in condition.walk(Op.CELL))
            lengths = [
                cell for cell in cells if isinstance(cell, Cell) and cell is not start and cell.address == start.address
            ]
            for length in lengths:
                sides = zip(self._provers, (left, right), strict=True)
                if all(prover.within(term, of_atom(start), of_atom(length)) for prover, term in sides):
                    self._scene.assumptions[table_needs.apart(start.region, length.region)] = None
                    self._add(start.address, start.address)
                    self._add(left - of_atom(start), right - of_atom(start))
                    return True
        return self._split_computed_segments(left, right)

    def _split_computed_segments(self, left: Term, right: Term) -> bool:
        """As `_split_counted_segments`, where a length is worked out from other tables, as a count of chunks is."""
        if left != right:
            return False
        for start in (atom for atom in left.atoms if isinstance(atom, Cell) and not self._knows(atom)):
            within = left - of_atom(start)
            for count in dict.fromkeys(_lengths_around(within, self.footprints[0].conditions)):
                need = table_needs.room_for(self._scene.trace, start, count)
                if need and all(prover.within(within, ZERO, count) for prover in self._provers):
                    self._scene.assumptions.update(dict.fromkeys([need, table_needs.in_order(start.region)]))
                    self._add(start.address, start.address)
                    self._add(within, within)
                    return True
        return False

    def _assume_distinct(self) -> bool:
        """Take equal entries of an index tensor to be one entry, and say whether that adds an equation."""
        cells = [atom for atom in self.known if isinstance(atom, Cell) and not self._knows_term(atom.address)]
        trace = self._scene.trace
        cells = [cell for cell in cells if all(fill.is_distinct for fill in known_fills(trace, cell.region))]
        for address, need in table_needs.distinct(cells):
            if self._add(address, address):
                self._scene.assumptions[need] = None
                for equation in free_strides.equations_in_table(self._scene, need.parameter, address, self.footprints):
                    self._add(*equation)
                return True
        return False

    def _assume_one_row(self, wanted: Sequence[Atom]) -> bool:
        """Take a ragged batch to be packed into one row, where its offsets replace the id of the batch."""
        if self._ragged_by is None:
            return False
        for program, extent in zip(PROGRAM_IDS, self._scene.grid, strict=True):
            heads = [atom for atom in self.known if atom.op in QUOTIENT_OF and atom.args[0].atom is program]
            users = [atom for footprint in self.footprints for atom in footprint.offset.atoms if program in atom.leaves]
            if program not in wanted or self._knows(program) or any(atom not in heads for atom in users):
                continue
            for rows in filter(None, (divided(extent, count) for count in [head.args[1] for head in heads] or [ONE])):
                if (need := table_needs.one_row(self._scene.facts, rows, self._ragged_by)) is not None:
                    self._scene.assumptions[need] = None
                    self.known[program] = None
                    return True
        return False

    def _segment(self, side: int, term: Term, table: str, needs: list[Need]) -> tuple[Term, Term] | None:
        """The `i` for which the term lies from `table[i]` up to `table[i + 1]`, and how far in.

        `needs` gets what that takes of the other tables in the term, such as one that numbers each segment's chunks.
        """
        prover, trace = self._provers[side], self._scene.trace
        cells = [atom for atom in term.atoms if isinstance(atom, Cell)]
        counts = [
            cell
            for cell in cells
            if cell.region != table
            and not prover.is_natural(of_atom(cell))
            and all(fill.bounds and fill.bounds[0] >= 0 for fill in known_fills(trace, cell.region))
        ]
        if counts:
            prover = prover.assuming([algebra.at_most(ZERO, of_atom(cell)) for cell in counts])
        for cell in (cell for cell in cells if cell.region == table):
            for start in (cell, neighbour(cell, -1)):
                first, end = of_atom(start), of_atom(neighbour(start, 1))
                if not self._knows(start) and prover.within(term, first, end - first):
                    needs += [table_needs.not_negative(count.region) for count in counts]
                    return start.address, term - first
        return None

    def _assemble(self) -> bool:
        """Add the equation for a dividend whose quotient and remainder are known, if there is a new one."""
        remainders = [atom for atom in self.known if atom.op in QUOTIENT_OF and self._knows_term(atom.args[1])]
        for remainder in remainders:
            for dividend in self._dividends(remainder):
                if not self._knows_term(dividend) and self._add(dividend, dividend):
                    return True
        return False

    def _dividends(self, remainder: Atom) -> Iterator[Term]:
        """The terms that this known remainder determines, together with a known quotient."""
        dividend, divisor = remainder.args
        quotient = self._scene.canonical_form.division(QUOTIENT_OF[remainder.op], dividend, divisor)
        if self._knows_term(quotient) or all(prover.within(dividend, ZERO, divisor) for prover in self._provers):
            yield dividend
        # `(a + known) % b` serves as well as `a % b`, as long as neither dividend is negative.
        for other in list(self.known):
            if other.op in REMAINDER_OF and other.args[1] == divisor and other.args[0] != dividend:
                are_natural = all(
                    prover.is_natural(term)
                    for prover in self._provers
                    for term in (dividend, other.args[0], divisor - 1)
                )
                if are_natural and self._knows_term(dividend - self._without_remainders(other.args[0])):
                    yield other.args[0]

    def _without_remainders(self, term: Term) -> Term:
        """The term with `a - b * (a // b)` for each `a % b`."""

        def expanded(atom: Atom) -> Term:
            if atom.op not in QUOTIENT_OF:
                return of_atom(atom)
            return atom.args[0] - atom.args[1] * self._scene.canonical_form.division(QUOTIENT_OF[atom.op], *atom.args)

        return algebra.map_atoms(term, expanded)

    def _pin(self, wanted: Sequence[Atom]) -> bool:
        """Find a variable that can only be zero, such as the id on an axis with one program."""
        inside = [atom for equation in self.open for side in equation for atom in side.atoms]
        quotients = [atom for atom in self.known if atom.op & QUOTIENTS]
        remainders = [algebra.applied(REMAINDER_OF[atom.op], *atom.args).atoms[0] for atom in quotients]
        tested = [atom for test in self.footprints[0].conditions for atom in test.atoms if atom.op is Op.CELL]
        for atom in dict.fromkeys((*inside, *wanted, *remainders, *tested)):
            if not self._knows(atom) and all(prover.within(of_atom(atom), ZERO, ONE) for prover in self._provers):
                self.known[atom] = None
                zeroed = [(_zeroed(left, atom), _zeroed(right, atom)) for left, right in self.open]
                self.open = list(dict.fromkeys(zeroed))
                self._seen.update(self.open)
                return True
        return False

    def _exclude_each_other(self) -> bool:
        """Whether what one execution requires of the shared variables is ruled out by the other."""
        for own, other in (self.footprints, self.footprints[::-1]):
            for condition in own.conditions:
                atom = condition.atom
                if atom is None or condition in other.conditions or not self._knows_term(condition):
                    continue
                if algebra.negation(condition) in other.conditions:
                    return True
                if atom.op is Op.LE and condition.varies and other.prover.less(ZERO, atom.args[0]):
                    return True
        return False


def _lengths_around(position: Term, conditions: Iterable[Term]) -> Iterator[Term]:
    """What a mask or a loop may keep a position below, going forwards or backwards. None is proved to."""
    for condition in conditions:
        if condition.atom is None or condition.atom.op is not Op.LE:
            continue
        gap = condition.atom.args[0]
        lengths = [position + 1 - gap]
        for counter in (of_atom(atom) for atom in gap.atoms if atom.op is Kind.PASS):
            if position == -gap:  # It is the number of passes that are left.
                lengths.append(counter + 1 - gap)
        # Room for one more than a count would only excuse a position that is one too far.
        yield from (length for length in lengths if length.offset <= 0 and not length.mentions(Kind.LANE | Kind.PASS))


def _magnitude(radix: Term) -> tuple[int, int, str]:
    """A key that puts smaller radixes first, as far as their form shows."""
    monomial, factor = leading(radix)
    return len(monomial), factor, radix.key


class _Halves(NamedTuple):
    """One side of an equation, as `upper * radix + lower`."""

    upper: Term
    lower: Term


def _halves(parts: _Parts, radix: Term) -> _Halves:
    upper, lower = split_multiples(parts.get((), ZERO), radix)
    for monomial, factor in parts.items():
        if monomial:
            # A variable may be in both, as the number of a block on the diagonal is in its row and in its column.
            steps, rest = split_multiples(factor, radix) if len(factor.parts) > 1 else _all_or_none(factor, radix)
            upper += steps * monomial_term(monomial)
            lower += rest * monomial_term(monomial)
    return _Halves(upper, lower)


def _all_or_none(factor: Term, radix: Term) -> tuple[Term, Term]:
    steps = divided(factor, radix)
    return (ZERO, factor) if steps is None else (steps, ZERO)


def _fitted(prover: Prover, halves: _Halves, low: Term, radix: Term, carries: Sequence[int]) -> _Halves | None:
    """The halves after a carry that puts the lower one in the window from `low`, if one is proved to."""
    for carry in carries:
        lower = halves.lower - radix * carry
        if prover.within(lower, low, radix):
            return _Halves(halves.upper + carry, lower)
    return None


def _zeroed(term: Term, atom: Atom) -> Term:
    return of_parts(tuple(part for part in term.parts if atom not in part[0]))
