"""From an execution to the report's verdict: what is the kernel's fault, and what only our choice of inputs."""

import ast
from collections.abc import Iterator

from tile_analysis.run_inputs.records import Plan, has_chosen_inputs, spelt_arguments
from tile_server.run.job.coverage import is_store
from tile_server.run.job.executions import Execution
from tile_server.run.job.function_reference import reference_faults
from tile_server.run.job.jit_functions import def_line
from tile_server.run.job.manners import Workshop
from tile_server.run.job.messages import NOT_TRIED, Fault, NeverRan, Report, blank_row
from tile_server.run.job.reproductions import comment_to_repeat
from tile_server.run.job.rewriting import tree_of
from tile_server.run.job.text import place_of
from tile_server.run.job.trials import Trial, best_of

_MOST_FAULTS, _MOST_LISTED_LINES = 10, 12
_TINY_MS = 0.02
_NOTHING_WRITTEN = (
    "It wrote nothing under these inputs, so the run shows nothing. Give inputs that reach a store in a run comment."
)


def doubt_about_call(shop: Workshop, execution: Execution) -> str | None:
    """Why a call of a host function says nothing of the kernel, if so. A function further in may do better."""
    plan, observed, home = execution.plan, execution.observed, shop.request["path"]
    stopper, is_chosen = observed.stopper, has_chosen_inputs(plan)
    if plan["function"] is None:
        return None
    if stopper and stopper.launch.function.__name__ in shop.sources.dropped_decorators and not stopper.row["grid"]:
        return f"`{stopper.launch.function.__name__}` lacks what its decorators would have given it"
    if execution.raised and not observed.trials and (is_chosen or not execution.is_accident):
        return f"it raised{place_of(execution.raised, home)} {execution.raised['message']}"
    if stopper and stopper.faults and is_chosen:
        fault, name = stopper.faults[0], stopper.launch.function.__name__
        is_ill_typed = fault["kind"] == "compile" and not plan["is_rejected"]
        if not observed.trials or (is_ill_typed and stopper in observed.trials):
            return f"under the chosen inputs, `{name}` fails{place_of(fault, home)}: {fault['message']}"
        if fault["kind"] == "stray" and (guessed := _unfitted_inputs(execution, stopper)):
            return f"`{name}` strays in a tensor that may take its size from `{guessed[0]}`, whose shape is a guess"
    if stopper and stopper.obstacle and not observed.trials:
        return f"`{stopper.launch.function.__name__}` could not be run first. {stopper.obstacle}"
    if not observed.trials and not execution.faults:
        return f"it did not launch {_kernel_name(shop)}"
    return None


def _unfitted_inputs(execution: Execution, trial: Trial) -> list[str]:
    """The inputs of guessed shape that a launch does not get, if it strays only in tensors that the wrapper has made.

    The others have been fitted to its accesses. These may have given an earlier launch's output the wrong size.
    """
    owners = [(region, execution.inputs.owner_of(region.tensor.source)) for region in trial.regions]
    if any(region.strays and owner for region, owner in owners):
        return []
    chosen = {row["name"] for row in execution.plan["inputs"] if row["origin"] == "chosen"}
    passed = {owner["name"] for _, owner in owners if owner}
    return [tensor["name"] for tensor in execution.plan["tensors"] if tensor["name"] in chosen - passed]


def _kernel_name(shop: Workshop) -> str:
    return f"`{shop.request['kernel']}`" if shop.request["kernel"] else "a kernel"


def has_done_nothing(shop: Workshop, execution: Execution) -> bool:
    """Whether the kernel has stores, and has made none."""
    trials, made = execution.observed.trials, execution.observed.made
    if not (trials and execution.manner.runs and best_of(trials).row["ok"]):
        return False
    function = trials[0].launch.function
    if any(trial.has_written for trial in made if shop.request["function"] or trial.launch.function is function):
        return False
    trees = [tree_of(function.src, def_line(function)), *shop.coverage.functions.values()]
    return bool(execution.plan["traits"]["written"]) or any(is_store(node) for tree in trees for node in ast.walk(tree))


def conclude(report: Report, shop: Workshop, execution: Execution) -> None:
    """Fill in the report. Its outputs are those of the config that is shown: a faulty one, or else the fastest."""
    plan, observed = execution.plan, execution.observed
    describe_inputs(report, execution)
    report["launches"] = observed.rows
    if observed.trials:
        _show(report, shop, execution, best_of(observed.trials))
    faults, obstacle = _judged(report, shop, execution)
    faults = faults or reference_faults(shop, execution)
    if not (faults or obstacle) and has_done_nothing(shop, execution):
        obstacle = _NOTHING_WRITTEN
    report["faults"] = _distinct_faults(faults)[:_MOST_FAULTS]
    report["ok"], report["message"] = not (faults or obstacle), faults[0]["message"] if faults else obstacle
    report["notes"] += _advice(plan, report)


def _distinct_faults(faults: list[Fault]) -> list[Fault]:
    """The first of each kind on each line. Those with no line are told apart by their messages."""
    firsts: dict[object, Fault] = {}
    for fault in faults:
        firsts.setdefault((fault["kind"], fault["path"], fault["line"] or fault["message"]), fault)
    return list(firsts.values())


