"""Rows that are all zeros, all masked or empty, and keys that only a flag masks."""

import pytest

from tests.support.helpers import analyse, expect, source

NAN = "  # hint: non-finite"


def expect_hints_too(text):
    result = expect(text)
    assert len(result.codes("non-finite")) == text.count("non-finite")


@pytest.mark.parametrize(
    ("divisor", "mark"),
    [
        ("tl.max(tl.abs(x)) / 127", f'{NAN} "a row of zeros"'),
        ("tl.sqrt(tl.sum(x * x))", NAN),
        ("tl.maximum(tl.max(tl.abs(x)), 1e-10) / 127", ""),
        ("tl.sqrt(tl.sum(x * x) + 1e-6)", ""),
        ("tl.max(x)", ""),
    ],
)
def test_a_magnitude_needs_a_floor(divisor, mark):
    expect_hints_too(f"""
        @triton.jit
        def k(x_ptr, B: tl.constexpr):
            at = tl.program_id(0) * B + tl.arange(0, B)
            x = tl.load(x_ptr + at).to(tl.float32)
            scale = {divisor}
            tl.store(x_ptr + at, x / scale){mark}
    """)


@pytest.mark.parametrize(
    ("length", "divisor", "mark"),
    [
        ("tl.load(lengths_ptr + row)", "total", f'{NAN} "a loaded length of 0"'),
        ("tl.load(lengths_ptr + row)", "tl.where(total == 0, 1.0, total)", ""),
        ("n", "total", ""),
    ],
)
def test_a_total_over_a_loaded_length_may_be_zero(length, divisor, mark):
    expect_hints_too(f"""
        @triton.jit
        def k(w_ptr, lengths_ptr, out_ptr, n):
            row = tl.program_id(0)
            total = 0.0
            for i in range({length}):
                total += tl.load(w_ptr + i).to(tl.float32)
            tl.store(out_ptr + row, 1.0 / {divisor}){mark}
    """)


def attention(masking, maximum="new", on_subtraction="", on_sum="", other=", other=0.0"):
    return f"""
        @triton.jit
        def k(q_ptr, k_ptr, bias_ptr, out_ptr, n, B: tl.constexpr, FLAG: tl.constexpr):
            rows, dims = tl.program_id(0) * B + tl.arange(0, B), tl.arange(0, 16)
            q = tl.load(q_ptr + rows[:, None] * 16 + dims)
            top, total = tl.full([B], -float("inf"), tl.float32), tl.zeros([B], tl.float32)
            for start in range(0, n, B):
                keys = start + tl.arange(0, B)
                key = tl.load(k_ptr + keys[:, None] * 16 + dims, mask=keys[:, None] < n{other})
                scores = tl.dot(q, tl.trans(key))
                if FLAG:
                    scores = {masking}
                new = tl.maximum(top, tl.max(scores, 1))
                safe = {maximum}
                total *= tl.exp(top - safe){on_subtraction}
                total += tl.sum(tl.exp(scores - safe[:, None]), 1){on_sum}
                top = new
            tl.store(out_ptr + rows, total)
    """


@pytest.mark.parametrize(
    ("kept", "mark"),
    [("rows[:, None] >= keys[None, :]", "  # warning: padding-value"), ("keys[None, :] < n", "")],
)
def test_a_causal_mask_under_a_flag_leaves_padded_keys_in(kept, mark):
    expect(attention(f'tl.where({kept}, scores, -float("inf"))', on_sum=mark))


def test_keys_with_no_other_count_as_zeros():
    result = analyse(source(attention("scores", other="")))
    assert result.codes("padding-value")


@pytest.mark.parametrize(
    ("maximum", "mark"), [("new", f'{NAN} "a loaded bias"'), ('tl.where(new == -float("inf"), 0.0, new)', "")]
)
def test_a_loaded_bias_may_mask_a_row(maximum, mark):
    bias = "tl.load(bias_ptr + rows[:, None] * n + keys, mask=keys[None, :] < n, other=0.0)"
    masking = f'tl.where(keys[None, :] < n, scores + {bias}, -float("inf"))'
    expect_hints_too(attention(masking, maximum, on_subtraction=mark))


@pytest.mark.parametrize(
    ("masked", "mark"), [("decay * below", f'{NAN} "inf * 0"'), ("tl.where(below, decay, 0.0)", "")]
)
def test_a_product_with_a_mask_does_not_clear_an_overflow(masked, mark):
    expect_hints_too(f"""
        @triton.jit
        def k(g_ptr, out_ptr, B: tl.constexpr):
            at = tl.arange(0, B)
            g = tl.load(g_ptr + at).to(tl.float32)
            decay, below = tl.exp(g[:, None] - g[None, :]), at[:, None] >= at[None, :]
            tl.store(out_ptr + at, tl.sum({masked}, 1)){mark}
    """)


@pytest.mark.parametrize(
    ("start", "mark"), [("tl.zeros([B], tl.float32)", f'{NAN} "starts at 0"'), ("tl.full([B], -1e30, tl.float32)", "")]
)
def test_the_maximum_of_a_softmax_starts_below_all_values(start, mark):
    expect_hints_too(f"""
        @triton.jit
        def k(x_ptr, out_ptr, n, B: tl.constexpr):
            at, top, total = tl.arange(0, B), {start}, tl.zeros([B], tl.float32)
            for i in range(n):
                x = tl.load(x_ptr + i * B + at).to(tl.float32)
                new = tl.maximum(top, x){mark}
                total = total * tl.exp(top - new) + tl.exp(x - new)
                top = new
            tl.store(out_ptr + at, total)
    """)


@pytest.mark.parametrize(("other", "mark"), [("0.0", "  # warning: padding-value"), ('-float("inf")', "")])
@pytest.mark.parametrize("is_scalar", [False, True])
def test_padding_gets_into_a_running_maximum(other, mark, is_scalar):
    expect(f"""
        @triton.jit
        def k(x_ptr, out_ptr, n, B: tl.constexpr):
            top = tl.full({[] if is_scalar else "[B]"}, -float("inf"), tl.float32)
            for start in range(0, n, B):
                at = start + tl.arange(0, B)
                x = tl.load(x_ptr + at, mask=at < n, other={other}).to(tl.float32)
                top = tl.maximum(top, {"tl.max(x)" if is_scalar else "x"}){mark * is_scalar}
            tl.store(out_ptr + tl.program_id(0), {"top" if is_scalar else "tl.max(top)"}){mark * (not is_scalar)}
    """)


@pytest.mark.parametrize(
    ("index", "mark"), [("at, mask=at < n, other=0.0", "  # warning: padding-value"), ("at % n", "")]
)
def test_padding_widens_a_range(index, mark):
    expect(f"""
        @triton.jit
        def k(x_ptr, out_ptr, n, B: tl.constexpr):
            at = tl.arange(0, B)
            x = tl.load(x_ptr + {index}).to(tl.float32)
            tl.store(out_ptr + tl.program_id(0), (tl.max(x) - tl.min(x)) / 15){mark}
    """)
