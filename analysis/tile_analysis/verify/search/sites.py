"""An access as the search sees it: conditions that are exact, over sizes that a witness may choose."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import prod

from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model import algebra
from tile_analysis.model.accesses import Access, Loop
from tile_analysis.model.algebra import substitute
from tile_analysis.model.facts import Facts
from tile_analysis.model.launches import contiguous_strides
from tile_analysis.model.terms import ONE, TRUE, ZERO, Atom, Kind, Monomial, Term, constant, of_atom
from tile_analysis.model.values import PROGRAM_SOURCES
from tile_analysis.verify.proofs.polynomials import collected
from tile_analysis.verify.sharing import layout_of
from tile_analysis.verify.smt import is_expressible
from tile_analysis.verify.terms_of import limits_of, terms_of
from tile_analysis.verify.variables import is_private, shared_leaves

# A tile size that no launch fixes must go wrong at each of these, so that the fault does not hang on our choice.
GUESSED_TILE_SIZES = (16, 2)
# The code does not say how these relate to each other, so a witness may not rely on choosing them.
UNRELATED = (Kind.CONSTEXPR, Kind.OPAQUE)
FREE = (Kind.SIZE, Kind.INPUT)


@dataclass(frozen=True)
class Site:
    access: Access
    offset: Term
    tile: tuple[Term, ...]  # Its sizes, the last axis first.
    active: tuple[Term, ...]  # When a lane of a program executes the access.
    grid: tuple[Term, ...]
    assumed: tuple[Term, ...]  # What the host code has established, and what the kernel asserts.
    guessed: tuple[tuple[Atom, int], ...]  # The tile sizes that no launch fixes.
    # The axes whose id goes through a division or a selection that depends on something that we do not know.
    doubtful_axes: frozenset[int]
    prepared: Callable[[Term], Term] = field(compare=False)  # Puts another term of the access in the same form.

    @property
    def running(self) -> list[Term]:
        inside = (algebra.less(of_atom(each), extent) for each, extent in zip(PROGRAM_SOURCES, self.grid, strict=True))
        return [*self.active, *inside]


class Sites:
    def __init__(self, trace: Trace) -> None:
        self.trace, self.is_launched = trace, trace.specialization.grid is not None
        self.facts = Facts.of(trace.conditions)
        self._sites: dict[tuple[Access, int], Site | None] = {}
        self._dense = self._dense_strides()
        self._doubted = self._doubted_names()
        self._owners, self._rows = self._equal_sizes(), self._whole_rows()
        self._limits = shared_leaves(*map(self.facts.simplify, limits_of(trace)))
        self._followed = self._limits | shared_leaves(*map(self.facts.simplify, trace.specialization.grid or ()))

    def of(self, access: Access, tile_size: int = GUESSED_TILE_SIZES[0]) -> Site | None:
        """None if the access depends on something that we cannot reason about, such as loaded data."""
        if (access, tile_size) not in self._sites:
            self._sites[access, tile_size] = self._site(access, tile_size)
        return self._sites[access, tile_size]

    def _site(self, access: Access, tile_size: int) -> Site | None:
        if access.offset is None or access.shape is None or access.region is None:
            return None
        if access.guard != TRUE and (not self.is_launched or access.guard.mentions(*UNRELATED)):
            return None
        facts = self.facts.assume(access.guard)
        sizes = [facts.simplify(size.term) for size in reversed(access.shape)]
        guessed = sorted({leaf for size in sizes for leaf in size.leaves if leaf.op in UNRELATED})
        values = self._dense | dict.fromkeys(guessed, constant(tile_size))
        grid = tuple(substitute(facts.simplify(self._extent(axis)), values) for axis in range(3))
        values |= {Atom(Kind.GRID, str(axis)): extent for axis, extent in enumerate(grid)}
        if not self.is_launched:
            # Without a launch, a loop's bounds are unrelated to the strides around it.
            values |= {loop.passes: ZERO for loop in access.loops}

        def prepared(term: Term) -> Term:
            return substitute(facts.simplify(term), values)

        tile, offset = tuple(map(prepared, sizes)), prepared(access.offset)
        reached = [access.mask, access.path, *map(passes_run, access.loops)]
        reached += [each for each in algebra.operands(access.guard) if each.mentions(Kind.PROGRAM, Kind.PASS)]
        active = [*map(prepared, reached), *(algebra.less(algebra.lane(axis), size) for axis, size in enumerate(tile))]
        terms = (offset, *active, *grid)
        if not all(map(self.is_exact, terms)) or self.is_doubted((*indices_by_stride(offset).values(), *terms[1:])):
            return None
        assumed = [*(substitute(each, values) for each in facts.conditions), *map(prepared, self.trace.stated)]
        assumed += [*_exact_divisions(terms), *(substitute(each, values) for each in self._rows)]
        return Site(
            access,
            offset,
            tile,
            tuple(active),
            grid,
            tuple(each for each in assumed if is_expressible(each) and not any(map(is_private, each.atoms()))),
            tuple((each, tile_size) for each in guessed),
            _doubtful_axes(offset, grid) | self._perhaps_single(offset),
            prepared,
        )

    def is_exact(self, term: Term) -> bool:
        return is_expressible(term) and not term.mentions(Kind.CARRIED) and self.trace.per_pass.isdisjoint(term.leaves)

    def _extent(self, axis: int) -> Term:
        """Where the launch does not say, an axis is in use if the kernel reads its program id."""
        grid, is_read = self.trace.specialization.grid, axis in self.trace.axes_read
        if grid is not None and (is_read or not grid[axis].mentions(Kind.OPAQUE)):
            return grid[axis]
        return algebra.grid_size(axis) if is_read else ONE

    def _dense_strides(self) -> dict[Atom, Term]:
        """Where the strides are the caller's, it may pass a contiguous tensor, unless the code says otherwise."""
        tests = (each.atom for each in self.trace.conditions if "is_contiguous()" in each.key)
        if any(atom is None or atom.op != "not" for atom in tests):
            return {}
        dense: dict[Atom, Term] = {}
        for layout in (each.likely or each for each in self.trace.specialization.layouts):
            if layout.sizes is not None and layout.strides is not None and layout.start == ZERO:
                for stride, value in zip(layout.strides, contiguous_strides(layout.sizes), strict=True):
                    if stride.atom and stride.atom.op == Kind.STRIDE:
                        dense.setdefault(stride.atom, self.facts.simplify(value))
        return dense

    def _doubted_names(self) -> set[str]:
        doubted = set(self.trace.specialization.doubted)
        for condition in (*self.trace.conditions, *self.trace.stated):
            names = [leaf.name for leaf in condition.leaves if leaf.op in FREE]
            if not is_expressible(condition):
                doubted.update(names if ":data(" not in condition.key else ())
            else:
                # While a tensor's rank is unknown, its leading sizes may be all that it has, or not.
                doubted.update(f"{name.partition('.shape[')[0]}.numel()" for name in names if _is_leading(name))
        return doubted

    def _whole_rows(self) -> list[Term]:
        """A tensor of unknown rank holds a whole number of its trailing axes."""
        leaves = sorted(leaf for leaf in shared_leaves(*terms_of(self.trace)) if leaf.op == Kind.SIZE)
        rows = {
            count: prod(
                (of_atom(each) for each in leaves if "[-" in each.name and owner(each) == owner(count)), start=ONE
            )
            for count in leaves
            if "numel()" in count.name
        }
        whole = (algebra.equal(algebra.floormod(of_atom(count), row)) for count, row in rows.items())
        return [self.facts.simplify(each) for each in whole]

    def _equal_sizes(self) -> dict[Atom, set[str]]:
        """For a size that the code has compared, the tensors that are known to have it."""
        owners: dict[Atom, set[str]] = {}
        for leaf in (each for each in shared_leaves(*self.trace.conditions) if each.op == Kind.SIZE):
            if (kept := self.facts.simplify(of_atom(leaf)).atom) is not None:
                owners.setdefault(kept, {owner(kept)}).add(owner(leaf))
        return owners

    def is_doubted(self, terms: Iterable[Term]) -> bool:
        """Whether a size in these terms may be restricted in a way that the solver would not be told of."""
        chosen = (leaf for each in terms for leaf in each.leaves if leaf.op in FREE)
        return any(leaf.name in self._doubted or owner(leaf) in self._doubted for leaf in chosen)

    def are_independent(self, leaves: set[Atom], region: str | None) -> bool:
        """Whether a witness may give these sizes any values.

        Wrappers seldom assert that two tensors match. So the sizes must be one tensor's, or the code must treat
        them as different: it keeps an index under a size of each, and compares them or allocates the region by them.
        """
        if any(leaf.op not in FREE for leaf in leaves) or self.is_doubted(map(of_atom, leaves)):
            return False
        tensors: dict[str, set[Atom]] = {}
        for leaf in (each for each in leaves if each.op == Kind.SIZE):
            tensors.setdefault(owner(leaf), set()).add(leaf)
        # `x.shape[1]` may be all of `x.numel()`, or the same number as `x.shape[-1]`.
        if any(len({_is_leading(each.name) for each in sizes}) > 1 for sizes in tensors.values()):
            return False
        owners = [self._owners.get(leaf, {owner(leaf)}) for leaf in leaves]
        if not owners or set.intersection(*owners):
            return True
        layout = layout_of(self.trace, region)
        compared = shared_leaves(*[each for each in self.trace.conditions if _compares_two_tensors(each)])
        if (
            len(tensors) > 1
            and not (layout and layout.is_allocated)
            and any(map(compared.isdisjoint, tensors.values()))
        ):
            return False
        return leaves <= self._followed and all(not self._limits.isdisjoint(sizes) for sizes in tensors.values())

    def _perhaps_single(self, offset: Term) -> frozenset[int]:
        """Ignored axes like `cdiv(K, BK)` with an unknown `BK`, which is often chosen so that there is one program."""
        return frozenset(
            axis
            for axis, extent in enumerate(self.trace.specialization.grid or ())
            if PROGRAM_SOURCES[axis] not in offset.leaves
            and any(atom.args and of_atom(atom).mentions(Kind.OPAQUE) for atom in extent.atoms())
        )


