"""A flag of the wrapper that picks how a tensor is addressed, as one that makes a gate a vector or a scalar does.

What one way needs of the tensor's size is no condition on a caller who picks the other.
"""

from tile_analysis.model.accesses import Access
from tile_analysis.model.needs import Need, Topic
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import TRUE, Term
from tile_analysis.verify.contracts.naming import can_be_written
from tile_analysis.verify.prove.footprints import Scene


def require_where_picked(scene: Scene, access: Access, need: Need) -> None:
    """Give the scene a need of an access, for the callers whose flags pick it. What both ways need is given once."""
    picked = _picked_by(scene, access)
    if picked == TRUE:
        scene.assumptions[need] = None
        return
    listed = {own._replace(span=None): own for own in scene.assumptions if isinstance(own, Need)}
    other_way = listed.get(_only_if(algebra.negation(picked), need)._replace(span=None))
    if other_way is not None:
        del scene.assumptions[other_way]
    is_for_all = other_way is not None or need._replace(span=None) in listed
    scene.assumptions[need if is_for_all else _only_if(picked, need)] = None


def _only_if(test: Term, need: Need) -> Need:
    """The need, for the callers who pass a test. One on sizes stays a term, which callers are held against."""
    if need.topic is not Topic.SIZE:
        return need._replace(template="({}) or " + need.template, terms=(algebra.negation(test), *need.terms))
    size, extent = need.terms
    condition = algebra.disjunction(algebra.negation(test), algebra.at_most(extent, size))
    return need._replace(template="{}", terms=(condition,))


def _picked_by(scene: Scene, access: Access) -> Term:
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
