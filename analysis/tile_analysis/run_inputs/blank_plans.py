"""What the plans of one draft have in common, whether they call a function or make the launch."""

from tile_analysis.launch.run_comment import RunComment
from tile_analysis.model.accesses import Effect
from tile_analysis.model.values import Symbolic
from tile_analysis.run_inputs.access_terms import reached_accesses
from tile_analysis.run_inputs.calls import Call
from tile_analysis.run_inputs.drafts import Draft
from tile_analysis.run_inputs.index_tensors import has_lost_address, steering_regions
from tile_analysis.run_inputs.records import KernelTraits, Plan
from tile_analysis.symbolic.operations import Op


def blank_plan(comment: RunComment, traits: KernelTraits) -> Plan:
    """A plan with the comment's settings, and no arguments yet."""
    return Plan(
        function=None,
        traits=traits,
        arguments={},
        pinned=[],
        tensors=[],
        grid=[],
        seed=comment.seed,
        reference=comment.reference,
        is_reference_of_function=False,
        rtol=comment.rtol,
        atol=comment.atol,
        is_scrutinised=False,
        is_rejected=False,
        is_strict=False,
        is_misfit=False,
        inputs=[],
        comment="",
        notes=[],
    )


def traits_of(draft: Draft, general: Call) -> KernelTraits:
    """What a job must know of the kernel's text. `general` is the launch before its wrapper's inputs were chosen."""
    accesses = [access for access in reached_accesses(draft.scalars.trace) if access.region]
    steered_by: dict[str, set[str]] = {}
    for access in accesses:
        steered_by.setdefault(str(access.region), set()).update(steering_regions(access))
        if has_lost_address(access):
            steered_by[str(access.region)].update(tensor["name"] for tensor in draft.tensors if tensor["is_made_up"])
    rounded = {name: value.term.atom for name, value in general.values.items() if isinstance(value, Symbolic)}
    return KernelTraits(
        written=sorted({str(access.region) for access in accesses if access.effect is not Effect.READ}),
        steered_by={name: sorted(indices) for name, indices in steered_by.items() if indices},
        padded_tiles=[name for name, atom in rounded.items() if atom and atom.op is Op.NEXT_POWER_OF_2],
    )