def _compares_two_tensors(condition: Term) -> bool:
    atoms = condition.atom.args[0].atoms() if condition.atom and condition.atom.op == "le" else ()
    return len({owner(atom) for atom in atoms if atom.op == Kind.SIZE}) > 1


def _exact_divisions(terms: Iterable[Term]) -> list[Term]:
    """Whoever writes `heads // groups` or `width // 2` expects nothing to remain, and seldom asserts it."""
    quotients = {
        atom: None for term in terms for atom in term.walk() if atom.op in ("div", "floordiv") and not is_private(atom)
    }
    return [
        algebra.equal(algebra.floormod(dividend, divisor))
        for dividend, divisor in (each.args for each in quotients)
        if len(dividend.parts) == 1 and (divisor.value == 2 or (divisor.atom and divisor.atom.op in FREE))
    ]


def _is_leading(name: str) -> bool:
    return ".shape[" in name and ".shape[-" not in name


def owner(leaf: Atom) -> str:
    """The tensor that a size belongs to."""
    return leaf.name.rpartition(".")[0] if leaf.op == Kind.SIZE else leaf.name


def passes_run(loop: Loop) -> Term:
    """When a pass surely runs. A `while` must have run all earlier ones, which its ends show only if it is linear."""
    if not loop.is_while:
        return loop.running
    members = [each.atom for each in algebra.operands(loop.running) if loop.passes in each.leaves]
    is_linear = all(
        atom and atom.op == "le" and all(loop.passes not in each.leaves for each in atom.args[0].atoms())
        for atom in members
    )
    first = substitute(loop.running, {loop.passes: ZERO})
    return algebra.conjunction(first, loop.running if is_linear else algebra.equal(of_atom(loop.passes)))


def _doubtful_axes(offset: Term, grid: tuple[Term, ...]) -> frozenset[int]:
    vague = (*UNRELATED, Kind.PARAMETER, Kind.GRID)
    compound = [of_atom(atom) for atom in offset.atoms() if atom.args]
    return frozenset(
        axis
        for axis, program in enumerate(PROGRAM_SOURCES)
        for term in compound
        if program in term.leaves and (term.mentions(*vague) or grid[axis].mentions(*vague))
    )


def indices_by_stride(offset: Term) -> dict[Monomial, Term]:
    """The address as one index per symbolic stride. Equal indices give one cell whatever the strides are."""
    return collected(offset, lambda atom: not is_private(atom))
