"""Transpose each matrix of a batch. The grid has one axis, which the kernel splits into three."""

import torch
import triton
import triton.language as tl


# tile-lsp: run reference=lambda x: x.mT
@triton.jit
def transpose_kernel(x_ptr, out_ptr, height, width, BLOCK: tl.constexpr):
    program = tl.program_id(0).to(tl.int64)
    across, down = tl.cdiv(width, BLOCK), tl.cdiv(height, BLOCK)
    first = program // (across * down) * height * width
    rows = program // across % down * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = program % across * BLOCK + tl.arange(0, BLOCK)[None, :]
    live = (rows < height) & (columns < width)
    tile = tl.load(x_ptr + first + rows * width + columns, mask=live)
    tl.store(out_ptr + first + columns * height + rows, tile, mask=live)


def transpose(x):
    batch, height, width = x.shape
    assert x.is_contiguous()
    out = torch.empty((batch, width, height), device=x.device, dtype=x.dtype)
    transpose_kernel[(batch * triton.cdiv(height, 16) * triton.cdiv(width, 16),)](x, out, height, width, BLOCK=16)
    return out


if __name__ == "__main__":
    x = torch.randn(3, 20, 45, device="cuda")
    torch.testing.assert_close(transpose(x), x.mT)
