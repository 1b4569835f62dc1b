"""Masks that a flag turns off, and indices that a mask has padded."""

import pytest

from tests.support.helpers import expect

STRAY = "  # warning: out-of-bounds"


@pytest.mark.parametrize(
    ("even", "end", "mark"),
    [
        ("K % 32 == 0", "K", ""),
        ("K % 64 == 0", "K", ""),
        ("K % 2 == 0", "K", f'{STRAY} "picks this path with no mask"'),
        ("M % 32 == 0", "K", STRAY),
        ("K % 32 == 0", "K + 1", STRAY),
        ("even", "K", ""),
    ],
)
def test_a_fast_path_needs_a_test_that_is_strong_enough(even, end, mark):
    expect(f"""
        @triton.jit
        def k(a_ptr, rows_ptr, out_ptr, K, stride, B: tl.constexpr, EVEN: tl.constexpr):
            row = a_ptr + tl.load(rows_ptr + tl.program_id(0)).to(tl.int64) * stride
            total = tl.zeros([B], tl.float32)
            for start in range(0, {end}, B):
                at = start + tl.arange(0, B)
                if EVEN:
                    total += tl.load(row + at){mark}
                else:
                    total += tl.load(row + at, mask=at < K, other=0.0)
            tl.store(out_ptr + tl.program_id(0), tl.sum(total))

        def host(a, rows, out, even):
            M, K = a.shape
            k[(rows.numel(),)](a, rows, out, K, a.stride(0), B=32, EVEN={even})
    """)


@pytest.mark.parametrize(("mask", "mark"), [("", STRAY), (", mask=inside", "")])
def test_an_index_that_a_flag_picks_needs_its_mask(mask, mark):
    expect(f"""
        @triton.jit
        def k(x_ptr, scale_ptr, order_ptr, out_ptr, n, B: tl.constexpr, GATHER: tl.constexpr):
            at = tl.program_id(0) * B + tl.arange(0, B)
            inside = at < n
            if GATHER:
                rows = tl.load(order_ptr + at, mask=inside, other=0)
            else:
                rows = at
            scale = tl.load(scale_ptr + rows{mask}){mark}
            tl.store(out_ptr + at, tl.load(x_ptr + rows, mask=inside) * scale, mask=inside)
    """)


@pytest.mark.parametrize(("mask", "mark"), [("", STRAY), (", mask=inside, other=0.0", "")])
def test_a_mask_that_a_flag_turns_off_still_shows_an_edge(mask, mark):
    expect(f"""
        @triton.jit
        def k(x_ptr, y_ptr, out_ptr, N: tl.constexpr, PADDED: tl.constexpr):
            at = tl.arange(0, PADDED)
            if PADDED != N:
                inside = at < N
            else:
                inside = tl.full((1,), 1, tl.int1)
            x = tl.load(x_ptr + at, mask=inside, other=0.0)
            y = tl.load(y_ptr + at{mask}){mark}
            tl.store(out_ptr + tl.program_id(0), tl.sum(x + y))
    """)


@pytest.mark.parametrize(
    ("other", "mask", "host", "mark"),
    [
        ("", "", "pass", f'{STRAY} "have no value"'),
        (", other=-1", "", "pass", f'{STRAY} "hold -1"'),
        (", other=0", "", "pass", ""),
        (", other=-1", ", mask=inside", "pass", ""),
        ("", "", "assert n % 64 == 0", ""),
    ],
)
def test_the_padding_of_indices_is_no_index(other, mask, host, mark):
    expect(f"""
        @triton.jit
        def k(x_ptr, rows_ptr, out_ptr, n, B: tl.constexpr):
            at = tl.program_id(0) * B + tl.arange(0, B)
            inside = at < n
            rows = tl.load(rows_ptr + at, mask=inside{other})
            x = tl.load(x_ptr + rows{mask}){mark}
            tl.store(out_ptr + at, x, mask=inside)

        def host(x, rows, out):
            n = rows.numel()
            {host}
            k[(triton.cdiv(n, 64),)](x, rows, out, n, B=64)
    """)


def test_a_stray_lane_names_where_its_mask_is_made():
    result = expect("""
        @triton.jit
        def k(out_ptr, n, B: tl.constexpr):
            at = tl.program_id(0) * B + tl.arange(0, B)
            inside = at <= n
            tl.store(out_ptr + at, 0, mask=inside)  # warning: out-of-bounds

        k[(2,)](torch.empty(100), 100, B=64)
    """)
    assert "its mask is made at line 8" in result.faults[0].notes
