"""Replay warnings through the real wrappers of released libraries, and say which show their fault.

    python benchmarks/witnesses.py benchmarks/witnesses.toml FOLDER... [--only TEXT...]

Each FOLDER holds whole unpacked wheels, one to a subfolder. The kernels run in Triton's interpreter, and those with
block pointers need Triton 3.6. FlagGems needs sqlalchemy, PyYAML and `GEMS_VENDOR=nvidia`. An entry of the file has:

- `at`: the warning's file and line.
- `call`: statements over that file's globals. They call the wrapper at the witness's sizes.
- `shows`: one of the keys of `JUDGES`.
- `n` and `control`, if the call uses `n`: the value that should show the fault, and one that must not.
- `program`: the one that shows a wrap, if that is not the grid's last, `[-1, -1, -1]`.
"""

import argparse
import ast
import contextlib
import functools
import importlib
import importlib.machinery
import math
import re
import sys
import tomllib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, cast

import numpy as np
import torch
import triton
from triton.compiler.errors import CompileTimeAssertionFailure

from tile_server.run.job.channel import place_in
from tile_server.run.job.coverage import Coverage
from tile_server.run.job.devices import Machine
from tile_server.run.job.interpreting import _argument, _interpreted_language
from tile_server.run.job.launches import CompiledStandIn, Launch
from tile_server.run.job.messages import Request
from tile_server.run.job.patching import replaced
from tile_server.run.job.pretending import keep_launches_in_sight
from tile_server.run.job.tracing import Array, Tracer
from tile_server.run.job.tuning import TunedLaunch, tuner_classes

ZONE = 1 << 48  # Each argument has this many addresses, so that a lane names it however far it strays.
WARP = 32
Entry = dict[str, Any]


class Access(NamedTuple):
    """One load or store by one program."""

    program: tuple[int, ...]
    is_write: bool
    line: int | None
    tensor: str
    lanes: Array  # The active ones.
    cells: Array
    strays: Array  # The cells that are outside the tensor's storage.
    stored: Array  # Empty for a load.


class Enough(BaseException):
    """Ends the wrapper, which would go on to touch all of a huge tensor."""


class Recorder:
    """Takes the place of a run's tracer. It copies no tensor, so the memory of a huge one is never committed."""

    def __init__(
        self, path: str, poisoned_line: int | None = None, only_program: Sequence[int] = (), only_compiles: bool = False
    ) -> None:
        self.options, self.paths, self._poisoned_line = self, {path}, poisoned_line
        self.accesses: list[Access] = []
        self.launches: list[Launch] = []
        self.operations = 0
        self._only_program, self._only_compiles = only_program, only_compiles
        self._tensors: list[tuple[str, torch.Tensor]] = []
        self._program: tuple[int, ...] = ()

    @property
    def lane_poison(self) -> float | None:
        """What the masked-off lanes of the current load hold, if it has no `other`."""
        return math.nan if place_in(sys._getframe(), self.paths)[1] == self._poisoned_line else None

    def check_time(self) -> None:
        pass

    def note_minus_infinity(self, pointers: Array) -> None:
        pass

    def pointer_to(self, name: str, tensor: torch.Tensor) -> object:
        self._tensors.append((name, tensor))
        address = len(self._tensors) * ZONE + ZONE // 2
        return SimpleNamespace(dtype=tensor.dtype, data_ptr=lambda: address)

    def access(self, kind: str, pointers: Array, mask: Any, width: int, stored: Array | None) -> tuple[Array, Array]:
        zones, places = np.divmod(pointers.astype(np.int64), ZONE)
        name, tensor = self._tensors[int(zones.flat[0]) - 1]
        offsets, storage = places - ZONE // 2, tensor.untyped_storage()
        addresses, active = offsets + tensor.data_ptr(), np.broadcast_to(mask, zones.shape).astype(bool)
        inside = (addresses >= storage.data_ptr()) & (addresses + width <= storage.data_ptr() + storage.nbytes())
        _, line = place_in(sys._getframe(), self.paths)
        values = np.empty(0) if stored is None else np.broadcast_to(stored, zones.shape)[active].copy()
        cells = offsets // width
        lanes, strays = np.flatnonzero(active), cells[active & ~inside]
        self.accesses.append(Access(self._program, kind == "write", line, name, lanes, cells[active], strays, values))
        return addresses.astype(np.uint64), active & inside

    def interpret(self, launch: Launch) -> None:
        """The compiler must accept the launch too, since the interpreter takes more than it does."""
        self.launches.append(launch)
        launch.compile()
        if refusal := launch.why_grid_is_refused("cuda"):
            raise RuntimeError(refusal)
        if self._only_compiles:
            return
        builder = triton.runtime.interpreter.interpreter_builder
        tracer = cast(Tracer, self)
        programs: Iterable[tuple[int, ...]] = np.ndindex(*launch.grid)
        if self._only_program:
            programs = [tuple(at % size for at, size in zip(self._only_program, launch.grid, strict=True))]
        with _interpreted_language(tracer, Coverage()):
            values = {
                own.name: _argument(own, launch.bound.arguments[own.name], tracer) for own in launch.function.params
            }
            builder.set_grid_dim(*launch.grid)
            for self._program in programs:
                builder.set_grid_idx(*self._program)
                launch.function(**values)
        if self._only_program:
            raise Enough


