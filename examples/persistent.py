"""Scale a vector in place with a fixed number of programs, each of which takes every so many tiles."""

import torch
import triton
import triton.language as tl


# tile-lsp: run reference=lambda x, factor: x * factor
@triton.jit
def scale_kernel(x_ptr, count, factor, BLOCK: tl.constexpr):
    for tile in range(tl.program_id(0), tl.cdiv(count, BLOCK), tl.num_programs(0)):
        offsets = tile * BLOCK + tl.arange(0, BLOCK)
        live = offsets < count
        tl.store(x_ptr + offsets, tl.load(x_ptr + offsets, mask=live) * factor, mask=live)


def scale_(x, factor: float, workers: int):
    count = x.numel()
    assert x.is_contiguous() and count < 2**30
    scale_kernel[(min(workers, triton.cdiv(count, 128)),)](x, count, factor, BLOCK=128)
    return x


if __name__ == "__main__":
    x = torch.randn(1000, device="cuda")
    torch.testing.assert_close(scale_(x.clone(), 0.5, workers=3), x * 0.5)
