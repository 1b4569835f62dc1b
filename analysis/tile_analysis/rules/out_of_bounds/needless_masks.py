"""When an access does not need the mask that its index has elsewhere, so that a condition on sizes excuses nothing."""

from tile_analysis.model.accesses import Access
from tile_analysis.rules.out_of_bounds.missing_mask import lanes_masked_elsewhere
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import ZERO, Term, of_atom
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.prove.footprints import Footprint, Scene
from tile_analysis.verify.prove.polynomials import coefficient, collected, common_factor, split_multiples


def lacks_no_mask(inquiry: Inquiry, access: Access) -> bool:
    """Whether each such index stays below its size anyway, or is a column in rows that have room for the whole tile."""
    lacked = lanes_masked_elsewhere(inquiry.trace, access)

    def holds(case: Scene) -> bool:
        indices = [(case.prepared(index, access), case.prepared(size, access)) for index, size in lacked]
        return all(
            _stays_below(footprint, index, size) or _has_room_in_its_row(footprint, index)
            for footprint in case.footprints(access)
            for index, size in indices
        )

    return not lacked or inquiry.scene.proves([access], holds)


def _stays_below(footprint: Footprint, index: Term, size: Term) -> bool:
    """Whether the digit of the address that has this index's lane does, as in the tiles before a masked last one."""
    if footprint.prover.less(index, size):
        return True
    lane = next((atom for atom in index.atoms if atom.op is Kind.LANE), None)
    step = ZERO if lane is None else coefficient(footprint.offset, lane)
    if step == ZERO:
        return False
    # The size may be that of the last tile, which is what is left of the whole axis.
    lengths = [size, *(of_atom(atom) for atom in size.atoms if not atom.args and not atom.varies)]
    for length in (length for length in dict.fromkeys(lengths) if length not in (ZERO, *footprint.tile)):
        _, digit = split_multiples(split_multiples(footprint.offset, step)[0], length)
        if lane in digit.atoms and footprint.prover.within(digit, ZERO, length):
            return True
    return False


def _has_room_in_its_row(footprint: Footprint, index: Term) -> bool:
    """For `row * 64 + lane`, where the lane is no part of a longer index."""
    if index.atom is None or index.atom.op is not Kind.LANE:
        return False
    steps = collected(footprint.offset, lambda atom: atom.varies)
    others = [step for variables, step in steps.items() if variables and variables != (index.atom,)]
    if not others:
        return False
    width = common_factor(others)
    _, column = split_multiples(footprint.offset, width)
    return index.atom in column.atoms and footprint.prover.within(column, ZERO, width)
