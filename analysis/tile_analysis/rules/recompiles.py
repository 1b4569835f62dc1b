"""`recompiles`: a constexpr follows a size that changes from call to call."""

from collections.abc import Iterator

from tile_analysis.check.contracts import Speller
from tile_analysis.check.judged_scenarios import first_configs
from tile_analysis.check.kernels import KernelReport, Scenario
from tile_analysis.check.written_launches import written_launch
from tile_analysis.host.values import Autotune, Kernel
from tile_analysis.launch.records import Role
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.model.values import Symbolic, Tensor
from tile_analysis.rules.rule import Page, Rule
from tile_analysis.symbolic.atoms import Dim, Numel, TensorProperty
from tile_analysis.symbolic.operations import QUOTIENTS, Op
from tile_analysis.symbolic.terms import Atom, Term
from tile_analysis.verify.contracts.tiling import rank_of

RECOMPILES = "recompiles"
PAGE = Page(
    summary="A constexpr follows a size that changes from call to call",
    severity="hint; warning if it is an autotune key, and the kernel takes that size at run time too",
    explanation=(
        "Each new value of a constexpr compiles the kernel again, and each new value of an autotune key times every "
        "config again. A size is taken to change if it counts the rows or the elements of the wrapper's first tensor, "
        "and the grid is made of its tiles. A power of two, a flag or a count of large buckets takes few values, and "
        "is fine."
    ),
    wrong="""
        @triton.jit
        def k(x_ptr, N: tl.constexpr, BLOCK: tl.constexpr):
            at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
            tl.store(x_ptr + at, 0, mask=at < N)


        def clear(x):
            assert x.is_contiguous()
            k[(triton.cdiv(x.numel(), 64),)](x, x.numel(), BLOCK=64)
    """,
    right="""
        @triton.jit
        def k(x_ptr, n, BLOCK: tl.constexpr):
            at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
            tl.store(x_ptr + at, 0, mask=at < n)


        def clear(x):
            assert x.is_contiguous()
            k[(triton.cdiv(x.numel(), 64),)](x, x.numel(), BLOCK=64)
    """,
)
_LARGE_BUCKET = 1024


def _findings(kernel: KernelReport, decorated: Kernel | None) -> Iterator[Finding]:
    """One for each kernel: the first warning, or else the first hint."""
    layers = decorated.layers if decorated else ()
    tuner = next((layer for layer in layers if isinstance(layer, Autotune)), None)
    scenarios = [scenario for scenario in first_configs(kernel) if scenario.role is Role.MAIN]
    found = [finding for scenario in scenarios for finding in _of_launch(kernel, scenario, tuner)]
    yield from sorted(found, key=lambda finding: finding.severity.rank)[:1]


def _of_launch(kernel: KernelReport, scenario: Scenario, tuner: Autotune | None) -> Iterator[Finding]:
    assert scenario.launch is not None
    arguments, written = scenario.trace.specialization.arguments, written_launch(scenario.launch)
    at_run_time = {value.term.atom for _, value in arguments if isinstance(value, Tensor) and value.term}
    lengths = _lengths(scenario, at_run_time)
    parameters = {node.arg: node for node in kernel.definition.node.args.args}
    for name, value in arguments:
        if not isinstance(value, Symbolic) or name not in parameters:
            continue
        followed = lengths.intersection(_followed_sizes(value.term))
        text = followed and Speller(scenario).number(value.term)
        if not text:
            continue
        is_key = tuner is not None and ("key", name) in tuner.named_parameters and len(tuner.configs or ()) != 1
        if not is_key and all(isinstance(size, Dim) and size.axis == 1 for size in followed):
            continue  # It may as well be a count of heads.
        notes = [Note("it is passed at {place}", written.span_of(name))] if written else []
        notes += [Note("it is a key at {place}", tuner.span)] if tuner and is_key else []
        work = "compiles and times every config" if is_key else "compiles the kernel"
        yield Finding(
            RECOMPILES,
            Severity.WARNING if is_key and followed & at_run_time else Severity.HINT,
            kernel.definition.chunk.span(parameters[name]),
            f"`{name}` is `{text}`, so each new value of that {work} again",
            help="make it a run-time parameter, or round it with triton.next_power_of_2",
            notes=tuple(notes),
        )


def _lengths(scenario: Scenario, at_run_time: set[Atom | None]) -> set[Atom]:
    """The sizes of the wrapper's first tensor that are taken to change."""
    root = scenario.launch and scenario.launch.root
    inputs = [name for name in root.signature.names if name not in ("self", "cls", "ctx")] if root else []
    grid = scenario.trace.specialization.grid or ()
    tiled = {leaf for extent in grid for atom in extent.walk(QUOTIENTS) for leaf in atom.args[0].leaves}
    found = set[Atom]()
    for leaf in tiled:
        if isinstance(leaf, TensorProperty) and [leaf.tensor.shown] == inputs[:1]:
            is_count = isinstance(leaf, Numel) or (isinstance(leaf, Dim) and leaf.axis == 0)
            if is_count or (
                isinstance(leaf, Dim) and leaf.axis == 1 and leaf in at_run_time and rank_of(scenario.trace, leaf) > 2
            ):
                found.add(leaf)
    return found


def _followed_sizes(term: Term) -> Iterator[Atom]:
    """The leaves for which a term takes ever new values."""
    for atom in term.atoms:
        if not atom.args:
            yield atom
        elif (
            atom.op & QUOTIENTS and (atom.args[1].value or 1) < _LARGE_BUCKET and not atom.mentions(Op.NEXT_POWER_OF_2)
        ):
            yield from _followed_sizes(atom.args[0])


RULE = Rule(code=RECOMPILES, page=PAGE, in_definition=_findings)
