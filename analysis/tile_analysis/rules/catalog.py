"""Each code's documentation. The tests check every example: the first must give the code, the second nothing."""

from dataclasses import dataclass

from tile_analysis.model.findings import Code


@dataclass(frozen=True)
class Rule:
    summary: str
    severity: str
    explanation: str
    # The bodies of a kernel `k(x_ptr, out_ptr, n, BLOCK: tl.constexpr)`, or whole files if they hold a `def`.
    wrong: str = ""
    right: str = ""
    settings: str = ""  # The flags under which the examples behave so.


_BLOCK = "block = tl.make_block_ptr(x_ptr, (n,), (1,), (0,), (16,), (0,))\n"
_COPY = "@triton.jit\ndef copy(x_ptr, out_ptr, BLOCK: tl.constexpr):\n    offsets = tl.arange(0, BLOCK)\n"
_COPY += "    tl.store(out_ptr + offsets, tl.load(x_ptr + offsets))\n\n\ndef run(x, out):\n    copy[(1,)]"
_TUNED = '@triton.autotune([triton.Config({{}})], key=["{}"])\n@triton.jit\ndef k(out_ptr, n):\n    pass'
_FLAT = """\
@triton.jit
def k(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    {}


def run(x, out):
    k[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), BLOCK=64)"""
_OWN_ROW = "row, at = tl.program_id(0).to(tl.int64) * BLOCK, tl.arange(0, BLOCK)\n"
_REVERSE = _OWN_ROW + "x = tl.load(x_ptr + row + at)\n{}tl.store(x_ptr + row + BLOCK - 1 - at, x)"
_ROW = _OWN_ROW + "x = tl.load(x_ptr + row + at)\n{}tl.store(x_ptr + row + at, x * 2)"
_PEAK = "at = tl.arange(0, BLOCK)\nx = tl.load(x_ptr + at, mask=at < n{})\ntl.store(out_ptr, tl.max(x, axis=0))"
_HUGE = """\
@triton.jit
def k(x_ptr, stride):
    tl.store(x_ptr + {} * stride, 0)


x = torch.empty(50_000, 50_000)
k[(50_000,)](x, x.stride(0))"""
_ON_3_6 = "--triton-version 3.6"

