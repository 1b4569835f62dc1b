"""More knowledge never hides a fault: a wrapper or a caller removes a finding only by a proof."""

import re

import pytest

from code_actions import applied, codes_in, serving
from helpers import analyse, expect, source
from tile_analysis.check.summaries import summaries

ROWS = """
    @triton.jit
    def softmax_kernel(out_ptr, in_ptr, in_stride, out_stride, n_cols, BLOCK: tl.constexpr):
        row, columns = tl.program_id(0), tl.arange(0, BLOCK)
        x = tl.load(in_ptr + row * in_stride + columns, mask=columns < n_cols)
        top = tl.exp(x - tl.max(x, axis=0))
        tl.store(out_ptr + row * out_stride + columns, top / tl.sum(top, axis=0))
    """
COPY = """
    @triton.jit
    def copy_kernel(x_ptr, out_ptr, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out_ptr + i, tl.load(x_ptr + i))
    """
SPLIT = """
    @triton.jit
    def split_kernel(x_ptr, out_ptr, width, BLOCK: tl.constexpr):
        row, part = tl.program_id(0), tl.program_id(1)
        columns = part * BLOCK + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + row * width + columns, mask=columns < width, other=0)
        tl.store(out_ptr + row, tl.sum(x))
    """


@pytest.fixture
def editor():
    yield from serving("3.9")


def codes(text):
    return {fault.code for fault in analyse(source(text)).faults}


def softmax_with(*lines):
    body = "\n        ".join(lines)
    return f"""{ROWS}
    def softmax(x, w):
        {body}
        y = torch.empty_like(x)
        softmax_kernel[(rows,)](y, x, x.stride(0), y.stride(0), width, BLOCK=block)
    """


@pytest.mark.parametrize(
    "lines",
    [
        ("rows, width = x.shape", "block = triton.next_power_of_2(width)"),
        ("rows, width = x.shape[:-1].numel(), x.shape[-1]", "block = triton.next_power_of_2(width)"),
        ("x = x @ w", "rows, width = x.shape", "block = triton.next_power_of_2(width)"),
        ("x = unseen(x)", "rows, width = x.shape", "block = triton.next_power_of_2(width)"),
        ("rows, width = x.shape", "block = unseen(width)"),
        ("rows, width, block = unseen(x)",),
        ("unseen(x)", "rows, width = x.shape", "block = 1024"),
    ],
)
def test_a_wrapper_that_proves_nothing_hides_nothing(lines):
    assert codes(ROWS) == {"undefined-lanes", "out-of-bounds"}
    assert codes(softmax_with(*lines)) >= codes(ROWS)


@pytest.mark.parametrize(
    "lines",
    [
        ("rows, width = x.shape", "block = width"),
        ("rows, width = x.shape", "block = 64", "assert width == block"),
        ("x = unseen(x)", "rows, width = x.shape", "block = width"),
        ("rows, width, block = unseen(x)", "assert block == width"),
        ("unseen(x)", "rows, width = x.shape", "block = triton.next_power_of_2(width)", "assert block == width"),
        ("x = torch.empty(8, 64)", "rows, width = x.shape", "block = 64"),
    ],
)
def test_a_wrapper_that_rules_the_fault_out_removes_it(lines):
    assert codes(softmax_with(*lines)) == set()


def test_a_finding_that_stays_names_the_launch_and_has_its_fix(editor):
    text = source(softmax_with("rows, width, block = unseen(x)"))
    result = analyse(text)
    (stray,) = (fault for fault in result.faults if fault.code == "out-of-bounds")
    assert "nothing rules this out for the launch at line 15" in stray.notes
    assert summaries(result.report)[0].bounds == "found"
    mended = applied(editor, text.replace("tl.store", "tl.§store"), "Mask with `columns < n_cols`")
    assert "out-of-bounds" not in codes_in(editor, mended)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("block = unseen(width)", {"store-race"}),
        ("block = 64", {"store-race"}),
        ("block = triton.next_power_of_2(width)", set()),
        ("block = unseen(width); assert triton.cdiv(width, block) == 1", set()),
        ("block = unseen(width); assert width <= block", set()),
    ],
)
def test_an_ignored_axis_needs_a_proof_that_it_has_one_program(lines, expected):
    assert expected == codes(f"""{SPLIT}
    def row_sums(x, out):
        rows, width = x.shape
        {lines}
        split_kernel[(rows, triton.cdiv(width, block))](x, out, width, BLOCK=block)
    """)


def copy_called(name, *caller, after=""):
    body = "\n        ".join(caller)
    return f"""{COPY}
    def {name}(x):
        x = x.contiguous()
        out = torch.empty_like(x)
        copy_kernel[(triton.cdiv(x.numel(), 16),)](x, out, BLOCK=16)
        return out

    def caller(x, w):
        {body}
        return {name}(x)

    {after}
    """


