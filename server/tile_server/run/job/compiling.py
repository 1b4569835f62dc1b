"""Compiling one config: what it takes of the card, or the line that the compiler rejects."""

import ast
import contextlib
import hashlib
import math
import re
import traceback
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import triton
from triton._C.libtriton import ir
from triton.compiler import make_backend

from tile_analysis.text.byte_counts import spelt_bytes
from tile_server.run.job.cards import card_of, tensor_columns_of
from tile_server.run.job.devices import Machine
from tile_server.run.job.exceptions import described
from tile_server.run.job.jit_functions import def_line
from tile_server.run.job.listings import cubin_tool_output
from tile_server.run.job.messages import ConfigRow, Fault
from tile_server.run.job.occupancy import Demand, occupancy_of
from tile_server.run.job.patching import replaced

_MOST_THREADS = 1024
_STACK_GRAIN = 8


class _FrontEndDone(Exception):
    """Ends a compile once its Triton IR has been verified."""


_VERIFIED: set[str] = set()  # The hashes of the specialisations that the front end has accepted.


def _front_end(source: Any, target: Any, options: Mapping[str, Any], **rest: Any) -> None:
    if source.hash() not in _VERIFIED:
        backend, context = make_backend(target), ir.context()
        parsed = backend.parse_options(dict(options))
        ir.load_dialects(context)
        backend.load_dialects(context)
        functions = backend.get_codegen_implementation(parsed)
        if not source.make_ir(target, parsed, functions, backend.get_module_map(), context).verify():
            raise RuntimeError("the IR does not verify")
        _VERIFIED.add(source.hash())
    raise _FrontEndDone


@contextlib.contextmanager
def only_front_end(function: Any) -> Iterator[None]:
    """Inside, compiling the function finds every type error, in a tenth of the time, and gives no binary."""
    function.device_caches[triton.runtime.driver.active.get_current_device()]  # This sets `compile`.
    with replaced(function, "compile", _front_end), contextlib.suppress(_FrontEndDone):
        yield


@contextlib.contextmanager
def cached_by_path(function: Any, jit_functions: Sequence[Any]) -> Iterator[None]:
    """Inside, a binary is taken from Triton's cache only if it was made from files at the same paths.

    Triton's key holds the source and its line numbers, and so the listings of a moved project would name its old files.
    """
    function.device_caches[triton.runtime.driver.active.get_current_device()]  # This sets `compile`.
    paths = sorted({own.fn.__code__.co_filename for own in (function, *jit_functions)})
    tritons_compile = function.compile

    def compile_under_paths(source: Any, **rest: Any) -> Any:
        key = hashlib.sha256(f"{source.hash()}{paths!a}".encode()).hexdigest()
        source.hash = lambda: key
        return tritons_compile(source, **rest)

    with replaced(function, "compile", compile_under_paths):
        yield


def why_it_cannot_fit(compiled: Any, machine: Machine) -> str | None:
    """What the card would refuse a compiled kernel for."""
    metadata, limit = compiled.metadata, machine.shared_limit
    if limit and metadata.shared > limit:
        return (
            f"it needs {spelt_bytes(metadata.shared)} of shared memory, and {machine.target} has {spelt_bytes(limit)}; "
            "use smaller tiles or fewer `num_stages`"
        )
    most_columns = tensor_columns_of(machine.target)
    if (columns := getattr(metadata, "tmem_size", None) or 0) > most_columns:
        return (
            f"it needs {columns:,} columns of tensor memory, and {machine.target} has {most_columns}; use smaller tiles"
        )
    if (threads := metadata.num_warps * machine.warp_size) > _MOST_THREADS:
        return f"it needs {threads:,} threads, and a program may have {_MOST_THREADS:,}; use fewer `num_warps`"
    return None


