"""How far an index goes, in sizes that the launch fixes and in entries of index tensors."""

from collections.abc import Iterator

from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import PROGRAM_IDS, Cell
from tile_analysis.symbolic.names import Name
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import ZERO, Atom, Term, of_atom, of_parts
from tile_analysis.verify.contracts.digits import is_natural_by_digits, limit_by_digits
from tile_analysis.verify.contracts.segments import is_before_a_segment
from tile_analysis.verify.prove.footprints import Footprint, Scene
from tile_analysis.verify.prove.index_tables import outer_cells
from tile_analysis.verify.prove.inequalities import Prover
from tile_analysis.verify.prove.polynomials import collected, divided, monomial_term
from tile_analysis.verify.variables import has_varying_atom


class Extents:
    """Bounds on the indices of one footprint.

    An entry that a program reads for itself, such as `starts[pid]`, stays in a bound as it is, and so does that id.
    They are *frozen*: put as fixed symbols while the lanes and passes are eliminated. An entry that varies within a
    program, such as `pages[pid, lane]`, is taken to lie between 0 and its table's maximum.

    An entry that only a mask has, as in `lane < lengths[pid]`, is passed over unless `by_loaded_masks`.
    """

    def __init__(self, scene: Scene, footprint: Footprint, by_loaded_masks: bool = False) -> None:
        self._footprint = footprint
        self._frozen: dict[Atom, Term] = {}
        self.spread: list[Cell] = []  # The entries in the address that vary within a program.
        cells = list(footprint.offset.walk(Op.CELL))
        if cells or by_loaded_masks or footprint.offset.mentions(Kind.PASS):
            cells += [cell for condition in footprint.conditions for cell in condition.walk(Op.CELL)]
        for cell in cells:
            if isinstance(cell, Cell) and not cell.mentions(Kind.LANE | Kind.PASS | Op.DATA):
                self._freeze(cell, *sorted(cell.leaves.intersection(PROGRAM_IDS)))
        self.spread = [cell for cell in outer_cells(footprint.offset) if cell not in self._frozen]
        conditions = [*scene.conditions, *map(self._with_symbols, footprint.conditions)]
        for cell in self.spread:
            entry = self._with_symbols(of_atom(cell))
            conditions += [
                algebra.at_most(ZERO, entry),
                algebra.at_most(entry, of_atom(atoms.largest_entry(cell.region))),
            ]
        signed = scene.signed | {symbol.atoms[0] for atom, symbol in self._frozen.items() if atom.op is Op.CELL}
        self._conditions, self._blank = conditions, Prover(scene.fuel, signed)
        self._prover = self._blank.assuming(conditions) if cells else footprint.prover

    def _freeze(self, *frozen: Atom) -> None:
        for atom in frozen:
            self._frozen.setdefault(atom, atoms.symbol(Kind.OPAQUE, Name("", f"frozen {atom.key}")))

    def _with_symbols(self, term: Term) -> Term:
        def replace(atom: Atom) -> Term:
            if atom in self._frozen:
                return self._frozen[atom]
            if not atom.args or not atom.mentions(Op.CELL | Kind.PROGRAM):
                return of_atom(atom)
            return algebra.rebuild(atom, [self._with_symbols(argument) for argument in atom.args])

        return algebra.map_atoms(term, replace) if self._frozen else term

    def _thawed(self, term: Term) -> Term:
        return algebra.substitute(term, {symbol.atoms[0]: of_atom(atom) for atom, symbol in self._frozen.items()})

    @property
    def own_entries(self) -> list[Cell]:
        """Those that a program reads for itself."""
        return [cell for cell in self._frozen if isinstance(cell, Cell)]

    @property
    def program_conditions(self) -> list[Term]:
        """Those of the footprint's conditions that only test a program's own entries, as `slot >= 0` does."""
        tests = (condition for condition in self._footprint.conditions if condition.mentions(Op.CELL))
        return [condition for condition in tests if not self._with_symbols(condition).varies]

    def lowest(self, index: Term) -> Term | None:
        """A lower bound. It is 0 if that is proved, and otherwise has a program's own entries in it."""
        low = self._lowest(index)
        return None if low is None or is_before_a_segment(low, self.own_entries) else low

    def _lowest(self, index: Term) -> Term | None:
        frozen = self._with_symbols(index)
        if is_natural_by_digits(self._prover, frozen):
            return ZERO
        fixed = [part for part in frozen.parts if not has_varying_atom(part[0])]
        for candidate in (of_parts(tuple(fixed)), *(monomial_term(*part) for part in fixed)):
            low = self._thawed(candidate)
            if low.mentions(Op.CELL) and self._prover.at_most(candidate, frozen):
                return low
        top_of_negated = self._digit_by_digit(-frozen)  # As in a loop that walks a sequence backwards.
        low = ZERO if top_of_negated is None else -self._thawed(top_of_negated)
        return low if low.mentions(Op.CELL) else None

    def highest(self, index: Term) -> Iterator[Term]:
        """Upper bounds, first those that take each masked lane to its mask and not to the end of its tile."""
        frozen = self._with_symbols(index)
        if not frozen.varies:
            yield index
            return
        if (top := self._digit_by_digit(frozen)) is not None:
            yield self._thawed(top)
        for prover in (self._by_masks(), self._prover):
            if prover and (top := _ceiling(prover, frozen)) is not None:
                yield self._thawed(top)

    def highest_in_whole_rows(self, index: Term) -> Term | None:
        """An upper bound that takes each digit but the leading one to the end of its radix."""
        limit = limit_by_digits(self._prover, self._with_symbols(index))
        return limit and self._thawed(limit) - 1

    def _digit_by_digit(self, index: Term) -> Term | None:
        """The sum of a bound for each digit of an address, such as `(batch * T + row) * H + head`.

        A digit is what one mask bounds, or else a single atom. The prover's search would mix the digits up.
        """
        gaps = self._gaps_of_masks(index)
        for gap in sorted(gaps, key=lambda gap: -len(_varying_part(gap).parts)):
            times = _times_in(index, _varying_part(gap))
            if times is not None and self._prover.is_natural(times):
                index -= times * gap
        total = index - _varying_part(index)
        for monomial, scale in collected(_varying_part(index), lambda atom: atom.varies).items():
            if self._prover.is_natural(-scale) and self._prover.is_natural(monomial_term(monomial)):
                continue
            if len(monomial) != 1 or any(
                monomial[0] in gap.atoms and len(_varying_part(gap).parts) > 1 for gap in gaps
            ):
                return None  # A mask bounds it together with others, which only the search can use.
            top = self._prover.ceiling(of_atom(monomial[0])) if self._prover.is_natural(scale) else None
            if top is None:
                return None
            total += top * scale
        return total

    def _gaps_of_masks(self, index: Term) -> list[Term]:
        """Terms that are at most 0 by a mask, a loop or the grid. The ends of the tile are not among them."""
        tile = [algebra.lane(axis) - self._with_symbols(size) + 1 for axis, size in enumerate(self._footprint.tile)]
        facts = (fact for atom in index.atoms if atom.varies for fact in self._prover.facts_given(atom))
        return [-fact for fact in dict.fromkeys(facts) if -fact not in tile]

    def _by_masks(self) -> Prover | None:
        tiles = {algebra.lane(axis): self._with_symbols(size) for axis, size in enumerate(self._footprint.tile)}
        in_tile = {algebra.less(lane, size): lane for lane, size in tiles.items()}
        others = [condition for condition in self._conditions if condition not in in_tile]
        unmasked = [
            condition for condition, lane in in_tile.items() if not any(_bounds(other, lane) for other in others)
        ]
        return self._blank.assuming([*others, *unmasked]) if len(unmasked) < len(in_tile) else None


