"""Attention with a running softmax, so that the matrix of scores is never stored."""

import torch
import triton
import triton.language as tl


# tile-lsp: run reference=attention_in_torch
@triton.jit
def attention_kernel(
    q_ptr,
    k_ptr,
    v_ptr,
    out_ptr,
    length,
    scale,
    CAUSAL: tl.constexpr,
    DIM: tl.constexpr,
    BLOCK_Q: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    head_start = tl.program_id(1).to(tl.int64) * length * DIM
    queries = tl.program_id(0) * BLOCK_Q + tl.arange(0, BLOCK_Q)
    features = tl.arange(0, DIM)
    own = head_start + queries[:, None] * DIM + features[None, :]
    q = tl.load(q_ptr + own, mask=queries[:, None] < length, other=0.0)
    peak = tl.full((BLOCK_Q,), -float("inf"), tl.float32)
    mass = tl.zeros((BLOCK_Q,), tl.float32)
    mixed = tl.zeros((BLOCK_Q, DIM), tl.float32)
    for start in range(0, length, BLOCK_K):
        keys = start + tl.arange(0, BLOCK_K)
        theirs = head_start + keys[:, None] * DIM + features[None, :]
        k = tl.load(k_ptr + theirs, mask=keys[:, None] < length, other=0.0)
        v = tl.load(v_ptr + theirs, mask=keys[:, None] < length, other=0.0)
        visible = keys[None, :] < length
        if CAUSAL:
            visible = visible & (keys[None, :] <= queries[:, None])
        scores = tl.where(visible, tl.dot(q, tl.trans(k)) * scale, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        weights = tl.exp(scores - new_peak[:, None])
        decay = tl.exp(peak - new_peak)
        mass = mass * decay + tl.sum(weights, axis=1)
        mixed = tl.dot(weights.to(v.dtype), v, mixed * decay[:, None])
        peak = new_peak
    tl.store(out_ptr + own, mixed / mass[:, None], mask=queries[:, None] < length)


def attention(q, k, v, causal=False):
    heads, length, dim = q.shape
    assert k.shape == q.shape and v.shape == q.shape and dim in (16, 32, 64, 128)
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    out = torch.empty_like(q)
    grid = (triton.cdiv(length, 32), heads)
    attention_kernel[grid](q, k, v, out, length, dim**-0.5, CAUSAL=causal, DIM=dim, BLOCK_Q=32, BLOCK_K=16)
    return out


def attention_in_torch(q, k, v, scale, causal):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, scale=scale, is_causal=causal)


if __name__ == "__main__":
    q, k, v = (torch.randn(2, 50, 64, device="cuda", dtype=torch.float16) for _ in range(3))
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    torch.testing.assert_close(attention(q, k, v, causal=True), expected, atol=1e-2, rtol=1e-2)
