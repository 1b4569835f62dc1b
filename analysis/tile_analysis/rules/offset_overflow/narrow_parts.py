"""The sums and products in an address that are computed in 32 bits, and whether each is proved to fit."""

from collections.abc import Iterator
from typing import NamedTuple

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access
from tile_analysis.model.marks import marks_of
from tile_analysis.model.sources import Mark, Trait
from tile_analysis.model.values import Tensor
from tile_analysis.symbolic.atoms import PROGRAM_IDS, Load
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.names import Name
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import ONE, Atom, Term, constant, of_atom
from tile_analysis.text.memos import once_per_object
from tile_analysis.verify.aliasing import layout_of
from tile_analysis.verify.counterexample.choosable_sizes import CHOOSABLE
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.prove.in_bounds import stays_inside
from tile_analysis.verify.trace_terms import all_sources, closed
from tile_analysis.verify.variables import conditions_on, private_leaves, shared_leaves

TOO_LARGE = constant(2**31)


class NarrowPart(NamedTuple):
    """A sum or a product in an access's address that is computed in 32 bits."""

    access: Access
    mark: Mark
    term: Term


def narrow_parts(trace: Trace, access: Access) -> Iterator[tuple[Mark, Term]]:
    """The sums and products in an address that are computed in 32 bits, and grow with a program id or a pass."""
    if access.offset is None or access.shape is None or access.region is None:
        return
    variables = private_leaves(access.offset)
    for mark in marks_of(all_sources(trace, access.addressing, through_reads=False), Trait.NARROW):
        term = closed(trace, mark.term)
        if _is_pointer(term, access.offset):
            continue
        is_followed = all(is_read(trace, atom) for atom in term.walk(Op.DATA))
        if is_followed and term.mentions(Kind.PROGRAM | Kind.PASS | Op.DATA) and private_leaves(term) <= variables:
            yield mark, term


def is_read(trace: Trace, atom: Atom) -> bool:
    """Whether it is a loaded integer. One whose address is too long to keep is mere data, but a load still gives it."""
    return isinstance(atom, Load) or (atom.op is Op.DATA and atom.name in _names_read(trace))


@once_per_object
def _names_read(trace: Trace) -> set[Name]:
    results = (event.result for event in trace.events if event.op == "load")
    atoms = (result.term.atom for result in results if isinstance(result, Tensor) and result.term)
    return {atom.name for atom in atoms if atom}


def _is_pointer(term: Term, offset: Term) -> bool:
    """Whether a sum holds the pointer that the offset counts from, which its type may not have shown."""
    addends = (monomial[0] for monomial, factor in term.parts if factor == 1 and len(monomial) == 1)
    # An optional pointer is among the leaves of its own offset, if that depends on whether it is given.
    optional = {test.args[0].atom for test in offset.walk(Op.IS_NONE)} - set(offset.atoms)
    return any(addend in optional or not shared_leaves(of_atom(addend)) <= offset.leaves for addend in addends)


def fits(inquiry: Inquiry, part: NarrowPart) -> bool:
    """Whether it is proved to stay below 2^31: by itself, or as an offset into a tensor that is small enough."""
    if part.term.mentions(Op.DATA):
        layout = layout_of(inquiry.trace, part.access.region)
        return layout is not None and inquiry.facts.interval(layout.length)[1] <= 2**31
    if has_no_bound(inquiry, part):
        return False
    scene, access = inquiry.scene, part.access
    value, footprints = scene.prepared(part.term, access), scene.footprints(access)
    # Of most kernels' sizes nothing is said, which spares the prover.
    bounded = shared_leaves(*filter(_is_upper_bound, scene.conditions))
    needed = (shared_leaves(value, *conditions_on(value, footprint.conditions)) for footprint in footprints)
    if not any(sizes <= bounded for sizes in needed):
        return not footprints
    if all(footprint.prover.less(value, TOO_LARGE) for footprint in footprints):
        return True
    layout = layout_of(inquiry.trace, access.region)
    if layout is None or not layout.is_contiguous:
        return False
    is_small = scene.prover.at_most(scene.prepared(layout.elements, access), TOO_LARGE)
    return is_small and stays_inside(scene, access, layout, solver=None)


def has_no_bound(inquiry: Inquiry, part: NarrowPart) -> bool:
    """Whether it is reached, and grows with a size that nothing bounds. That is usual, and spares all the preparing."""
    access, grid = part.access, inquiry.trace.specialization.grid
    facts = inquiry.facts.assume(access.guard)
    reaching = (access.mask, access.path, *(loop.running for loop in access.loops))
    if grid is None or inquiry.facts.decide(access.guard) is False or False in map(facts.decide, reaching):
        return False
    value = facts.simplify(part.term)
    extents = [facts.simplify(size) for program, size in zip(PROGRAM_IDS, grid, strict=True) if program in value.leaves]
    if ONE in extents:
        return False
    sizes = {leaf for leaf in shared_leaves(value, *extents) if leaf.op & (CHOOSABLE | Kind.OPAQUE)}
    return not sizes <= _possibly_bounded(facts)


@once_per_object
def _possibly_bounded(facts: Facts) -> set[Atom]:
    conditions = [*facts.conditions, *map(facts.simplify, facts.conditions)]
    return shared_leaves(*filter(_is_upper_bound, conditions))


def _is_upper_bound(condition: Term) -> bool:
    """Whether it may be one, as `n <= 4096` and `n in (64, 128)` are."""
    atom = condition.atom
    return atom is not None and (atom.op is Op.OR or (atom.op is Op.LE and atom.args[0].offset < 0))