def note_resources(row: ConfigRow, compiled: Any) -> None:
    """Fill in what the binary takes of the card. Spills are words of local memory.

    Triton's own count includes the arrays that `tl.sin` or a print keeps there, which are no spills.
    """
    row["shared"], row["warps"] = compiled.metadata.shared, compiled.metadata.num_warps
    if "amdgcn" in compiled.asm:
        row["registers"] = _number_after(r"\.vgpr_count:", compiled.asm["amdgcn"])
        row["spills"] = _number_after(r"\.vgpr_spill_count:", compiled.asm["amdgcn"])
    elif usage := cubin_tool_output("cuobjdump", ["--dump-resource-usage"], compiled.asm["cubin"]):
        row["registers"] = _number_after("REG:", usage)
        local = sum(_number_after(label, usage) or 0 for label in ("STACK:", "LOCAL:"))
        arrays = sum(map(int, re.findall(r"\.local .*__local_depot\d+\[(\d+)\]", compiled.asm["ptx"])))
        row["spills"] = max(local - math.ceil(arrays / _STACK_GRAIN) * _STACK_GRAIN, 0) // 4
    metadata = compiled.metadata
    target = f"{metadata.target.backend}:{metadata.target.arch}"
    if row["registers"] is not None and (card := card_of(target)):
        demand = Demand(metadata.num_warps, row["registers"], metadata.shared, getattr(metadata, "tmem_size", 0) or 0)
        row["occupancy"], row["limited_by"] = occupancy_of(target, card, demand)


def _number_after(label: str, text: str) -> int | None:
    return max(map(int, re.findall(label + r"\s*(\d+)", text)), default=None)


def causes_of(failure: BaseException | None) -> Iterator[BaseException]:
    while failure is not None:
        yield failure
        failure = failure.__cause__


def is_tuned_away(failure: BaseException) -> bool:
    """Whether an autotuner would skip the config and go on."""
    skipped = ("OutOfResources", "CompileTimeAssertionFailure", "PTXASError")
    return type(failure).__name__ in skipped


def compiler_fault(failure: BaseException, functions: Sequence[Any], complaints: str) -> Fault:
    """`functions` are the user's jit functions, the kernel first. `complaints` is what the passes printed."""
    by_source = {function.src: function for function in reversed(functions)}
    function, line, message = functions[0], 1, described(failure)
    for cause in causes_of(failure):
        if isinstance(cause, triton.CompilationError):
            if cause.src in by_source and hasattr(cause.node, "lineno"):
                function, line = by_source[cause.src], cause.node.lineno
            message = _plain(cause.error_message or "") or type(cause).__name__
        elif cause is not failure:
            message = str(cause) or message
    if not isinstance(failure, triton.CompilationError):
        paths = "|".join(re.escape(function.fn.__code__.co_filename) for function in functions)
        if match := re.search(rf'({paths})"?:(\d+):\d+\)*: error: (.*)', complaints):
            return Fault(kind="compile", message=match[3][:1000], path=match[1], line=int(match[2]))
        function, line = _scanned_place(failure, {function._fn_name: function for function in functions}) or (
            function,
            line,
        )
    path = function.fn.__code__.co_filename
    return Fault(kind="compile", message=message.strip()[:1000], path=path, line=def_line(function) + line - 1)


def _plain(message: str) -> str:
    """The message itself, where the compiler has given the `repr` of an exception."""
    match = re.fullmatch(r"""\w+\(((["']).*\2)\)""", message, re.DOTALL)
    try:
        return str(ast.literal_eval(match[1])) if match else message
    except (SyntaxError, ValueError):
        return message


def _scanned_place(failure: BaseException, by_name: Mapping[str, Any]) -> tuple[Any, int] | None:
    """Triton scans a kernel's names before it compiles. What fails then has its place only on the stack."""
    for frame, _ in reversed(list(traceback.walk_tb(failure.__traceback__))):
        scanner, line = frame.f_locals.get("self"), getattr(frame.f_locals.get("node"), "lineno", None)
        if isinstance(scanner, ast.NodeVisitor) and line and getattr(scanner, "name", None) in by_name:
            return by_name[vars(scanner)["name"]], line
    return None
