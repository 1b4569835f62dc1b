"""An access as the search sees it: conditions that are exact, over sizes that a witness may choose.

A term is *exact* if it has the very value that the kernel computes, and the solver can express it. A proof may drop
what it cannot follow. A search may not, since its witness could then be one that never happens.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access, Loop
from tile_analysis.model.specializations import Layout, MachineTest, contiguous_strides
from tile_analysis.model.values import Tensor
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.algebra import substitute
from tile_analysis.symbolic.atoms import GRID_SIZES, PROGRAM_IDS, Contiguity, Load
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import ONE, TRUE, ZERO, Atom, Monomial, Term, constant, of_atom, of_parts
from tile_analysis.verify.counterexample.choosable_sizes import ChoosableSizes
from tile_analysis.verify.prove.assumptions import with_short_selections
from tile_analysis.verify.prove.polynomials import collected
from tile_analysis.verify.smt import is_expressible
from tile_analysis.verify.trace_terms import terms_of

# A tile size that no launch fixes must go wrong at each of these, so that the fault does not hang on our choice.
GUESSED_TILE_SIZES = (16, 2)
# The code does not say how these relate to each other, so a witness may not rely on choosing them.
UNRELATED = Kind.CONSTEXPR | Kind.OPAQUE


@dataclass(frozen=True, kw_only=True)
class ExactAccess:
    """An access whose address and conditions are all exact."""

    original: Access
    offset: Term
    tile: tuple[Term, ...]  # Its sizes, the last axis first.
    running: tuple[Term, ...]  # When a program is in the grid, and a lane of it executes the access.
    assumed: tuple[Term, ...]  # What the host code has established, and what the kernel asserts.
    guessed: tuple[tuple[Atom, int], ...]  # The tile sizes that no launch fixes.
    # The axes whose id goes through a division or a selection that depends on something that we do not know.
    vague_axes: frozenset[int]
    left_out: tuple[Term, ...] = ()  # The optional index tensors for which a witness passes None.
    machine: tuple[MachineTest, ...] = ()  # The tests that are false where a witness runs.
    is_in_slot: bool = False  # Its offset counts from a start that the program has loaded.
    prepared: Callable[[Term], Term] = field(compare=False)  # Puts another term of the access in the same form.


class ExactTrace:
    """Puts the accesses of one trace in exact form, where they have one."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.is_launched = trace.specialization.grid is not None
        self.facts = Facts.of(trace.conditions)
        self._left_out = _optional_tables(trace, self.facts)
        self.facts = self.facts.assume(algebra.conjunction(*map(algebra.is_none, self._left_out)))
        self._machine = self._pick_machine()
        self._accesses: dict[tuple[Access, int], ExactAccess | None] = {}
        self._dense = self._dense_strides()
        self._sizes: ChoosableSizes | None = None

    def _pick_machine(self) -> tuple[MachineTest, ...]:
        """Take the machine to fail each test by which the wrapper picks a size, and return those.

        A witness needs one value for the size. The last arm is as real as the others, and the least likely to be tried.
        """
        failed = []
        for test in self.trace.specialization.machine_tests:
            if self.facts.decide(test.condition) is None:
                self.facts = self.facts.assume(algebra.negation(test.condition))
                failed.append(test)
        if failed:
            self.facts = with_short_selections(self.trace, self.facts)
        return tuple(failed)

    @property
    def sizes(self) -> ChoosableSizes:
        """Which of the trace's sizes a witness may choose."""
        if self._sizes is None:
            self._sizes = ChoosableSizes(self.trace, self.facts)
        return self._sizes

    def of(self, access: Access, tile_size: int = GUESSED_TILE_SIZES[0]) -> ExactAccess | None:
        """The access in exact form, with `tile_size` for what no launch fixes. None if it hangs on loaded data, say."""
        if (access, tile_size) not in self._accesses:
            self._accesses[access, tile_size] = self._exact_access(access, tile_size)
        return self._accesses[access, tile_size]

    def in_one_slot(
        self, first: Access, second: Access, tile_size: int
    ) -> tuple[ExactAccess | None, ExactAccess | None]:
        """Two accesses from a start that the program has loaded, such as a slot in a pool, counted from that start.

        Both executions have the same start if they agree on the ids by which it is loaded, so those axes are vague.
        """
        start, tests = _loaded_start(first), _tests_of_entries(first)
        if start is None or start == ZERO or (start, tests) != (_loaded_start(second), _tests_of_entries(second)):
            return None, None
        if not self.is_launched or any(term.mentions(Kind.LANE | Kind.PASS) for term in (start, *tests)):
            return None, None
        leaves = start.leaves.union(*[test.leaves for test in tests])
        axes = frozenset(axis for axis, program in enumerate(PROGRAM_IDS) if program in leaves)

        def from_start(access: Access) -> ExactAccess | None:
            assert access.offset is not None
            path = algebra.conjunction(*[test for test in algebra.operands(access.path) if test not in tests])
            exact = self._exact_access(replace(access, offset=access.offset - start, path=path), tile_size)
            return exact and replace(exact, original=access, vague_axes=exact.vague_axes | axes, is_in_slot=True)

        one = from_start(first)
        return one, one if first is second else from_start(second)

    def _exact_access(self, access: Access, tile_size: int) -> ExactAccess | None:
        if access.offset is None or access.shape is None or access.region is None:
            return None
        if (self._left_out or self._machine) and self.facts.decide(access.guard) is False:
            return None
        if access.guard != TRUE and (not self.is_launched or access.guard.mentions(UNRELATED)):
            return None
        facts = self.facts.assume(access.guard)
        sizes = [facts.simplify(size.term) for size in reversed(access.shape)]
        guessed = sorted({leaf for size in sizes for leaf in size.leaves if leaf.op & UNRELATED})
        values, grid = self._values_and_grid(access, facts, dict.fromkeys(guessed, constant(tile_size)))

        def prepared(term: Term) -> Term:
            return substitute(facts.simplify(term), values)

        tile, offset = tuple(map(prepared, sizes)), prepared(access.offset)
        active = [*map(prepared, _when_reached(access)), *_each_below(map(algebra.lane, range(len(tile))), tile)]
        if not self._is_searchable(offset, (*active, *grid)):
            return None
        return ExactAccess(
            original=access,
            offset=offset,
            tile=tile,
            running=(*active, *_each_below(map(of_atom, PROGRAM_IDS), grid)),
            assumed=self._assumed(facts, values, (offset, *active, *grid)),
            guessed=tuple((leaf, tile_size) for leaf in guessed),
            vague_axes=_vague_axes(offset, grid) | self._perhaps_single(offset) | self._perhaps_last(offset, active),
            left_out=self._left_out,
            machine=self._tests_behind(access),
            prepared=prepared,
        )

    def _tests_behind(self, access: Access) -> tuple[MachineTest, ...]:
        """The failed tests of the machine that bear on the access or on the grid."""
        if not self._machine:
            return ()
        specialization = self.trace.specialization
        terms = [access.offset or ZERO, access.guard, *_when_reached(access), *(specialization.grid or ())]
        leaves = {leaf for term in (*terms, *(size.term for size in access.shape or ())) for leaf in term.leaves}
        for leaf, selection in reversed(specialization.condensed):
            if leaf in leaves:
                leaves |= selection.leaves
        return tuple(test for test in self._machine if not leaves.isdisjoint(test.condition.leaves))

    def _values_and_grid(
        self, access: Access, facts: Facts, guesses: dict[Atom, Term]
    ) -> tuple[dict[Atom, Term], tuple[Term, ...]]:
        """The leaves that the search fixes, with their values, and the grid under those."""
        values = self._dense | guesses
        grid = tuple(substitute(facts.simplify(self._extent(axis)), values) for axis in range(3))
        values.update(zip(GRID_SIZES, grid, strict=True))
        if not self.is_launched:
            # Without a launch, a loop's bounds are unrelated to the strides around it.
            values |= {loop.passes: ZERO for loop in access.loops}
        return values, grid

    def _is_searchable(self, offset: Term, bounds: Sequence[Term]) -> bool:
        """Whether all is exact, and the sizes in it, other than strides, are a witness's to choose."""
        if not self.is_exact(offset) or not all(map(self.is_exact, bounds)):
            return False
        return not self.sizes.may_be_restricted((*indices_by_stride(offset).values(), *bounds))

    def _assumed(self, facts: Facts, values: dict[Atom, Term], terms: Sequence[Term]) -> tuple[Term, ...]:
        """What a witness about these terms must keep to, as far as the solver can be told."""
        conditions = [*facts.conditions, *map(facts.simplify, self.trace.stated), *self.sizes.taken_for_granted(terms)]
        substituted = [substitute(condition, values) for condition in conditions]
        return tuple(condition for condition in substituted if is_expressible(condition) and not condition.varies)

    def is_exact(self, term: Term) -> bool:
        return is_expressible(term) and not term.mentions(Kind.CARRIED) and self.trace.per_pass.isdisjoint(term.leaves)

    def _extent(self, axis: int) -> Term:
        """The number of programs on an axis. Where no launch says, it is in use if the kernel reads its id."""
        grid, is_read = self.trace.specialization.grid, axis in self.trace.axes_read
        if grid is not None and (is_read or not self.facts.simplify(grid[axis]).mentions(Kind.OPAQUE)):
            return grid[axis]
        return algebra.grid_size(axis) if is_read else ONE

    def _dense_strides(self) -> dict[Atom, Term]:
        """The caller's strides as a contiguous tensor has them: it may pass one, unless the code says otherwise."""
        if any(map(_may_deny_contiguity, self.trace.conditions)):
            return {}
        dense: dict[Atom, Term] = {}
        for layout in map(self._with_likely_rank, self.trace.specialization.layouts):
            if layout.sizes is not None and layout.strides is not None and layout.start == ZERO:
                for stride, value in zip(layout.strides, contiguous_strides(layout.sizes), strict=True):
                    if stride.atom and stride.atom.op is Kind.STRIDE:
                        dense.setdefault(stride.atom, self.facts.simplify(value))
        return dense

    def _with_likely_rank(self, layout: Layout) -> Layout:
        """The layout with just the axes that the host code names, unless the kernel shows that it has more.

        `row * x.stride(0) + column` does, where the host code names only the first axis.
        """
        if layout.likely is None or not layout.likely.strides:
            return layout
        last = layout.likely.strides[-1].atom
        stepped = (access.offset for access in self.trace.accesses if access.offset and last in access.offset.leaves)
        has_further_axis = any(indices_by_stride(offset).get((), ZERO).varies for offset in stepped)
        return layout if has_further_axis else layout.likely

    def _perhaps_last(self, offset: Term, active: Sequence[Term]) -> frozenset[int]:
        """With no launch, the axes that the offset ignores behind a test such as `pid >= heads`: one id may be left."""
        members = () if self.is_launched else algebra.operands(algebra.conjunction(*active))
        gaps = [member.atom.args[0] for member in members if member.atom and member.atom.op is Op.LE]
        return frozenset(
            axis
            for axis, program in enumerate(PROGRAM_IDS)
            if program not in offset.leaves
            and any(dict(gap.parts).get((program,), 0) < 0 and gap.leaves != {program} for gap in gaps)
        )

    def _perhaps_single(self, offset: Term) -> frozenset[int]:
        """The axes that the offset ignores and that may have one program: `cdiv(K, BK)` with an unknown `BK`."""
        return frozenset(
            axis
            for axis, extent in enumerate(map(self.facts.simplify, self.trace.specialization.grid or ()))
            if PROGRAM_IDS[axis] not in offset.leaves
            and any(atom.args and atom.mentions(Kind.OPAQUE) for atom in extent.atoms)
        )


