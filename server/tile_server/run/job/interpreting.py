"""One launch in Triton's interpreter, with each access going through a tracer."""

import contextlib
import dataclasses
import inspect
import itertools
import math
import random
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np
import triton
import triton.language as tl
from triton.runtime import interpreter
from triton.tools.tensor_descriptor import TensorDescriptor

from tile_server.run.job.arithmetic import Replacement, arithmetic_replacements, is_minus_infinity, poisoned_lanes
from tile_server.run.job.buffers import with_pointers
from tile_server.run.job.coverage import Coverage
from tile_server.run.job.jit_functions import def_line
from tile_server.run.job.patching import replaced
from tile_server.run.job.rewriting import Semantics, as_python, plain_value, tree_of
from tile_server.run.job.tracing import OutOfTime, Tracer

_MOST_IN_ORDER, _MOST_SAMPLED = 4, 100_000


def _memory_replacements(tracer: Tracer) -> Iterator[Replacement]:
    builder, handle = interpreter.interpreter_builder, interpreter.TensorHandle
    load, store, dot = builder.create_masked_load, builder.create_masked_store, builder.create_dot
    update, exchange, to_pointer = builder.create_atomic_rmw, builder.create_atomic_cas, builder.create_int_to_ptr

    def traced(access: str, pointers: Any, mask: Any, value: Any = None) -> tuple[Any, Any]:
        width = max(pointers.get_element_ty().primitive_bitwidth // 8, 1)
        stored = None if value is None else value.data
        addresses, safe = tracer.access(access, pointers.data, True if mask is None else mask.data, width, stored)
        return handle(addresses, pointers.dtype), handle(safe, tl.int1)

    semantic, has_other = interpreter.interpreter_semantic, False
    checked_load = semantic.load

    def noting_other(pointers: Any, mask: Any, other: Any, *rest: Any, **named: Any) -> Any:
        """The builder cannot tell: it gets None for an `other` of 0 too."""
        nonlocal has_other
        has_other = other is not None
        return checked_load(pointers, mask, other, *rest, **named)

    def traced_load(pointers: Any, mask: Any, other: Any, *rest: Any, **named: Any) -> Any:
        is_volatile = named.get("is_volatile", rest[-1] if rest else None) is True
        if other is None and not has_other and tracer.options.lane_poison is not None:
            other = poisoned_lanes(pointers.data.shape, pointers.get_element_ty(), tracer.options.lane_poison)
        elif other is not None and is_minus_infinity(other):
            tracer.note_minus_infinity(pointers.data)
        return load(*traced("poll" if is_volatile else "read", pointers, mask), other, *rest, **named)

    def traced_store(pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        pointers, mask = traced("write", pointers, mask, value)
        return store(pointers, value, mask, *rest)

    def traced_atomic_store(pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        pointers, mask = traced("atomic", pointers, mask)
        return store(pointers, value, mask, None)

    def traced_update(operation: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        pointers, mask = traced("atomic", pointers, mask)
        return update(operation, pointers, value, mask, *rest)

    def traced_exchange(pointers: Any, expected: Any, *rest: Any) -> Any:
        pointers, mask = traced("lock", pointers, None)
        return exchange(pointers, expected, *rest) if mask.data.all() else expected

    def counted_dot(left: Any, right: Any, *rest: Any) -> Any:
        tracer.operations += 2 * left.data.size * right.data.shape[-1]
        return dot(left, right, *rest)

    def noted_cast(*operands: Any) -> Any:
        tracer.has_made_pointers = True
        return to_pointer(*operands)

    yield semantic, "load", noting_other
    yield builder, "create_int_to_ptr", noted_cast
    yield builder, "create_masked_load", traced_load
    yield builder, "create_masked_store", traced_store
    yield builder, "create_atomic_store", traced_atomic_store  # Only newer Tritons have it.
    yield builder, "create_atomic_rmw", traced_update
    yield builder, "create_atomic_cas", traced_exchange
    yield builder, "create_dot", counted_dot


@contextlib.contextmanager
def _interpreted_language(tracer: Tracer, coverage: Coverage) -> Iterator[None]:
    """Inside, calling a jit function interprets it. Afterwards, Triton can compile again."""
    builder, rewritten = interpreter.interpreter_builder, dict[int, Callable[..., Any]]()
    stand_ins: dict[int, Any] = {}

    def call(function: Any, *arguments: Any, **keywords: Any) -> Any:
        if id(function) not in rewritten:
            path, line = function.fn.__code__.co_filename, def_line(function)
            if path in tracer.options.paths:
                coverage.functions[path, line] = tree_of(function.src, line)
            rewritten[id(function)] = as_python(function, stand_ins, lambda at: coverage.branches.add((path, at)))
        return rewritten[id(function)](*arguments, **keywords)

    def truth(tensor: Any) -> bool:
        tracer.check_time()
        return bool(tensor.handle.data.all())

    with contextlib.ExitStack() as stack:

        def put(owner: object, name: str, value: object) -> None:
            if hasattr(owner, name):
                stand_ins[id(getattr(owner, name))] = value
            stack.enter_context(replaced(owner, name, value))

        scope = interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
        stack.callback(scope.restore)
        for language in (tl, tl.core):
            put(language, "range", Semantics.counted)
        stand_ins |= {id(old): getattr(owner, name) for owner, name, old in scope._changes if callable(old)}
        for replacement in itertools.chain(arithmetic_replacements(), _memory_replacements(tracer)):
            put(*replacement)
        put(triton.JITFunction, "__call__", call)
        put(triton.JITFunction, "__get__", lambda self, tile, kind: self if tile is None else MethodType(self, tile))
        put(tl.tensor, "__index__", lambda tensor: int(tensor.handle.data.item()))  # That of 3.6 fails with numpy 2.4.
        put(tl.tensor, "__bool__", truth)
        put(builder, "create_assume", lambda condition: None)
        # This check costs several operations for each one, and changes no result.
        put(builder, "options", dataclasses.replace(builder.options, sanitize_overflow=False))
        stack.enter_context(np.errstate(all="ignore"))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        yield


def _run_time_value(value: Any) -> Any:
    if isinstance(value, tuple):
        return interpreter._tuple_create(value, [_run_time_value(item) for item in value])
    if isinstance(value, TensorDescriptor) or hasattr(value, "data_ptr"):
        return interpreter._implicit_cvt(value)
    if isinstance(value, float):
        return interpreter.interpreter_semantic.scalar_constant(value, tl.float32)
    if isinstance(value, int) and value >= 2**31:
        return interpreter.interpreter_semantic.scalar_constant(value, tl.int64 if value < 2**63 else tl.uint64)
    return interpreter.interpreter_semantic.to_tensor(value, False) if isinstance(value, int) else plain_value(value)


def _argument(parameter: Any, value: Any, tracer: Tracer) -> Any:
    if parameter.is_constexpr:
        return plain_value(value)
    annotated = parameter.annotation_type
    if annotated and not annotated.startswith("*") and isinstance(value, int | float):
        return interpreter.interpreter_semantic.scalar_constant(value, tl.str_to_ty(annotated, None))
    return _run_time_value(with_pointers(parameter.name, value, tracer.pointer_to))


def program_order(grid: list[int], is_sample: bool) -> Iterable[int]:
    """The programs in order. A sample of a large grid starts where faults are likeliest, and goes on at random.

    That is at the corners, the ragged last one first, and at the first program's neighbour on each axis.
    """
    count = math.prod(grid)
    if not is_sample or count <= _MOST_IN_ORDER:
        return range(count)
    steps = (1, grid[0], grid[0] * grid[1])
    ends = [((size - 1) * step, 0) for size, step in zip(grid, steps, strict=True)]
    corners = [sum(offsets) for offsets in itertools.product(*ends)]
    neighbours = [step for size, step in zip(grid, steps, strict=True) if size > 1]
    others = random.Random(0).sample(range(count), min(count, _MOST_SAMPLED))
    return dict.fromkeys([corners[0], 0, *neighbours, *corners, *others])


def interpret_launch(function: Any, bound: inspect.BoundArguments, tracer: Tracer, coverage: Coverage) -> None:
    """Interpret the grid's programs until time runs out."""
    builder = interpreter.interpreter_builder
    with _interpreted_language(tracer, coverage), contextlib.suppress(OutOfTime):
        values = {
            parameter.name: _argument(parameter, bound.arguments[parameter.name], tracer)
            for parameter in function.params
        }
        arguments = inspect.BoundArguments(bound.signature, OrderedDict(values))
        positional, keywords = arguments.args, arguments.kwargs
        builder.set_grid_dim(*tracer.grid)
        for number in program_order(tracer.grid, tracer.is_sample):
            builder.set_grid_idx(*tracer.begin_program(number))
            function(*positional, **keywords)
            tracer.end_program()