class Replay:
    """One entry's call, at one value of `n`."""

    recorder: Recorder  # The latest. A library may keep a compiled kernel from an earlier replay, and launch it again.

    def __init__(self, entry: Entry, module: ModuleType, n: int | None) -> None:
        self._code, self._module, self.n = entry["call"], module, n
        self.program = entry.get("program", (-1, -1, -1))
        self.line = int(entry["at"].rpartition(":")[2])

    def run(self, **options: Any) -> Recorder:
        recorder = Replay.recorder = Recorder(str(self._module.__file__), **options)

        def launched(function: Any, /, *positional: Any, grid: Any, warmup: bool, **keywords: Any) -> CompiledStandIn:
            launch = Launch(function, positional, keywords, grid)
            recorder.interpret(launch)
            return CompiledStandIn(launch, lambda again: Replay.recorder.interpret(again), has_gpu=False)

        def tuned(tuner: Any, /, *positional: Any, **keywords: Any) -> Any:
            launch = TunedLaunch(tuner, positional, keywords)
            *earlier, last = launch.configs()
            for config in earlier:
                with contextlib.suppress(CompileTimeAssertionFailure):  # An autotuner skips these too.
                    return launch.run_under(config)
            return launch.run_under(last)

        torch.manual_seed(0)
        with contextlib.ExitStack() as stack, contextlib.suppress(Enough):
            stack.enter_context(replaced(triton.JITFunction, "run", launched))
            for tuner_class in set(tuner_classes()):
                stack.enter_context(replaced(tuner_class, "run", tuned))
            exec(self._code, {**vars(self._module), "torch": torch, "n": self.n})
        return recorder

    def at_line(self, recorder: Recorder) -> list[Access]:
        return [access for access in recorder.accesses if access.line == self.line]


def wraps(replay: Replay) -> str | None:
    """One program's offset at the line is far below 0."""
    for access in replay.at_line(replay.run(only_program=replay.program)):
        if access.strays.size and access.strays.min() < -(2**29):
            return f"program {access.program} is at {access.tensor}[{access.strays.min()}]"
    return None


def strays(replay: Replay) -> str | None:
    for access in replay.at_line(replay.run()):
        if access.strays.size:
            return f"program {access.program} is at {access.tensor}[{access.strays.max()}]"
    return None


def depends_on_masked_lanes(replay: Replay) -> str | None:
    """A stored value changes when the masked-off lanes of the load at the line hold NaN, and not 0."""
    clean, poisoned = replay.run(), replay.run(poisoned_line=replay.line)
    for one, other in zip(clean.accesses, poisoned.accesses, strict=True):
        if one.is_write and not np.array_equal(one.stored, other.stored, equal_nan=True):
            return f"what line {one.line} stores in {one.tensor} changes"
    return None


def races(replay: Replay) -> str | None:
    writers: dict[tuple[str, int], tuple[int, ...]] = {}
    for access in replay.run().accesses:
        for cell in access.cells.tolist() if access.is_write else ():
            first = writers.setdefault((access.tensor, cell), access.program)
            if first != access.program and access.line == replay.line:
                return f"programs {first} and {access.program} write {access.tensor}[{cell}]"
    return None