RULES: dict[Code, Rule] = {
    Code.SYNTAX_ERROR: Rule(
        "A statement in a kernel, or one that a kernel depends on, is not valid Python",
        "error",
        "The names that the statement assigns become unknown, and the rest of the kernel is still checked. "
        "Outside kernels, only a broken import and damage that hides a kernel are reported; the rest is left to other "
        "tools. The syntax of Python up to 3.15 is accepted, whichever Python runs tile-lsp.",
        "x = tl.load(x_ptr + tl.arange(0, BLOCK)",
        "x = tl.load(x_ptr + tl.arange(0, BLOCK))",
    ),
    Code.UNSUPPORTED_SYNTAX: Rule(
        "Valid Python that Triton does not compile",
        "error",
        "Kernels have no `break`, `continue`, `try`, `lambda`, dicts, `in` or indexing of a tile's elements. Some "
        "constructs depend on the version, and the message says which versions have them. The untaken arm of a "
        "constexpr `if` is never compiled, so it may hold anything.",
        "for i in range(n):\n    if i > 4:\n        break",
        "for i in range(tl.minimum(n, 5)):\n    pass",
    ),
    Code.UNKNOWN_NAME: Rule(
        "A name that is not defined here, or that this Triton does not have",
        "error",
        "A name that is first assigned in a run-time loop, or in one arm of a run-time `if`, ends with that block. "
        "If only one arm of a constexpr `if` assigns it and no launch decides which, this is a warning.",
        "for i in range(n):\n    last = tl.load(x_ptr + i)\ntl.store(out_ptr, last)",
        "last = 0.0\nfor i in range(n):\n    last = tl.load(x_ptr + i)\ntl.store(out_ptr, last)",
    ),
    Code.NOT_CONSTEXPR: Rule(
        "A run-time value where Triton needs one at compile time",
        "error",
        "Sizes, axes and globals must be constexprs. A plain assignment makes a tensor of a constant. A parameter "
        "without the annotation is a constexpr only when it is passed 1, so with no launch in sight that case is a "
        "warning.",
        "width = BLOCK * 2\noffsets = tl.arange(0, width)",
        "width: tl.constexpr = BLOCK * 2\noffsets = tl.arange(0, width)",
    ),
    Code.BAD_ARGUMENT: Rule(
        "A call in a kernel with a missing, unknown or invalid argument",
        "error",
        "This covers Triton's ops, with the signatures of the target version, and your own jit functions. "
        "Before Triton 3.4, `tl.softmax(x, 1)` takes the axis for `ieee_rounding`, which is a warning.",
        "x = tl.load(x_ptr, other=0.0)",
        "x = tl.load(x_ptr, mask=n > 0, other=0.0)",
    ),
    Code.STATIC_ASSERT: Rule(
        "A `tl.static_assert` that fails",
        "error",
        "The autotuner skips a config whose assertion fails, so under `autotune` this is reported only if every "
        "config fails. An assertion behind a constexpr condition that no launch decides is left alone.",
        "HALF: tl.constexpr = 24\ntl.static_assert(HALF % 16 == 0)",
        "HALF: tl.constexpr = 32\ntl.static_assert(HALF % 16 == 0)",
    ),
    Code.REMOVED_API: Rule(
        "Something that the target version no longer has",
        "error",
        "Triton 3.9 removed block pointers. A kernel that uses them gets this once, and the other block-pointer "
        "rules still run.",
        f"{_BLOCK}x = tl.load(block, boundary_check=(0,))",
        "offsets = tl.arange(0, 16)\nx = tl.load(x_ptr + offsets, mask=offsets < n)",
        "--triton-version 3.9",
    ),
    Code.DEPRECATED_API: Rule(
        "Something that works now, and that a newer Triton rejects",
        "hint",
        'Under `triton-version = "any"`, whatever the newest version rejects and an older one accepts is this hint.',
        f"{_BLOCK}x = tl.load(block, boundary_check=(0,))",
        "offsets = tl.arange(0, 16)\nx = tl.load(x_ptr + offsets, mask=offsets < n)",
        "--triton-version any",
    ),
    Code.SHAPE_MISMATCH: Rule(
        "Shapes that do not fit, or a size that is not a power of two",
        "error",
        "Two different constexprs that must be equal are an error if a launch or a config separates them. With no "
        "launch in sight they are a warning that states the condition, and a `tl.static_assert` or a constexpr `if` "
        "around the op settles it. An early `return` does not: Triton still compiles what follows. In Triton "
        "3.4 to 3.8, `tl.softmax` along any axis but the first broadcasts wrongly without `keep_dims=True`: where the "
        "sizes happen to fit that is a warning, and under `any` a hint.",
        "grid = tl.arange(0, 16) + tl.arange(0, 32)",
        "grid = tl.arange(0, 16)[:, None] + tl.arange(0, 32)[None, :]",
    ),
    Code.DTYPE_MISMATCH: Rule(
        "An operand of a type that the op does not take",
        "error",
        "The dtypes of pointers come from the launches in the file. An argument that is None or the integer 1 is a "
        "constexpr, not a tensor.",
        "x = tl.load(x_ptr).to(tl.float16)\ny = tl.exp(x)",
        "x = tl.load(x_ptr).to(tl.float32)\ny = tl.exp(x)",
    ),
    Code.LOOP_CARRIED_TYPE: Rule(
        "A run-time loop changes a variable's dtype or shape",
        "error",
        "A variable that exists before the loop must have the same type at the end of the body. "
        "`tl.static_range` unrolls, so it is exempt.",
        "total = 0.0\nfor i in range(n):\n    total += tl.load(x_ptr + tl.arange(0, BLOCK))",
        "total = tl.zeros((BLOCK,), tl.float32)\nfor i in range(n):\n    total += tl.load(x_ptr + tl.arange(0, BLOCK))",
    ),
    Code.BRANCH_TYPE: Rule(
        "The arms of a run-time branch, or a function's returns, disagree on a type",
        "error",
        "Both arms are compiled, and nothing is converted between them. Code after `if CONSTEXPR: return` is compiled "
        "too.",
        "start = n.to(tl.int64) if tl.program_id(0) > 0 else 0",
        "start = tl.where(tl.program_id(0) > 0, n.to(tl.int64), 0)",
    ),
    Code.BLOCK_PTR_RANK: Rule(
        "A block pointer's ranks disagree",
        "error",
        "`shape`, `strides`, `offsets`, `block_shape` and `order` have one length, and so have the offsets of "
        "`advance` and the value of a store. Each axis in `boundary_check` is below that rank. Before 3.8, the wrong "
        "number of `advance` offsets passes Triton's front end, so there it is a warning.",
        "block = tl.make_block_ptr(x_ptr, (n, n), (1,), (0, 0), (16, 16), (1, 0))",
        "block = tl.make_block_ptr(x_ptr, (n, n), (n, 1), (0, 0), (16, 16), (1, 0))",
        _ON_3_6,
    ),
    Code.BLOCK_PTR_MISUSE: Rule(
        "A block pointer used against its rules",
        "error",
        "`order` is a permutation, blocks are powers of two, and offsets are 32-bit before 3.8. A block pointer takes "
        "no `mask` or `other`, a plain pointer no `boundary_check`. The result of `tl.advance` must be used.",
        f"{_BLOCK}x = tl.load(block, mask=tl.arange(0, 16) < n)",
        f"{_BLOCK}x = tl.load(block, boundary_check=(0,))",
        _ON_3_6,
    ),
    Code.ADVANCE_UNDERFLOW: Rule(
        "`advance` moves a block pointer before the start of its tensor",
        "warning; error once the pointer is used with that axis unchecked",
        "The rule follows constant offsets through assignments and chains. A run-time offset, or a choice between "
        "unequal ones, turns it off. A loop's body counts once, unless the number of passes is known. In a loop, an "
        "offset that is negative only at one launch's sizes is reported only if it is used.",
        f"{_BLOCK}x = tl.load(tl.advance(block, (-16,)))",
        f"{_BLOCK}x = tl.load(tl.advance(block, (16,)))",
        _ON_3_6,
    ),
    Code.DESCRIPTOR_MISUSE: Rule(
        "A tensor descriptor used against its rules",
        "error",
        "The rank is 1 to 5, the last stride is the constexpr 1, and the block's last axis holds at least 16 bytes. "
        "An access takes one 32-bit offset per axis, and a store takes exactly the block's shape.",
        "desc = tl.make_tensor_descriptor(x_ptr, [n, n], [n, 1], [16, 16])\nx = desc.load([0])",
        "desc = tl.make_tensor_descriptor(x_ptr, [n, n], [n, 1], [16, 16])\nx = desc.load([0, 0])",
    ),
    Code.LAUNCH_MISMATCH: Rule(
        "A launch that does not fit its kernel",
        "error",
        "An argument is missing, unknown, or given twice, counting what configs and heuristics supply; or the grid is "
        "not a tuple of integers, or reads a name that the launch lacks. Under a decorator that tile-lsp does not "
        "know, none of this is reported. An option that the target version lacks, such as `num_consumer_groups` "
        "after 3.3, counts as unknown unless the code passes it under a test.",
        f"{_COPY}(x, out)",
        f"{_COPY}(x, out, BLOCK=64)",
    ),
    Code.AUTOTUNE_MISUSE: Rule(
        "`autotune` or `heuristics` is set up wrongly",
        "error; warning for an argument that is not restored",
        "They must stand above `@triton.jit`. From Triton 3.9, the names in `key`, `reset_to_zero` and "
        "`restore_value` must be parameters; before, only the last two, and only with several configs. "
        "The autotuner runs a kernel many times, so an argument that it adds "
        "to or updates in place must be named in one of the two. An update that only selects or clamps changes "
        "nothing the second time, and is not reported; nor is one with a single config, or a hook.",
        _TUNED.format("size"),
        _TUNED.format("n"),
    ),
    Code.STORE_RACE: Rule(
        "Two programs, or two lanes of one store, write one cell",
        "warning; hint if the same store is merely repeated",
        "The address ignores a grid axis, tiles overlap their neighbours, or two stores meet. A plain store races "
        "with an atomic too. The message gives both writers, and sizes at which they collide. Overlapping tiles are a "
        "warning even if they hold the same values. A kernel that reads no program id and has no launch in sight "
        "gets a hint that it is safe only on a grid of one.",
        "offsets = tl.program_id(0) + tl.arange(0, BLOCK)\ntl.store(out_ptr + offsets, tl.load(x_ptr + offsets))",
        "offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
        "tl.store(out_ptr + offsets, tl.load(x_ptr + offsets))",
    ),
    Code.READ_WRITE_RACE: Rule(
        "One program reads a cell that another writes",
        "warning",
        "Programs run in no order, so the read may see the old value or the new one, and a barrier does not help. "
        "An atomic counts as a write. Two parameters count as one if the launch passes one tensor, or views of it.",
        _FLAT.format("tl.store(x_ptr + at, tl.load(x_ptr + n - 1 - at, mask=at < n), mask=at < n)"),
        _FLAT.format("tl.store(out_ptr + at, tl.load(x_ptr + n - 1 - at, mask=at < n), mask=at < n)"),
    ),
    Code.MISSING_BARRIER: Rule(
        "Two threads of one program share a cell, and nothing orders them",
        "warning",
        "The lanes of a tile belong to different threads, and Triton does not order their accesses to global memory. "
        "So a cell that is stored may be touched from another position, before or after, only across "
        "`tl.debug_barrier()`. That includes the next pass of a loop. An elementwise update in place needs none. "
        "One position is several threads if a scalar or a small tile goes into a larger one, and a pipelined load is "
        "issued before the stores of earlier passes: a barrier mends both. It does not order the CTAs of a launch with "
        "`num_ctas`, nor wait for a descriptor's store, and the message then says what to do instead. "
        "docs/memory.md has the details.",
        _REVERSE.format(""),
        _REVERSE.format("tl.debug_barrier()\n"),
    ),
    Code.REDUNDANT_BARRIER: Rule(
        "A barrier that orders nothing",
        "hint",
        "It is proved that no cell passes between threads across it, under every launch in sight, and that no load "
        "which it keeps from being pipelined needs the loop's stores. A barrier in a helper, or in a kernel with an "
        "atomic or a volatile load, is never reported.",
        _ROW.format("tl.debug_barrier()\n"),
        _ROW.format(""),
    ),
    Code.OUT_OF_BOUNDS: Rule(
        "An active lane is outside its tensor",
        "warning",
        "Under a launch, this is decided for all sizes that the wrapper allows, and the message gives sizes at which "
        "it happens. An `assert` in the wrapper rules sizes out. With no launch in sight, an access is reported if it "
        "lacks the mask that another access puts on the same index.",
        _FLAT.format("tl.store(out_ptr + at, tl.load(x_ptr + at), mask=at < n)"),
        _FLAT.format("tl.store(out_ptr + at, tl.load(x_ptr + at, mask=at < n), mask=at < n)"),
    ),
    Code.OFFSET_OVERFLOW: Rule(
        "An offset does not fit in 32 bits",
        "warning where visible sizes reach 2^31; else a hint, once per kernel",
        "Program ids, `arange` and integer arguments below 2^31 have 32 bits, and so have their products, which wrap "
        "around silently. A size is visible if the code fixes it or asserts how large it may be. Converting the "
        "finished offset is too late. A pointer has 64 bits, so `ptrs += BLOCK` is safe. There is no hint if the "
        "wrapper's asserts keep the offset small.",
        _HUGE.format("tl.program_id(0)"),
        _HUGE.format("tl.program_id(0).to(tl.int64)"),
    ),
    Code.UNDEFINED_LANES: Rule(
        "Masked-off lanes with no value reach memory",
        "warning",
        "A masked load with no `other` leaves its masked-off lanes undefined, as does a block load with no "
        "`padding_option`. They are followed through arithmetic, `tl.where`, reductions, scans and `tl.dot`, and are "
        "reported if they can reach an active lane of a store. Backends tend to fill them with 0, which hides the "
        "fault in a sum and not in a maximum. A product with a mask or with 0 clears an integer's lane, but not a "
        "float's, which may be NaN.",
        _PEAK.format(""),
        _PEAK.format(', other=-float("inf")'),
    ),
    Code.DISCARDED_RESULT: Rule(
        "The result of an op that has no other effect is thrown away",
        "warning",
        "No op changes a tile or a block pointer in place.",
        "x = tl.load(x_ptr)\nx.to(tl.float32)",
        "x = tl.load(x_ptr)\nx = x.to(tl.float32)",
    ),
    Code.OUTSIDE_SUBSET: Rule(
        "A construct that the verified subset does not model",
        "hint, once per kernel; error at each place under the profile `subset`",
        "Such a kernel may be perfectly good Triton. docs/subset.md lists the subset's limits and checker rules.",
        "x = tl.rand(n, tl.arange(0, BLOCK))",
        "x = tl.load(x_ptr + tl.arange(0, BLOCK))",
        "--profile subset",
    ),
    Code.REGION_TYPE: Rule(
        "An access does not use its region's declared dtype",
        "error, under the profile `subset`",
        "The setting `regions` declares the dtypes of pointer parameters. With `strict-regions`, an access to a "
        "region that is not declared is an error too.",
        "tl.store(out_ptr, tl.load(x_ptr).to(tl.float32))",
        "tl.store(out_ptr, tl.load(x_ptr).to(tl.float16))",
        "--profile subset --region out_ptr=fp16",
    ),
    Code.UNREADABLE_FILE: Rule(
        "A file, or something in it that looks like a kernel, is not checked",
        "warning",
        "The file is binary, is in an encoding that it does not declare, or cannot be opened. Or a function uses "
        "Triton's ops and has no decorator that can be traced to `triton.jit`, or a kernel gets its ops only from "
        "a module that cannot be traced to `triton.language`. The message gives the cause, and the rest is still "
        "checked. A function with no decorator is checked where host code is seen to jit it, and gets only a hint "
        "if it is handed to code that cannot be followed. Gluon kernels are left alone.",
        "from elsewhere import jit\n\n\n@jit\ndef k(out_ptr):\n    tl.store(out_ptr + tl.program_id(0), 0)",
        "@triton.jit\ndef k(out_ptr):\n    tl.store(out_ptr + tl.program_id(0), 0)",
    ),
    Code.LIMIT_EXCEEDED: Rule(
        "A file or a kernel is past one of tile-lsp's limits",
        "warning",
        "The message names the limit, and docs/limits.md lists them all. Other kernels are still checked.",
        "HUGE: tl.constexpr = 9**9**9",
        "LARGE: tl.constexpr = 9**9",
    ),
    Code.INTERNAL_ERROR: Rule(
        "tile-lsp itself failed",
        "warning",
        "It costs one kernel or one host function; the rest is still checked. Please report it, with the code.",
    ),
}
