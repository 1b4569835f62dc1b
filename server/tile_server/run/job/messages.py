"""What a job is asked, and what it answers. docs/json.md describes the report."""

from typing import Literal, TypedDict

from tile_analysis.run_inputs.records import Input, Plan

EVENT_MARK = "tile-lsp-event "  # Starts each line of ours, since a login shell may print to the same stream.
EVENTS_FLAG = "--events"
NOT_TRIED = "not tried"  # The message of a config for which the job had no time.
Number = float | int | str  # JSON has no NaN and no infinity, so those are strings.
FaultKind = Literal["compile", "stray", "race", "reference", "error", "tuning", "poison", "nan", "difference"]
# What Triton has against a launch that it refuses, where that is one of the usual things.
Objection = Literal["static-assert", "tile-size", "none-argument", "resources", "assembler"]
Cause = Literal["alignment", "mask", "stride", "index", "clamp", "reversal"]  # Of a narrow access.
Source = Literal["argument", "variable", "expression", "constant"]  # Of the value that is to blame for that.


class Request(TypedDict):
    """All that a job is told: which kernel, the text of the files that it needs, and the inputs."""

    kind: str
    kernel: str | None  # None for a function whose launches could not be followed.
    kernel_path: str | None
    kernel_line: int | None
    function: str | None  # The host function that the user has asked for, if any.
    path: str  # The file, and the line in it, of what the user has asked for.
    line: int
    script: str | None  # The file of which only the statements that the run needs are executed.
    modules: dict[str, str | None]  # For the kernel's and the functions' files: the dotted name, if in a package.
    search_path: list[str]
    separator: str  # In all these paths. The job may be on another system.
    device: str
    target: str
    timeout: float
    config: int | None  # The only autotune config to try, from 1.
    sweeps: bool
    wants_listings: bool  # Of a compile: the IR, and a second compile at ragged sizes. A batch does without them.
    plans: list[Plan]  # The ways to reach the kernel, the best first.
    gpu_plans: list[Plan]  # With the file's own sizes, where they are too large for the interpreter.
    variations: list[Plan]
    sources: dict[str, list[str]]  # The lines of the file, and of the project's files that it needs.
    skipped_imports: dict[str, list[tuple[int, int]]]  # In each file, the lines and columns of names not to import.
    notes: list[str]  # For the report: which files the job carries, and which it lacks.


class _OptionalFaultKeys(TypedDict, total=False):
    """A job may run on Python 3.10, which lacks `NotRequired`."""

    objection: Objection


class Fault(_OptionalFaultKeys):
    """Something wrong that a job has found in the kernel, and where."""

    kind: FaultKind
    message: str
    path: str | None
    line: int | None


class Stray(TypedDict):
    """One lane that is outside its tensor."""

    offset: int
    program: list[int]
    line: int | None
    access: str


class CellMap(TypedDict):
    """A picture of which program wrote each cell of an output."""

    rows: int
    columns: int
    step: list[int]
    wrapped: bool
    owners: list[int]
    programs: list[list[int]]
    conflicts: list[int]
    strays: list[Stray]


class Output(TypedDict):
    """A summary of one tensor that the kernel writes."""

    name: str
    dtype: str
    shape: list[int]
    min: Number | None
    max: Number | None
    first: list[Number]
    nan: int
    inf: int
    cells: int
    unwritten: int | None
    stray: int
    conflicts: int | None
    max_error: Number | None
    matches: bool | None
    map: CellMap | None


class Place(TypedDict):
    """A line of the user's."""

    path: str
    line: int


class Slowness(TypedDict):
    """What keeps an access from being as wide as its tile allows."""

    cause: Cause
    name: str | None  # The argument or the variable to blame.
    multiple: int  # What the compiler would have to know that `name`, or a constant, is a multiple of. Or else 0.
    source: Source
    also_mask: bool  # Once the alignment is mended, the mask will keep it narrow.
    best_bytes: int


class Fact(Place, total=False):
    """What the compiler has made of one op. `op`, `column`, `callers` and `summary` are always there."""

    op: Literal["load", "store", "atomic", "dot", "loop", "convert"]
    column: int  # From 1.
    callers: list[Place]  # If it is in a helper, the calls that lead there, the innermost first.
    summary: str  # A few words, for the end of its line.
    instructions: int  # How many the listing has for it.
    # Of an access.
    vector_bytes: int  # What one instruction moves for one thread. For TMA, the whole tile.
    thread_bytes: int  # What one thread moves in all.
    coalesced: bool
    transfer: Literal["direct", "async", "tma"]
    slowness: Slowness | None
    # Of a dot.
    instruction: str
    shape: list[int]  # M, N and K.
    instruction_shape: list[int] | None
    dtype: str
    # Of a loop.
    stages: int
    # Of a layout conversion through shared memory.
    bytes: int


