"""An autotuned matrix product. Programs take their tiles in bands of rows, which helps the cache."""

import torch
import triton
import triton.language as tl


# tile-lsp: run reference=torch.matmul
@triton.autotune(
    configs=[
        triton.Config({"BLOCK_M": 32, "BLOCK_N": 64, "BLOCK_K": 32, "BAND": 4}, num_warps=4),
        triton.Config({"BLOCK_M": 128, "BLOCK_N": 64, "BLOCK_K": 16, "BAND": 8}, num_warps=8),
    ],
    key=["M", "N", "K"],
)
@triton.jit
def matmul_kernel(
    a_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    a_stride,
    b_stride,
    c_stride,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    BAND: tl.constexpr,
):
    per_band = BAND * tl.cdiv(N, BLOCK_N)
    band_top = tl.program_id(0) // per_band * BAND
    band_height = tl.minimum(tl.cdiv(M, BLOCK_M) - band_top, BAND)
    within = tl.program_id(0) % per_band
    rows = (band_top + within % band_height) * BLOCK_M + tl.arange(0, BLOCK_M)
    columns = within // band_height * BLOCK_N + tl.arange(0, BLOCK_N)
    inner = tl.arange(0, BLOCK_K)
    a_ptrs = a_ptr + rows[:, None] * a_stride + inner[None, :]
    b_ptrs = b_ptr + inner[:, None] * b_stride + columns[None, :]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for done in range(0, K, BLOCK_K):
        a = tl.load(a_ptrs, mask=(rows[:, None] < M) & (inner[None, :] < K - done), other=0.0)
        b = tl.load(b_ptrs, mask=(inner[:, None] < K - done) & (columns[None, :] < N), other=0.0)
        total = tl.dot(a, b, total)
        a_ptrs += BLOCK_K
        b_ptrs += BLOCK_K * b_stride
    live = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c_ptr + rows[:, None] * c_stride + columns[None, :], total, mask=live)


def matmul(a, b):
    M, K = a.shape
    N = b.shape[1]
    assert b.shape == (K, N) and a.is_contiguous() and b.is_contiguous()
    c = torch.empty((M, N), device=a.device, dtype=a.dtype)

    def grid(meta):
        return (triton.cdiv(M, meta["BLOCK_M"]) * triton.cdiv(N, meta["BLOCK_N"]),)

    matmul_kernel[grid](a, b, c, M, N, K, a.stride(0), b.stride(0), c.stride(0))
    return c


if __name__ == "__main__":
    a = torch.randn(150, 40, device="cuda", dtype=torch.float16)
    b = torch.randn(40, 70, device="cuda", dtype=torch.float16)
    torch.testing.assert_close(matmul(a, b), a @ b, atol=2e-2, rtol=1e-2)
