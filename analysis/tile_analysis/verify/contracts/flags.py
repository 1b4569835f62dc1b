"""A flag of the wrapper that picks how a tensor is addressed, as one that makes a gate a vector or a scalar does.

What one way needs of the tensor's size is no condition on a caller who picks the other.
"""

from tile_analysis.model.accesses import Access
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import Term
from tile_analysis.verify.contracts.naming import can_be_written
from tile_analysis.verify.prove.footprints import Scene


def picked_by(scene: Scene, access: Access) -> Term:
    """The tests of such flags under which the access has the address that it has in this scene. TRUE for none."""
    tests = [test for test in algebra.operands(access.guard) if _has_other_address_without(scene, access, test)]
    for selection in access.offset.walk(Op.SELECT) if access.offset else ():
        test = selection.args[0]
        if not test.varies and (verdict := scene.facts.decide(test)) is not None:
            tests.append(test if verdict else algebra.negation(test))
    return algebra.conjunction(*[test for test in tests if _is_up_to_caller(scene, test)])


def _has_other_address_without(scene: Scene, access: Access, test: Term) -> bool:
    opposite = algebra.negation(test)
    others = (other for other in scene.trace.accesses if other.region == access.region)
    return any(other.offset != access.offset and opposite in algebra.operands(other.guard) for other in others)


def _is_up_to_caller(scene: Scene, test: Term) -> bool:
    """Whether it tests only arguments and their sizes. A condition on an optional tensor has its own test for None."""
    is_on_arguments = all(leaf.op in (Kind.INPUT, Kind.SIZE) for leaf in test.leaves)
    is_plain = not test.varies and not test.mentions(Op.IS_NONE | Op.NEXT_POWER_OF_2)
    return is_on_arguments and is_plain and can_be_written(scene.trace, test)
