"""Softmax over the last axis, with one program per row."""

import torch
import triton
import triton.language as tl


# tile-lsp: run reference=softmax_in_torch
@triton.jit
def softmax_kernel(x_ptr, out_ptr, x_stride, width, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    live = columns < width
    scores = tl.load(x_ptr + row * x_stride + columns, mask=live, other=-float("inf")).to(tl.float32)
    weights = tl.exp(scores - tl.max(scores, axis=0))
    tl.store(out_ptr + row * width + columns, weights / tl.sum(weights, axis=0), mask=live)


def softmax(x):
    rows, width = x.shape
    assert x.stride(1) == 1
    out = torch.empty((rows, width), device=x.device, dtype=x.dtype)
    softmax_kernel[(rows,)](x, out, x.stride(0), width, BLOCK=triton.next_power_of_2(width))
    return out


def softmax_in_torch(x):
    return torch.softmax(x, dim=1)


if __name__ == "__main__":
    x = torch.randn(7, 100, device="cuda")
    torch.testing.assert_close(softmax(x), torch.softmax(x, dim=1))
