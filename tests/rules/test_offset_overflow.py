"""Offsets that wrap around in 32 bits."""

import textwrap

import pytest

from tests.support.helpers import analyse, expect, source
from tests.support.real_lines import snippet

WRAPS = "  # warning: offset-overflow"


def rows(body, host):
    return f"""
@triton.jit
def k(p, stride, count):
    row = tl.program_id(0)
{textwrap.indent(body, "    ")}

def host(x):
    {host}
    k[(x.shape[0],)](x, x.stride(0), x.shape[0])
"""


LARGE = "x = torch.empty(40_000, 60_000)"


@pytest.mark.parametrize(
    ("body", "host"),
    [
        (f'v = tl.load(p + row * stride){WRAPS} "in 32 bits"', LARGE),
        (f"v = tl.load(p + (row * stride).to(tl.int64)){WRAPS}", LARGE),
        (
            snippet(f"""
                for t in range(count):
                    v = tl.load(p + t * stride){WRAPS}
            """),
            LARGE,
        ),
        (
            snippet(f"""
                at = 0
                for t in range(count):
                    v = tl.load(p + at){WRAPS}
                    at += stride
            """),
            LARGE,
        ),
        (f"v = tl.load(p + row * stride){WRAPS}", "M, N = x.shape; assert M <= 10**5 and N <= 10**5"),
        (
            snippet("""
                v = tl.load(p + row * stride)  # hint: offset-overflow "2^31"
                w = tl.load(p + row * stride)
            """),
            "pass",
        ),
    ],
)
def test_offsets_that_wrap(body, host):
    expect(rows(body, host))


@pytest.mark.parametrize(
    ("body", "host"),
    [
        ("v = tl.load(p + row.to(tl.int64) * stride)", LARGE),
        ("v = tl.load(p + row * stride.to(tl.int64))", LARGE),
        (
            snippet("""
                for t in range(count):
                    v = tl.load(p)
                    p += stride
            """),
            LARGE,
        ),
        ("v = tl.load(p + row * stride)", "x = torch.empty(30_000, 60_000)"),
        ("v = tl.load(p + row * stride)", "M, N = x.shape; assert x.is_contiguous() and x.numel() < 2**31"),
    ],
)
def test_offsets_that_fit(body, host):
    assert not analyse(source(rows(body, host)), version=6).codes("offset-overflow")


@pytest.mark.parametrize(("cast", "comment"), [(".to(tl.int64)", ""), ("", "# hint: offset-overflow")])
def test_an_optional_pointer_that_a_loop_advances_is_no_32_bit_sum(cast, comment):
    result = expect(f"""
@triton.jit
def k(gate, out, stride, HAS_GATE: tl.constexpr):
    row, at, total = tl.program_id(0){cast}, tl.arange(0, 64), tl.zeros([64], tl.float32)
    if HAS_GATE:
        gate += row * stride
    for _ in range(4):
        if HAS_GATE:
            total += tl.load(gate + at)  {comment}
            gate += stride
    tl.atomic_add(out + at, total)


def run(out, rows, gate=None):
    k[(rows,)](gate, out, gate.stride(0) if gate is not None else 0, gate is not None)
""")
    assert not any("`gate + at`" in diagnostic.message for diagnostic in result.diagnostics)


@pytest.mark.parametrize(
    ("other", "count"),
    [("pass", 0), ("row = tl.program_id(1)", 1)],
)
def test_a_flag_may_widen_the_index(other, count):
    text = f"""
        @triton.jit
        def k(p, stride, WIDE: tl.constexpr):
            row = tl.program_id(0)
            if WIDE:
                row = row.to(tl.int64)
            else:
                {other}
            v = tl.load(p + row * stride)

        def host(x):
            k[(x.shape[0], x.shape[0])](x, x.stride(0), WIDE=x.numel() >= 2**31)
    """
    assert len(analyse(source(text)).codes("offset-overflow")) == count


def test_the_hint_names_where_the_index_comes_from():
    (hint,) = expect(rows("v = tl.load(p + row * stride)  # hint: offset-overflow", "pass")).diagnostics
    assert "the index to convert comes from line 7" in hint.notes


@pytest.mark.parametrize(("cast", "count"), [("", 2), (".to(tl.int64)", 1)])
def test_each_table_of_indices_has_its_own_hint(cast, count):
    text = f"""
        @triton.jit
        def k(x, cache, starts, pages, stride, page_stride):
            i = tl.program_id(0)
            v = tl.load(x + tl.load(starts + i) * stride)
            tl.store(cache + tl.load(pages + i){cast} * page_stride, v)

        def host(x, cache, starts, pages):
            k[(8,)](x, cache, starts, pages, x.stride(0), cache.stride(0))
    """
    assert len(analyse(source(text)).codes("offset-overflow")) == count