def _loaded_start(access: Access) -> Term | None:
    """The parts of the address that are loaded entries times strides. None if it has other run-time data."""
    if access.offset is None:
        return None
    start = of_parts(tuple(part for part in access.offset.parts if any(atom.mentions(Op.DATA) for atom in part[0])))
    return start if all(isinstance(atom, Load) or not atom.varies for atom in start.atoms) else None


def _tests_of_entries(access: Access) -> tuple[Term, ...]:
    """The branches on loaded entries that lead to it and that name no id otherwise, as `slot != -1` does."""
    tests = (test for test in algebra.operands(access.path) if test.mentions(Op.DATA))
    return tuple(test for test in tests if _varies_only_by_entries(test))


def _varies_only_by_entries(term: Term) -> bool:
    return all(
        isinstance(atom, Load)
        or not atom.varies
        or (atom.is_condition and all(map(_varies_only_by_entries, atom.args)))
        for atom in term.atoms
    )


def _optional_tables(trace: Trace, facts: Facts) -> tuple[Term, ...]:
    """The wrapper's arguments that may be None, and from which the kernel otherwise loads indices.

    A kernel for ragged batches mostly takes dense ones too, and then its addresses are exact.
    """
    terms = terms_of(trace)
    read = {atom.region for term in terms for atom in term.walk(Op.DATA) if isinstance(atom, Load)}
    tested = {atom.args[0] for term in terms for atom in term.walk(Op.IS_NONE)} if read else set()
    passed = [
        value.term for name, value in trace.specialization.arguments if name in read and isinstance(value, Tensor)
    ]
    optional = [term for term in passed if term in tested and term.atom and term.atom.op is Kind.INPUT]
    return tuple(term for term in optional if facts.decide(algebra.is_none(term)) is None)