def describe_inputs(report: Report, execution: Execution) -> None:
    """As they were in the end: a tensor may have grown, and a config may have set what the plan had a value for."""
    plan = execution.plan
    unused, spelt = execution.entry.supplied.difference(plan["pinned"]), spelt_arguments(plan)
    grown = {tensor["name"] for tensor in plan["tensors"]} & spelt.keys()
    rows = [row for row in plan["inputs"] if row["name"] not in unused]
    report["inputs"] = [{**row, "value": spelt[row["name"]]} if row["name"] in grown else row for row in rows]
    report["function"] = plan["function"]["name"] if plan["function"] else None
    is_reshaped = bool(plan["function"]) and report["inputs"] != rows
    report["comment"] = comment_to_repeat(plan) if is_reshaped else plan["comment"]
    report["notes"] += plan["notes"]


def _show(report: Report, shop: Workshop, execution: Execution, shown: Trial) -> None:
    observed = execution.observed
    shown.row["shown"] = True
    report["kernel"] = report["kernel"] or shown.launch.function.__name__
    report["configs"], report["outputs"] = [trial.row for trial in observed.trials], shown.outputs
    report["grid"], report["time_ms"] = shown.row["grid"], shown.row["time_ms"]
    report["notes"] += shown.notes
    report["printed"] += shown.printed
    if observed.untried:
        why = "the GPU faulted" if observed.trials[-1].broke_the_gpu else "they would not fit in `run-timeout`"
        report["notes"].append(
            f"{len(observed.untried)} of {observed.config_count} configs were not tried, since {why}."
        )
        report["configs"] += [{**blank_row(name), "message": NOT_TRIED} for name in observed.untried]
    scratch = getattr(shown.compiled.metadata, "global_scratch_size", 0) if shown.compiled else 0
    if scratch and not any("set_allocator" in line for lines in shop.request["sources"].values() for line in lines):
        report["notes"].append("It needs scratch memory, which this run provides. Call `triton.set_allocator` first.")


def _judged(report: Report, shop: Workshop, execution: Execution) -> tuple[list[Fault], str | None]:
    """The faults, and what else has kept the run from its end."""
    observed, home, stopper = execution.observed, shop.request["path"], execution.observed.stopper
    viable = [trial for trial in observed.trials if not trial.is_tuned_away]
    faults = [*execution.faults, *(fault for trial in viable if trial is not stopper for fault in trial.faults)]
    is_about_kernel = shop.request["function"] is None and bool(observed.trials)
    is_later_kernel = is_about_kernel and stopper and not shop.sources.is_the_kernel(stopper.launch.function)
    if stopper and is_later_kernel and (not stopper.faults or has_chosen_inputs(execution.plan)):
        # The inputs were not chosen to suit that one.
        name, place = stopper.launch.function.__name__, place_of(stopper.faults[0], home) if stopper.faults else ""
        report["notes"].append(f"The call ended at a later launch, of `{name}`{place}: {stopper.row['message']}")
        return [], None
    if stopper and all(fault["kind"] == "race" for fault in faults) and (name := _misshapen(execution, stopper)):
        for trial in observed.trials:
            if trial.faults:
                trial.row["message"] = f"the shape of `{name}` is too small"
        return [], (
            f"Programs overlap in `{name}`, whose shape is a guess that has proved too small. Give it in a run comment."
        )
    if execution.raised and not execution.is_accident:
        raised = f"`{report['function']}` raised{place_of(execution.raised, home)} {execution.raised['message']}"
        if not is_about_kernel:
            return faults, raised if report["function"] else execution.raised["message"]
        report["notes"].append(f"After the launch, {raised}")
    return faults, stopper.obstacle if stopper else None


def _misshapen(execution: Execution, trial: Trial) -> str | None:
    """An input that has a race, and that had to grow. The strides of its guessed shape then let its rows overlap."""
    for region in trial.tracer.regions if trial.tracer else ():
        owner = execution.inputs.owner_of(region.tensor.source)
        has_race = region.history is not None and bool(region.history.in_race.any())
        if has_race and owner and owner.get("has_grown") and len(owner["shape"]) > 1:
            return owner["name"]
    return None


def _advice(plan: Plan, report: Report) -> Iterator[str]:
    """Notes on where better inputs would give a result that says more."""
    if report["time_ms"] is not None and report["time_ms"] < _TINY_MS:
        yield "A launch this short hardly fills the GPU. Give larger sizes to measure its speed."
    is_chosen = any(row["origin"] == "chosen" for row in plan["inputs"])
    if is_chosen and any(fault["kind"] != "reference" for fault in report["faults"]):
        yield "Some inputs were chosen. If no caller passes such values, give real ones in a comment."
    if is_chosen and any(output["nan"] for output in report["outputs"]):
        yield "NaNs may come from the chosen data. `.rand()` in a comment makes a tensor positive."


def note_what_never_ran(report: Report, gaps: list[NeverRan]) -> None:
    report["never_ran"] = gaps
    listed = [f"the {gap['what']}{place_of(gap, report['path'])}" for gap in gaps[:_MOST_LISTED_LINES]]
    more = f", and {len(gaps) - len(listed)} more" if len(gaps) > len(listed) else ""
    if gaps:
        report["notes"].append(f"Never ran: {', '.join(listed)}{more}.")
