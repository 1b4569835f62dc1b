"""The job's top level: it takes a request, finds a way to reach the kernel, and gives a report."""

import triton

from tile_analysis.run_inputs.records import Plan, has_chosen_inputs
from tile_server.run.job.allocating import Allocations, before_patching_torch
from tile_server.run.job.channel import Channel
from tile_server.run.job.compile_report import describe_compile
from tile_server.run.job.coverage import Coverage
from tile_server.run.job.devices import Machine
from tile_server.run.job.dtypes import note_uncompilable_dtypes
from tile_server.run.job.exceptions import described
from tile_server.run.job.executions import Execution, execute_plan
from tile_server.run.job.loading import Sources
from tile_server.run.job.manners import Manner, Workshop
from tile_server.run.job.messages import Refusal, Report, Request, blank_report
from tile_server.run.job.pretending import keep_launches_in_sight
from tile_server.run.job.sweeping import Sweep
from tile_server.run.job.tuning import note_where_configs_are_made
from tile_server.run.job.verdicts import conclude, doubt_about_call, has_done_nothing, note_what_never_ran

_OLDEST_TRITON = (3, 6)


def execute(request: Request, channel: Channel) -> Report:
    """Carry out a request. Whatever goes wrong is in the report."""
    report, sources = blank_report(request["kind"], request["kernel"], request["path"]), Sources(request)
    report["triton"], report["function"] = triton.__version__, request["function"]
    try:
        _fill_in(report, _set_up(report, request, channel, sources))
    except Refusal as refusal:
        report["ok"], report["message"] = False, str(refusal)
    except Exception as failure:
        report["ok"], report["message"] = False, f"The {request['kind']} could not be set up: {described(failure)}"
    if not report["ok"] and {fault["kind"] for fault in report["faults"]} <= {"compile", "error"}:
        report["notes"] += sources.failures.notes()
    if dropped := sources.dropped_decorators.get(request["kernel"] or ""):
        why = sources.failures.blame(str(request["kernel"]))
        report["notes"].append(f"The kernel was defined without `@{'` and `@'.join(dropped)}`: {why}.")
    report["notes"] += request["notes"]
    return report


def _set_up(report: Report, request: Request, channel: Channel, sources: Sources) -> Workshop:
    """Patch torch and Triton, and choose the device. None of the user's files is imported yet."""
    if tuple(map(int, triton.__version__.split(".")[:2])) < _OLDEST_TRITON:
        raise Refusal(
            f"This needs Triton 3.6 or newer, not {triton.__version__}. Upgrade it, or change the `python` setting."
        )
    report["inputs"], report["comment"] = request["plans"][0]["inputs"], request["plans"][0]["comment"]
    sources.set_environment()
    before_patching_torch()
    keep_launches_in_sight()
    note_where_configs_are_made(request["sources"])
    machine, is_run = Machine(request), request["kind"] == "run"
    report["target"], report["device"] = machine.target, machine.name if is_run else None
    if is_run and not machine.has_gpu:
        why = "As asked, no GPU was used" if request["device"] == "cpu" else "There is no GPU"
        report["notes"].append(f"{why}, so this is Triton's interpreter, and nothing was timed.")
    channel.send(stage="importing the file")
    return Workshop(request, channel, machine, sources, Allocations())


def _fill_in(report: Report, shop: Workshop) -> None:
    """Make the first call, and then those with other inputs."""
    request = shop.request
    plans = request["gpu_plans"] if shop.machine.has_gpu and request["gpu_plans"] else request["plans"]
    execution = _first_telling(report, shop, plans)
    conclude(report, shop, execution)
    if request["kind"] == "compile":
        describe_compile(report, shop, execution)
    is_worth_shrinking = request["sweeps"] and execution.faults and execution.plan["function"]
    if request["kind"] != "run" or execution.broke_the_gpu or not (report["ok"] or is_worth_shrinking):
        return
    plan = execution.plan
    if request["sweeps"]:
        Sweep(shop, report, execution).run()
    elif plan["is_scrutinised"]:
        Sweep(shop, report, execution).scrutinise()
    if report["ok"]:
        note_what_never_ran(report, shop.coverage.never_ran())
        if not request["sweeps"] and not any(row["origin"] in ("comment", "witness") for row in plan["inputs"]):
            note_uncompilable_dtypes(report, shop, plan)


def _first_telling(report: Report, shop: Workshop, plans: list[Plan]) -> Execution:
    """Execute the plans in turn, until one says something of the kernel. Raises `Refusal` if none does."""
    request = shop.request
    for plan in plans:
        is_last, function = plan is plans[-1], plan["function"]
        wants_backward = bool(plan["reference"] or request["function"])
        manner = Manner(runs=request["kind"] == "run", is_brief=request["sweeps"], wants_backward=wants_backward)
        shop.coverage = Coverage()
        try:
            execution = execute_plan(shop, plan, manner)
        except Refusal as refusal:
            if is_last or function is None:
                raise
            doubt: str | None = str(refusal)
        else:
            is_last |= execution.broke_the_gpu
            doubt = doubt_about_call(shop, execution)
            if doubt is None and not is_last and has_chosen_inputs(plan) and has_done_nothing(shop, execution):
                doubt = "under the chosen inputs it wrote nothing"
            if doubt is None:
                report["printed"] = execution.printed
                return execution
        assert function is not None and doubt is not None
        if is_last:
            raise Refusal(
                f"`{function['name']}` was called, but {doubt.rstrip('.')}. Give its inputs in a run comment."
            )
        report["notes"].append(f"The run does not go through `{function['name']}`, since {doubt.rstrip('.')}.")
    raise Refusal("There is no plan to run.")