def lacks_barrier(replay: Replay) -> str | None:
    """The compiled kernel has no barrier, and by its layout one warp writes a cell that another reads. For vectors."""
    code = replay.run(only_compiles=True).launches[0].compile().asm
    if "bar.sync" in code["ptx"]:
        return None
    recorder = replay.run()
    (per_thread,) = set(re.findall(r"sizePerThread = \[(\d+)\]", code["ttgir"]))
    per_warp = WARP * int(per_thread)
    own, count = replay.at_line(recorder)[0], recorder.launches[0].compile().metadata.num_warps
    warps = dict(zip(own.cells.tolist(), (own.lanes // per_warp % count).tolist(), strict=True))
    for other in recorder.accesses:
        if other.is_write != own.is_write and (other.program, other.tensor) == (own.program, own.tensor):
            for cell, warp in zip(other.cells.tolist(), (other.lanes // per_warp % count).tolist(), strict=True):
                if warps.get(cell, warp) != warp:
                    return f"warps {warp} and {warps[cell]} share {own.tensor}[{cell}]"
    return None


def does_not_compile(replay: Replay) -> str | None:
    try:
        replay.run(only_compiles=True)
    except triton.CompilationError as failure:
        cause: BaseException = failure
        while cause.__cause__ is not None:
            cause = cause.__cause__
        return str(cause).splitlines()[-1][:120]
    return None


def fails_its_assert(replay: Replay) -> str | None:
    """The call ends by asserting that the result is right."""
    try:
        replay.run()
    except AssertionError as failure:
        if failure.args == ("wrong",):
            return "the result is wrong"
        raise
    return None


def ignores_option(option: str, replay: Replay) -> str | None:
    """Under the config, the kernel is compiled with another value than the `n` that its dict gives."""
    value = getattr(replay.run(only_compiles=True).launches[0].compile().metadata, option)
    return f"it is compiled with {option}={value}" if value != replay.n else None


# Each gives the words for the fault that it sees, or None.
JUDGES: dict[str, Callable[[Replay], str | None]] = {
    "wrap": wraps,
    "stray": strays,
    "poison": depends_on_masked_lanes,
    "race": races,
    "barrier": lacks_barrier,
    "compile": does_not_compile,
    "assert": fails_its_assert,
    "stages": functools.partial(ignores_option, "num_stages"),
    "warps": functools.partial(ignores_option, "num_warps"),
}


def import_what_can_be(folders: list[Path]) -> None:
    """From now on, these folders' modules skip a top-level statement that fails, such as an import of a GPU package.

    A package's `__init__.py` would import the whole library, so it runs only when a name is asked of it.
    """
    import_whole = importlib.machinery.SourceFileLoader.exec_module

    def run_statements(module: Any) -> None:
        tree = ast.parse(Path(module.__file__).read_bytes())
        futures = [own for own in tree.body if isinstance(own, ast.ImportFrom) and own.module == "__future__"]
        for statement in tree.body:
            try:
                exec(compile(ast.Module([*futures, statement], []), module.__file__, "exec"), vars(module))
            except Exception as failure:
                print(f"skipped {module.__file__}:{statement.lineno}: {failure!r:.150}", file=sys.stderr)

    def on_demand(package: Any, name: str) -> Any:
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        folder = Path(package.__file__).parent
        if (folder / name).is_dir():
            return importlib.import_module(f"{package.__name__}.{name}")
        del package.__getattr__
        run_statements(package)
        return getattr(package, name)

    def exec_module(loader: Any, module: Any) -> None:
        if not any(Path(loader.path).is_relative_to(folder) for folder in folders):
            import_whole(loader, module)
        elif loader.path.endswith("__init__.py"):
            module.__getattr__ = lambda name: on_demand(module, name)
        else:
            run_statements(module)

    importlib.machinery.SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]


def outcome(entry: Entry) -> tuple[str, str]:
    path = Path(entry["at"].rpartition(":")[0])
    module, judge = importlib.import_module(".".join(path.with_suffix("").parts[1:])), JUDGES[entry["shows"]]
    evidence = judge(Replay(entry, module, entry.get("n")))
    if evidence is None:
        return "not shown", ""
    if "control" in entry and judge(Replay(entry, module, entry["control"])):
        return "not shown", "the control has the fault too"
    return "shown", evidence


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("calls", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--only", nargs="+", default=[""], help="the entries whose place has one of these texts")
    arguments = parser.parse_args()
    folders = [folder.resolve() for folder in arguments.folders]
    sys.path += [str(library) for folder in folders for library in folder.iterdir()]
    import_what_can_be(folders)
    keep_launches_in_sight()
    Machine(cast(Request, {"kind": "run", "device": "cpu", "target": "cuda:90"}))
    counts = dict.fromkeys(("shown", "not shown", "could not run"), 0)
    for entry in tomllib.loads(arguments.calls.read_text())["warning"]:
        if any(text in entry["at"] for text in arguments.only):
            try:
                result, words = outcome(entry)
            except Exception as failure:
                result, words = "could not run", f"{type(failure).__name__}: {str(failure)[-200:]}"
            counts[result] += 1
            print(f"{entry['at']} {entry['shows']}: {result}. {words}", flush=True)
    print(counts)


if __name__ == "__main__":
    main()