CAREFUL = "assert x.numel() % 16 == 0"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (copy_called("copy", CAREFUL), {"out-of-bounds"}),
        (copy_called("copy", "x = x @ w"), {"out-of-bounds"}),
        (copy_called("_copy", CAREFUL), set()),
        (copy_called("_copy", "x = unseen(x)", CAREFUL), set()),
        (copy_called("_copy", "x = unseen(x)"), {"out-of-bounds"}),
        (copy_called("_copy", "x = x @ w"), {"out-of-bounds"}),
        (copy_called("_copy", "unseen(x)"), {"out-of-bounds"}),
        (copy_called("_copy", CAREFUL, after="__all__ = ['_copy']"), {"out-of-bounds"}),
        (copy_called("_copy", CAREFUL, after="copy = _copy"), {"out-of-bounds"}),
        (copy_called("_copy", CAREFUL, after="def other(x): register(_copy)"), {"out-of-bounds"}),
        (copy_called("_copy", CAREFUL, after="def other(x): _copy(x)"), {"out-of-bounds"}),
    ],
)
def test_a_careful_caller_excuses_only_a_wrapper_that_nobody_else_can_call(text, expected):
    assert codes(text) == expected


@pytest.mark.parametrize("name", ["pick", "_pick"])
def test_launches_in_both_arms_are_kept_when_the_caller_hides_the_size(name):
    expect(f"""
        @triton.jit
        def small(x_ptr, BLOCK: tl.constexpr):
            tl.store(x_ptr + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 0)  # error: shape-mismatch "24"

        @triton.jit
        def large(x_ptr, n, BLOCK: tl.constexpr):
            pass

        def {name}(x):
            large[(1,)](x, 1, BLOCK=16)
            K = x.shape[-1]
            if K <= 256:
                small[(1,)](x, BLOCK=24)
            else:
                large[(1,)](x, BLOCK=32)  # error: launch-mismatch "n"

        def caller(x):
            {name}(unseen(x))
        """)


def test_a_launch_that_cannot_be_followed_proves_nothing():
    careful = softmax_with("rows, width = x.shape", "block = width")
    assert codes(careful) == set()
    assert codes(f"{careful}\n    def other(): register(softmax_kernel[(1,)])") == codes(ROWS)


def test_an_autotuned_kernel_is_judged_alone_under_its_configs():
    tuned = '\n    @triton.autotune([triton.Config({"BLOCK": size}) for size in (32, 64)], key=[])' + ROWS
    wrapper = """
    def softmax(x, out):
        rows, width = unseen(x)
        {}
        softmax_kernel[(rows,)](out, x, width, width, width)
    """
    assert codes(tuned + wrapper.format("")) == codes(tuned) == {"undefined-lanes", "out-of-bounds"}
    assert codes(tuned + wrapper.format("assert width >= 64")) == set()


def test_a_tile_that_is_a_whole_row_needs_no_mask_of_another_index():
    text = """
        @triton.jit
        def kernel(table_ptr, out_ptr, count, D: tl.constexpr):
            rows, columns = tl.arange(0, D), tl.arange(0, D)
            table = tl.load(table_ptr + rows[:, None] * D + columns[None, :], mask=rows[:, None] < count, other=0)
            tl.store(out_ptr + tl.program_id(0) * D + columns, tl.sum(table, 0))
        """
    assert codes(text) == set()
    assert codes(re.sub(r"\] \* D", "] * count", text)) == {"out-of-bounds"}


def test_a_stride_of_a_leading_axis_is_not_taken_for_the_last():
    expect("""
        @triton.jit
        def fill(out_ptr, stride, BLOCK: tl.constexpr):
            tl.store(out_ptr + tl.program_id(0) * stride + tl.arange(0, BLOCK), 0)

        @triton.jit
        def overlapping(out_ptr, stride, BLOCK: tl.constexpr):
            tl.store(out_ptr + (tl.program_id(0) + tl.arange(0, BLOCK)) * stride, 0)  # warning: store-race

        def wrapper(x, rows):
            fill[(rows,)](x, x.stride(0), BLOCK=16)
            overlapping[(rows,)](x, x.stride(0), BLOCK=16)
        """)


@pytest.mark.parametrize(("between", "expected"), [("pass", {"read-write-race"}), ("library.grid_barrier()", set())])
def test_a_call_that_cannot_be_seen_may_be_a_barrier_for_the_grid(between, expected):
    assert expected == codes(f"""
        import library

        @triton.jit
        def kernel(total_ptr, out_ptr):
            if tl.program_id(0) == 0:
                tl.store(total_ptr, 1)
            {between}
            tl.store(out_ptr + tl.program_id(0), tl.load(total_ptr))
        """)


@pytest.mark.parametrize(("index", "expected"), [("(at * scale).to(tl.int32)", set()), ("lanes", {"store-race"})])
def test_lanes_that_wrap_to_one_cell_may_hold_one_value(index, expected):
    assert expected == codes(f"""
        @triton.jit
        def resample(x_ptr, out_ptr, n, scale: tl.float32, BLOCK: tl.constexpr):
            lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            at = lanes % n
            tl.store(out_ptr + at, tl.load(x_ptr + {index}))
        """)


@pytest.mark.parametrize(("options", "expected"), [("", {"missing-barrier"}), (", num_warps=1", set())])
def test_a_launch_option_can_remove_a_hazard_between_threads(options, expected):
    assert expected == codes(f"""
        @triton.jit
        def append(count_ptr, out_ptr):
            row = tl.program_id(0)
            count = tl.load(count_ptr + row)
            tl.store(count_ptr + row, count + 1)
            tl.store(out_ptr + row * 1024 + tl.arange(0, 1024), count)

        def wrapper(counts, out):
            append[(unseen(),)](counts, out{options})
        """)
