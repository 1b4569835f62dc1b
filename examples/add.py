"""Add two vectors."""

import torch
import triton
import triton.language as tl


# tile-lsp: run reference=torch.add
@triton.jit
def add_kernel(x_ptr, y_ptr, out_ptr, count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = offsets < count
    total = tl.load(x_ptr + offsets, mask=live) + tl.load(y_ptr + offsets, mask=live)
    tl.store(out_ptr + offsets, total, mask=live)


def add(x, y):
    assert x.shape == y.shape and x.is_contiguous() and y.is_contiguous()
    out = torch.empty_like(x)
    count = x.numel()
    add_kernel[(triton.cdiv(count, 256),)](x, y, out, count, BLOCK=256)
    return out


if __name__ == "__main__":
    x, y = torch.randn(1000, device="cuda"), torch.randn(1000, device="cuda")
    torch.testing.assert_close(add(x, y), x + y)
