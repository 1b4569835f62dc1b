"""What a last attempt at a proof may ask of a caller's sizes. Each is a line of the contract, and excuses no mask.

- Heads that the kernel puts in groups of `query_heads // key_heads` fill those groups.
- A tile whose size the caller gives is cut into whole smaller tiles.
- A size that the kernel is not given equals that of the same axis of another input, which it is given.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from tile_analysis.model.accesses import Access
from tile_analysis.model.needs import Need, Topic
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import Dim
from tile_analysis.symbolic.operations import QUOTIENTS, Kind, Op
from tile_analysis.symbolic.terms import ONE, Atom, Term, of_atom
from tile_analysis.verify.aliasing import layouts_of
from tile_analysis.verify.contracts.naming import can_be_written
from tile_analysis.verify.prove.footprints import Scene
from tile_analysis.verify.trace_terms import index_conditions_of


def holds_for_agreeing_sizes(scene: Scene, accesses: Sequence[Access], holds: Callable[[Scene], bool]) -> bool:
    """Whether a claim about some accesses holds under those conditions. If so, the scene gets them as needs."""
    conditions = _agreements(scene, accesses)
    before = dict(scene.assumptions)
    if not conditions or not holds(scene.case(algebra.conjunction(*conditions))):
        return False
    for condition in _those_needed(scene, conditions, holds, before):
        scene.assumptions[Need(Topic.SIZE, "{}", (condition,), span=accesses[0].span)] = None
    return True


def _those_needed(
    scene: Scene, conditions: list[Term], holds: Callable[[Scene], bool], before: dict[str | Need, None]
) -> list[Term]:
    """Drop each condition that the claim holds without, since correct inputs may break it.

    The scene is left with the assumptions from `before`, those of the last proof, and the fuel that the first has left.
    """
    fuel, relied_on = scene.fuel.left, dict(scene.assumptions)
    for condition in tuple(conditions):
        others = [other for other in conditions if other != condition]
        scene.rely_only_on(before)
        if others and holds(scene.case(algebra.conjunction(*others))):
            conditions, relied_on = others, dict(scene.assumptions)
    scene.rely_only_on(relied_on)
    scene.fuel.left = fuel
    return conditions


def _agreements(scene: Scene, accesses: Sequence[Access]) -> list[Term]:
    """The conditions that bear on these accesses, and that the visible code leaves to callers."""
    terms = [*(scene.trace.specialization.grid or ())]
    for access in accesses:
        terms += [access.offset or ONE, *index_conditions_of(access)]
    terms = list(map(scene.facts.simplify, terms))
    quotients = dict.fromkeys(atom for term in terms for atom in term.walk(QUOTIENTS) if not atom.varies)
    found = [*_whole_groups(scene, quotients), *_whole_tiles(quotients), *_like_axes(scene, accesses, terms)]
    agreed, facts = [], scene.facts
    for condition in dict.fromkeys(found):
        if facts.decide(condition) is None and can_be_written(scene.trace, condition):
            agreed.append(condition)
            facts = facts.assume(condition)
    return agreed


def _is_from_caller(term: Term) -> bool:
    return term.atom is not None and term.atom.op in (Kind.SIZE, Kind.INPUT)


def _divides(divisor: Term, dividend: Term) -> Term:
    return algebra.equal(algebra.floormod(dividend, divisor))


def _whole_groups(scene: Scene, quotients: Iterable[Atom]) -> Iterator[Term]:
    """For `a // b` of two sizes, unless `b` is that of a tile. `n // BLOCK` leaves a tail that the kernel must mind."""
    tiles = {size.term for access in scene.trace.accesses for size in access.shape or ()}
    for dividend, divisor in (quotient.args for quotient in quotients):
        if _is_from_caller(dividend) and _is_from_caller(divisor) and divisor not in tiles:
            yield _divides(divisor, dividend)


def _whole_tiles(quotients: Collection[Atom]) -> Iterator[Term]:
    """For `cdiv(chunk, 16)` or `cdiv(chunk, min(chunk, 16))`, where there is a `cdiv(n, chunk)` too."""
    counts = [(quotient.args[0] - quotient.args[1] + 1, quotient.args[1]) for quotient in quotients]
    tiles = {divisor for length, divisor in counts if _is_from_caller(length) and _is_from_caller(divisor)}
    for tile, divisor in counts:
        if tile not in tiles:
            continue
        if divisor.atom and divisor.atom.op is Op.MIN and tile in divisor.atom.args:
            divisor = next(argument for argument in divisor.atom.args if argument != tile)
        if divisor.value or _is_from_caller(divisor):
            yield _divides(divisor, tile)


def _like_axes(scene: Scene, accesses: Sequence[Access], terms: Sequence[Term]) -> Iterator[Term]:
    """For each size of an accessed tensor that nothing in the kernel depends on."""
    offsets = (access.offset for access in scene.trace.accesses if access.offset)
    given = scene.bounding_leaves.union(*[scene.facts.simplify(offset).leaves for offset in offsets])
    used = _input_sizes(terms)
    layouts = [layout for access in accesses for layout in layouts_of(scene.trace, access.region)]
    own = _input_sizes([scene.facts.simplify(size) for layout in layouts for size in layout.sizes or ()])
    for size in (size for size in own if size not in given):
        alike = [other for other in used if other.axis == size.axis and other not in own]
        if len(alike) == 1:
            yield algebra.equal(of_atom(size), of_atom(alike[0]))


def _input_sizes(terms: Sequence[Term]) -> list[Dim]:
    leaves = {leaf for term in terms for leaf in term.leaves}
    return sorted(leaf for leaf in leaves if isinstance(leaf, Dim) and leaf.op is Kind.SIZE)
