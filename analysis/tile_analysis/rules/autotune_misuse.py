"""`autotune-misuse`: `autotune` or `heuristics` is set up wrongly."""

from collections.abc import Iterator, Sequence

from tile_analysis.check.checks import one_for_each_message
from tile_analysis.check.judged_scenarios import first_configs
from tile_analysis.check.kernels import KernelReport
from tile_analysis.host.values import Autotune, Kernel
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.findings import Code, Finding, Note, Severity
from tile_analysis.model.sources import Taint
from tile_analysis.model.values import Symbolic
from tile_analysis.rules.rule import Page, Rule
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import ZERO
from tile_analysis.verify.aliasing import overlaps, reached
from tile_analysis.verify.trace_terms import all_sources

PAGE = Page(
    summary="`autotune` or `heuristics` is set up wrongly",
    severity="error; warning for an argument that is not restored, or an ignored option; hint for a missing key",
    explanation=(
        "They must stand above `@triton.jit`. From Triton 3.9, the names in `key`, `reset_to_zero` and "
        "`restore_value` must be parameters; before, only the last two, and only with several configs. The autotuner "
        "runs a kernel many times, so an argument that it adds to or updates in place must be named in one of the "
        "two. An update that only selects or clamps changes nothing the second time, and is not reported; nor is one "
        "with a single config, or a hook. `num_warps` and `num_stages` inside a config's dict are overridden by the "
        "config's own options."
    ),
    wrong="""
        @triton.autotune([triton.Config({})], key=["size"])
        @triton.jit
        def k(out_ptr, n):
            pass
    """,
    right="""
        @triton.autotune([triton.Config({})], key=["n"])
        @triton.jit
        def k(out_ptr, n):
            pass
    """,
)


# Doing any other atomic twice leaves what doing it once does.
_ACCUMULATING = ("atomic_add", "atomic_xor")


def _repeated_updates(kernel: Kernel, trace: Trace) -> Iterator[Finding]:
    """The arguments that the kernel changes, and that the autotuner does not restore between the runs that it times."""
    autotuner = next((layer for layer in kernel.layers if isinstance(layer, Autotune)), None)
    if autotuner is None or not _times_without_hooks(autotuner):
        return
    restored = {name for option, name in autotuner.named_parameters if option != "key"}
    accesses = reached(trace)
    for access in accesses:
        if access.region is None or access.effect is Effect.READ or access.guard.mentions(Kind.OPAQUE):
            continue
        if any(overlaps(trace, access.region, name) for name in restored):
            continue
        if verb := _update(trace, access, accesses):
            restored.add(access.region)  # One finding for each argument.
            yield _finding(autotuner, access, verb)


def _times_without_hooks(autotuner: Autotune) -> bool:
    """Whether it may have several configs to time, and has no hook, which may restore anything."""
    configs = autotuner.configs or ()
    return not autotuner.may_restore and len(configs) != 1 and not any(config.has_hook for config in configs)


def _finding(autotuner: Autotune, access: Access, verb: str) -> Finding:
    if access.effect is Effect.ATOMIC:
        advice = f'pass `reset_to_zero=["{access.region}"]` to triton.autotune'
        advice += ", or `restore_value` if it does not start at zero"
    else:
        advice = f'pass `restore_value=["{access.region}"]` to triton.autotune'
    return Finding(
        Code.AUTOTUNE_MISUSE,
        Severity.WARNING,
        access.span,
        f"the autotuner runs this kernel many times to time it, and each run {verb} `{access.region}` again",
        help=advice,
        notes=(Note("the autotuner is at {place}", autotuner.span),),
        calls=access.calls,
    )


def _update(trace: Trace, access: Access, accesses: Sequence[Access]) -> str | None:
    """A verb for how the access makes a cell's new value depend on the one it had before the launch, if it does."""
    same_memory = [other for other in accesses if overlaps(trace, other.region, access.region)]
    # A store that a constexpr picks instead of the update, as `if SPLIT_K == 1:` does, resets nothing.
    compiled = Facts().assume(access.guard)
    resets = [
        other
        for other in same_memory
        if other is not access and _overwrites(other) and compiled.decide(other.guard) is not False
    ]
    if access.op.endswith(_ACCUMULATING):
        adds_nothing = access.value is not None and access.value.term == ZERO
        return None if resets or adds_nothing else "adds to"
    sources = all_sources(trace, access.sources)
    if access.effect is not Effect.WRITE or Taint.ALTERED not in sources:
        return None
    for read in same_memory:
        if read.source in sources and _is_in_place(trace, read, access) and _reads_old_value(read, access, resets):
            return "updates"
    return None


def _overwrites(access: Access) -> bool:
    return access.effect is Effect.WRITE or access.op in ("atomic_xchg", "atomic_store")


def _is_in_place(trace: Trace, read: Access, store: Access) -> bool:
    shared = overlaps(trace, read.region, store.region)
    return read.offset == store.offset and any(overlap.is_certain and overlap.shift == ZERO for overlap in shared)


def _reads_old_value(read: Access, store: Access, resets: Sequence[Access]) -> bool:
    """Whether the read sees what was there before the launch. What the kernel has written itself is scratch space."""
    for reset in resets:
        shares_loop = bool(read.loops) and reset.loops[:1] == read.loops[:1]
        if reset.position <= read.position or shares_loop:
            return False
    # A read that skips some passes, such as the first, may see only what the store has left.
    of_read, of_store = (
        set(algebra.operands(algebra.conjunction(access.full_path, access.mask))) for access in (read, store)
    )
    return not any(loop.passes in condition.leaves for loop in read.loops for condition in of_read - of_store)


def _keys_left_out(kernel: KernelReport, decorated: Kernel | None) -> Iterator[Finding]:
    """A constexpr that the wrapper's caller picks and that decides how long a loop runs, but that is no key."""
    tuner = next((layer for layer in decorated.layers if isinstance(layer, Autotune)), None) if decorated else None
    keys = {name for option, name in tuner.named_parameters if option == "key"} if tuner else set()
    if tuner is None or not keys or len(tuner.configs or ()) < 2:
        return
    for scenario in first_configs(kernel):
        trace = scenario.trace
        in_loops = {leaf for access in trace.accesses for loop in access.loops for leaf in loop.running.leaves}
        arguments = trace.specialization.arguments
        constexprs = {name: value.term for name, value in arguments if isinstance(value, Symbolic)}
        keyed = {leaf for name in keys & constexprs.keys() for leaf in constexprs[name].leaves}
        for name, term in constexprs.items():
            if term.atom and term.atom.op is Kind.INPUT and term.atom in in_loops - keyed:
                message = f"`{name}` decides how long a loop runs, but is no key, so all its values share one config"
                yield Finding(Code.AUTOTUNE_MISUSE, Severity.HINT, tuner.span, message, help="add it to `key`")
                return


# `launch/autotuners.py` reports the faults that make a decorator raise.
RULE = Rule(
    code=Code.AUTOTUNE_MISUSE,
    page=PAGE,
    in_trace=_repeated_updates,
    in_definition=_keys_left_out,
    merge=one_for_each_message,
)