def _may_deny_contiguity(condition: Term) -> bool:
    """Whether it is about `is_contiguous()`, and does not simply say that this is true, as `!= 0`."""
    is_negation = condition.atom is not None and condition.atom.op is Op.NOT
    return not is_negation and any(isinstance(leaf, Contiguity) for leaf in condition.leaves)


def _when_reached(access: Access) -> list[Term]:
    """The conditions under which a lane gets to the access, and is not masked off."""
    conditions = [access.mask, access.path, *map(pass_is_reached, access.loops)]
    return conditions + [
        member for member in algebra.operands(access.guard) if member.mentions(Kind.PROGRAM | Kind.PASS)
    ]


def _each_below(indices: Iterable[Term], sizes: Iterable[Term]) -> list[Term]:
    return [algebra.less(index, size) for index, size in zip(indices, sizes, strict=True)]


def pass_is_reached(loop: Loop) -> Term:
    """The condition under which a pass of the loop is surely made.

    A `while` must have made all earlier ones. Its test at both ends shows that if it is linear in the passes.
    Otherwise only the first pass is sure.
    """
    if not loop.is_while:
        return loop.running
    members = [member.atom for member in algebra.operands(loop.running) if loop.passes in member.leaves]
    is_linear = all(
        test and test.op is Op.LE and all(loop.passes not in atom.leaves for atom in test.args[0].atoms)
        for test in members
    )
    first = substitute(loop.running, {loop.passes: ZERO})
    return algebra.conjunction(first, loop.running if is_linear else algebra.equal(of_atom(loop.passes)))


def _vague_axes(offset: Term, grid: tuple[Term, ...]) -> frozenset[int]:
    unknown = UNRELATED | Kind.PARAMETER | Kind.GRID
    axes = set()
    for axis, program in enumerate(PROGRAM_IDS):
        for atom in offset.atoms:
            if program in atom.leaves and (atom.mentions(unknown) or grid[axis].mentions(unknown)):
                axes.add(axis)
    return frozenset(axes)


def indices_by_stride(offset: Term) -> dict[Monomial, Term]:
    """The address as one index per symbolic stride. Equal indices give one cell whatever the strides are."""
    return collected(offset, lambda atom: not atom.varies)
