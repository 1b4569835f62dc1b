"""Each kernel here is wrong on purpose. The comment on a line names the error or warning that tile-lsp gives there."""

import torch
import triton
import triton.language as tl

SLOPE = 0.01


@triton.jit
def first_positive(x_ptr, out_ptr, count):
    for i in range(count):
        if tl.load(x_ptr + i) > 0:
            tl.store(out_ptr, i)
            break  # error: unsupported-syntax


@triton.jit
def leaky_relu(x_ptr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets, other=0.0)  # error: bad-argument
    y = tl.maximun(x, 0.0)  # error: unknown-name
    tl.store(x_ptr + offsets, y + SLOPE * (x - y))  # error: not-constexpr


@triton.autotune(
    configs=[
        triton.Config({"BLOCK_M": 32, "BLOCK_N": 32, "BLOCK_K": 32}),
        triton.Config({"BLOCK_M": 32, "BLOCK_N": 64, "BLOCK_K": 32}),
    ],
    key=[],
)
@triton.jit
def scores(a_ptr, b_ptr, out_ptr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    m, n, k = tl.arange(0, BLOCK_M), tl.arange(0, BLOCK_N), tl.arange(0, BLOCK_K)
    a = tl.load(a_ptr + m[:, None] * BLOCK_K + k[None, :])
    b = tl.load(b_ptr + n[:, None] * BLOCK_K + k[None, :])
    product = tl.dot(a, b)  # error: shape-mismatch
    weights = tl.exp(a)  # error: dtype-mismatch
    tl.store(out_ptr + m[:, None] * BLOCK_N + n[None, :], product * tl.sum(weights))


@triton.jit
def running_total(x_ptr, out_ptr, count, BLOCK: tl.constexpr):
    total = 0.0
    for start in range(0, count, BLOCK):
        total += tl.load(x_ptr + start + tl.arange(0, BLOCK))  # error: loop-carried-type
    tl.store(out_ptr, total)


@triton.jit
def pick(x_ptr, out_ptr):
    if tl.program_id(0) == 0:
        value = tl.load(x_ptr).to(tl.float32)
    else:
        value = tl.load(x_ptr).to(tl.float16)  # error: branch-type
    tl.store(out_ptr + tl.program_id(0), value)


@triton.jit
def windows(x_ptr, out_ptr, rows, columns):
    flat = tl.make_block_ptr(x_ptr, (rows, columns), (1,), (0, 0), (16, 16), (1, 0))  # error: block-ptr-rank
    block = tl.make_block_ptr(x_ptr, (rows, columns), (columns, 1), (0, 0), (16, 16), (1, 0))
    tile = tl.load(block, mask=rows > 0)  # error: block-ptr-misuse
    block.advance((0, 16))  # warning: discarded-result
    above = tl.advance(block, (-16, 0))  # error: advance-underflow
    tl.store(out_ptr, tl.sum(tl.load(above, boundary_check=(1,))))


@triton.jit
def described(x_ptr, rows, columns):
    tiles = tl.make_tensor_descriptor(x_ptr, [rows, columns], [columns, 1], [16, 16])
    tile = tiles.load([tl.program_id(0) * 16])  # error: descriptor-misuse


@triton.jit
def column_sums(x_ptr, out_ptr, columns, BLOCK: tl.constexpr):
    offsets = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + tl.program_id(0) * columns + offsets, mask=offsets < columns)
    tl.store(out_ptr + offsets, x, mask=offsets < columns)  # warning: store-race


@triton.jit
def aligned(x_ptr, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK % 16 == 0, "BLOCK must be a multiple of 16")  # error: static-assert


@triton.jit
def old_style(x_ptr):
    tile = tl._experimental_descriptor_load(x_ptr, [0], [16], tl.float32)  # error: removed-api


@triton.jit
def reverse_in_place(x_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + n - 1 - offsets, mask=offsets < n)  # warning: read-write-race
    tl.store(x_ptr + offsets, x, mask=offsets < n)


@triton.jit
def clear(x_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x_ptr + offsets, 0.0, mask=offsets <= n)  # warning: out-of-bounds


def reverse_then_clear(x):
    grid = (triton.cdiv(x.numel(), 64),)
    reverse_in_place[grid](x, x.numel(), BLOCK=64)
    clear[grid](x, x.numel(), BLOCK=64)


if __name__ == "__main__":
    a = torch.randn(64, 32, device="cuda", dtype=torch.float16)
    out = torch.empty(32, 64, device="cuda")
    scores[(1,)](a, a, out)
    column_sums[(64, 1)](a, out, 32, BLOCK=32)
    column_sums[(64, 1)](a, out, BLOCK=32)  # error: launch-mismatch
    aligned[(1,)](a, BLOCK=8)
