"""A trial in Triton's interpreter: its trace, and what to say of how that has ended."""

import traceback
from collections.abc import Container

from tile_analysis.run_inputs.records import Plan
from tile_server.run.job.buffers import Buffers
from tile_server.run.job.exceptions import described, fault_of
from tile_server.run.job.interpreting import interpret_launch
from tile_server.run.job.launches import Launch
from tile_server.run.job.manners import Manner, Workshop
from tile_server.run.job.messages import Fault
from tile_server.run.job.objections import with_objection
from tile_server.run.job.tracing import TraceOptions, Tracer, UnknownAddress

_SHARE_FOR_PROGRAMS = 0.8  # Of the timeout. The interpreter starts no further program after that.
_DESCRIPTOR_CHECKS = ("validate", "materialize_pointers")  # In Triton's interpreter.


def traced(
    shop: Workshop, plan: Plan, manner: Manner, launch: Launch, buffers: Buffers, sample_seconds: float
) -> tuple[Tracer, Exception | None]:
    """Interpret a launch. Returns its trace, and what has ended it early. With a GPU, a sample of programs will do."""
    has_gpu, seconds = shop.machine.has_gpu, shop.seconds_left(_SHARE_FOR_PROGRAMS)
    if has_gpu:
        seconds = min(seconds, sample_seconds)
    options = TraceOptions(
        paths={*shop.request["sources"], launch.function.fn.__code__.co_filename},
        seconds=min(seconds, manner.seconds or seconds),
        is_sample=has_gpu,
        is_strict=plan["is_strict"] and shop.sources.is_the_kernel(launch.function),
        addressed=[] if has_gpu else shop.allocations.addressed,
        lane_poison=manner.lane_poison,
    )
    tracer, failure = Tracer(buffers, launch.grid, options), None
    try:
        interpret_launch(launch.function, launch.bound, tracer, shop.coverage)
    except Exception as raised:
        failure = raised
    shop.coverage.storing_lines |= tracer.storing_lines
    shop.coverage.is_partial |= not tracer.is_complete and not manner.is_brief
    return tracer, failure


def as_kernel_fault(failure: Exception, paths: Container[str]) -> Fault | None:
    """A failing `assert` in the kernel, or a descriptor that the hardware refuses. Any other failure is ours."""
    if not isinstance(failure, AssertionError):
        return None
    fault, raised_in = fault_of(failure, paths), traceback.extract_tb(failure.__traceback__)[-1]
    if raised_in.name in _DESCRIPTOR_CHECKS:
        return with_objection({**fault, "message": f"the hardware refuses this descriptor: its {failure}"}, failure)
    return fault if raised_in.filename in paths or raised_in.name == "create_assert" else None


def notes_on_trace(shop: Workshop, tracer: Tracer, has_faults: bool) -> list[str]:
    notes = [] if has_faults else _repeat_notes(tracer)
    if not tracer.program_count:
        notes.append("The grid is empty, so no program ran.")
    if "race" in tracer.excusable:
        notes.append(excuse_for(shop, *tracer.excusable["race"]))
    return notes


def _repeat_notes(tracer: Tracer) -> list[str]:
    return [
        f"At line {line}, {count} lanes store the value that another program has already stored there. The verdicts "
        "count that as a race, but under these inputs it changes no result."
        for line, count in tracer.repeated_stores.most_common(1)
        if count
    ]


def notes_on_sample(tracer: Tracer, failure: Exception | None) -> list[str]:
    """What a report lacks since the trace beside a launch on the GPU was not whole."""
    if failure:
        return [f"The interpreter could not trace it ({described(failure)}), so there are no rates and no map."]
    if not (tracer.is_complete and tracer.has_histories):
        return [
            "Only some programs were traced, so the rates are estimates, there is no map, and a race may be missed."
        ]
    return []


def excuse_for(shop: Workshop, fault: Fault, indices: list[str]) -> str:
    """Describe a fault that may come only from the index values that we made up."""
    names = " and ".join(f"`{index}`" for index in indices)
    place = f",{shop.place_of(fault)}" if fault["line"] else ""
    return (
        f"Under the values chosen for {names}{place}, {fault['message']}. Callers may never pass such values, so "
        f"give real ones in a run comment, as in `{indices[0]}=int32.values(0, 5, 9)`."
    )


def why_stopped(shop: Workshop, tracer: Tracer, failure: Exception | None) -> str:
    """Why a trace with no fault has not come to its end, and what to do."""
    if failure is None:
        return (
            f"The interpreter got through only {tracer.finished_programs:,} of {tracer.program_count:,} programs "
            "in time. Give smaller inputs, or raise `run-timeout`."
        )
    fault = fault_of(failure, tracer.options.paths)
    if isinstance(failure, UnknownAddress):
        return (
            f"It follows a pointer that it made from an integer{shop.place_of(fault)}. No wrapper that could be "
            "called gives that address, so this kernel can only be compiled."
        )
    return (
        f"It compiles, but Triton's interpreter stops{shop.place_of(fault)} with {fault['message'].rstrip('.')}. "
        "Run it on a GPU; `run-prefix` reaches one elsewhere."
    )
