"""A mask that a constexpr turns off, as in `mask=None if EVEN else at < n`."""

import ast

from tile_analysis.kernel import names
from tile_analysis.kernel.state import KernelState
from tile_analysis.model.branch_merging import alternatives, settle
from tile_analysis.model.dtypes import BOOL
from tile_analysis.model.values import UNKNOWN, Choice, Tensor, Unbound, Value
from tile_analysis.ops.arguments import is_none
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.terms import TRUE


def evaluate_mask(state: KernelState, node: ast.expr) -> Value:
    """Evaluate the mask of an access. Where it is None, all its lanes are true."""
    value = state.evaluate_choice(node)
    choice = value if isinstance(value, Choice) else names.alternatives(state, node)
    arms = alternatives(choice) if choice else []
    masks = [arm for arm in arms if isinstance(arm, Tensor) and arm.dtypes == BOOL]
    if choice is None or not masks or len(masks) == len(arms) or not all(arm in masks or is_none(arm) for arm in arms):
        return (state.settle_at(node, value) or UNKNOWN) if isinstance(value, Choice) else value
    all_true = Tensor(BOOL, masks[0].shape, TRUE)

    def as_mask(arm: Value, _: Facts) -> Value | None:
        return None if isinstance(arm, Unbound) else all_true if is_none(arm) else arm

    return state.record_merge(node, masks, settle(choice, state.facts, as_mask) or UNKNOWN)