class ListingLines(Place):
    """Some lines of a listing, counted from 1, that come from one line of the user's."""

    first: int
    last: int


class CompileHint(Place):
    """Advice from a compile, under one of the codes of the check."""

    code: Literal["slow-access", "no-tensor-cores", "register-spill", "resource-limit"]
    message: str
    slowness: Slowness | None


class Specialised(TypedDict):
    """The run-time arguments whose values Triton has built into the code, and those that it knows nothing of."""

    multiples_of_16: list[str]  # For a tensor, its address.
    ones: list[str]
    others: list[str]


class ConfigRow(TypedDict):
    """The resources and the times of one autotune config."""

    name: str
    ok: bool
    message: str | None
    shown: bool
    tuned_away: bool  # Of a compile: it fails in a way that makes an autotuner go on to the next config.
    grid: list[int] | None
    time_ms: float | None
    spread_ms: list[float] | None
    gb_per_s: float | None
    tflop_per_s: float | None
    warps: int | None
    registers: int | None
    spills: int | None
    shared: int | None
    shared_limit: int | None
    occupancy: float | None  # The share of a multiprocessor's warps that can be resident.
    limited_by: str | None  # Such as "registers". None at full occupancy.
    place: Place | None  # Where the config is made.
    code: dict[str, str] | None
    lines: dict[str, list[ListingLines]] | None  # For each listing in `code`.
    facts: list[Fact]


class LaunchRow(TypedDict):
    """One launch that the function has made, at this line of host code."""

    kernel: str
    path: str | None
    line: int | None
    grid: list[int] | None
    ok: bool


class NeverRan(Place):
    """A store that no lane has made, or a branch that no program has taken."""

    what: Literal["store", "branch"]


class Uncompilable(TypedDict):
    """A dtype under which the kernel does not compile."""

    dtype: str
    message: str
    path: str | None
    line: int | None


class Assumption(TypedDict):
    """An input that fails, and that the wrapper lets through though no caller in sight passes the like."""

    message: str
    comment: str


class SweepSummary(TypedDict):
    """What a sweep has tried."""

    tried: int
    rejected: int  # By the wrapper, or since they broke a relation between the arguments.
    untried: int  # For lack of time, or after a fault.
    assumptions: list[Assumption]
    test: str | None  # For pytest, with the shrunk input.


class Report(TypedDict):
    """All that a job answers."""

    kind: str
    kernel: str | None
    function: str | None
    path: str | None
    ok: bool
    message: str | None
    device: str | None
    triton: str | None
    target: str | None
    grid: list[int] | None
    time_ms: float | None
    inputs: list[Input]
    comment: str | None
    configs: list[ConfigRow]
    outputs: list[Output]
    launches: list[LaunchRow]
    never_ran: list[NeverRan]
    uncompilable: list[Uncompilable]
    sweep: SweepSummary | None
    specialised: Specialised | None
    hints: list[CompileHint]
    faults: list[Fault]
    notes: list[str]
    printed: str
    text: str


class Refusal(Exception):
    """Nothing can be run. The message says why, and what to do."""


def placeless_fault(kind: FaultKind, message: str) -> Fault:
    return Fault(kind=kind, message=message, path=None, line=None)


def blank_report(kind: str, kernel: str | None, path: str | None, message: str | None = None) -> Report:
    return Report(
        kind=kind, kernel=kernel, path=path, ok=False, message=message, device=None, triton=None, target=None,
        grid=None, time_ms=None, inputs=[], comment=None, configs=[], outputs=[], faults=[], notes=[], printed="",
        text="", function=None, launches=[], never_ran=[], uncompilable=[], sweep=None, specialised=None, hints=[],
    )  # fmt: skip


def blank_row(name: str) -> ConfigRow:
    return ConfigRow(
        name=name, ok=False, message=None, shown=False, grid=None, time_ms=None, spread_ms=None, gb_per_s=None,
        tflop_per_s=None, registers=None, spills=None, shared=None, shared_limit=None, code=None,
        occupancy=None, limited_by=None, place=None, lines=None, facts=[], tuned_away=False, warps=None,
    )  # fmt: skip
