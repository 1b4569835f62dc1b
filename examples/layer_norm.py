"""Layer normalisation with an optional bias, for rows of any width."""

import torch
import triton
import triton.language as tl


@triton.jit
def row_moments(row_ptr, width, BLOCK: tl.constexpr):
    """The mean and the variance of one row."""
    sums = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        sums += tl.load(row_ptr + columns, mask=columns < width, other=0.0)
    mean = tl.sum(sums, axis=0) / width
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        values = tl.load(row_ptr + columns, mask=columns < width, other=0.0)
        centred = tl.where(columns < width, values - mean, 0.0)
        squares += centred * centred
    return mean, tl.sum(squares, axis=0) / width


# tile-lsp: run reference=layer_norm_in_torch
@triton.jit
def layer_norm_kernel(x_ptr, gain_ptr, bias_ptr, out_ptr, width, epsilon, BLOCK: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * width
    mean, variance = row_moments(x_ptr + first, width, BLOCK)
    scale = tl.rsqrt(variance + epsilon)
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        live = columns < width
        result = (tl.load(x_ptr + first + columns, mask=live) - mean) * scale * tl.load(gain_ptr + columns, mask=live)
        if bias_ptr is not None:
            result += tl.load(bias_ptr + columns, mask=live)
        tl.store(out_ptr + first + columns, result, mask=live)


def layer_norm(x, gain, bias=None, epsilon=1e-5):
    rows, width = x.shape
    assert x.is_contiguous() and gain.shape == (width,)
    out = torch.empty_like(x)
    layer_norm_kernel[(rows,)](x, gain, bias, out, width, epsilon, BLOCK=128)
    return out


def layer_norm_in_torch(x, gain, bias, width, epsilon):
    return torch.nn.functional.layer_norm(x, (width,), gain, bias, epsilon)


if __name__ == "__main__":
    x, gain, bias = torch.randn(5, 300, device="cuda"), torch.randn(300, device="cuda"), torch.randn(300, device="cuda")
    torch.testing.assert_close(layer_norm(x, gain, bias), torch.nn.functional.layer_norm(x, (300,), gain, bias))
    torch.testing.assert_close(layer_norm(x, gain), torch.nn.functional.layer_norm(x, (300,), gain))