def _varying_part(term: Term) -> Term:
    return of_parts(tuple(part for part in term.parts if has_varying_atom(part[0])))


def _times_in(index: Term, digit: Term) -> Term | None:
    """A fixed factor by which a sum is among the addends of an index."""
    first = monomial_term(*digit.parts[0])
    for part in index.parts:
        times = divided(monomial_term(*part), first)
        if times is not None and not times.varies and set((times * digit).parts) <= set(index.parts):
            return times
    return None


def _bounds(condition: Term, lane: Term) -> bool:
    """Whether the condition is an upper bound on a lane."""
    atom = condition.atom
    if atom is None or atom.op is not Op.LE:
        return False
    return any(factor > 0 and lane.atom in monomial for monomial, factor in atom.args[0].parts)


def _ceiling(prover: Prover, index: Term) -> Term | None:
    """An upper bound on the whole, or else the sum of one for what each stride scales."""
    if (top := prover.ceiling(index)) is not None:
        return top
    total = ZERO
    for stride, scaled in collected(index, lambda atom: not atom.varies).items():
        top = prover.ceiling(scaled) if scaled.varies else scaled
        top = _ceiling_by_parts(prover, scaled) if top is None else top
        if top is None or (scaled.varies and not prover.is_natural(monomial_term(stride))):
            return None
        total += top * monomial_term(stride)
    return total


def _ceiling_by_parts(prover: Prover, index: Term) -> Term | None:
    """For a sum of varying atoms, each with a number as its factor."""
    total = ZERO + index.offset
    for monomial, factor in index.parts:
        if not monomial or (factor < 0 and prover.is_natural(monomial_term(monomial))):
            continue
        top = prover.ceiling(of_atom(monomial[0])) if len(monomial) == 1 and factor > 0 else None
        if top is None:
            return None
        total += top * factor
    return total
