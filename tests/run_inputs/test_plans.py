"""The inputs that are derived for a run, from a launch, a wrapper or the kernel alone."""

import pytest

from tests.support.helpers import ROOT, analyse, source
from tile_analysis.run_inputs.planner import Subject, plans_for

EXAMPLES = {path.stem: path.read_text() for path in sorted((ROOT / "examples").glob("*.py"))}
ROWS = source("""
    @triton.jit
    def kernel(x_ptr, gain_ptr, out_ptr, stride, width, epsilon, BLOCK: tl.constexpr):
        row, columns = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + row * stride + columns, mask=columns < width)
        gain = tl.load(gain_ptr + columns, mask=columns < width)
        tl.store(out_ptr + row * width + columns, x * gain + epsilon, mask=columns < width)
    """)
WRAPPER = """
def scale(x, gain, epsilon=1e-3):
    flat = x.reshape(-1, x.shape[-1])
    rows, width = flat.shape
    {check}
    out, block = torch.empty_like(flat), 16
    while block * 4 < width:
        block *= 2
    kernel[(rows, triton.cdiv(width, block))](flat, gain, out, flat.stride(0), width, epsilon, block, num_warps=2)
"""


class Planned:
    def __init__(self, text, comment=None):
        if comment is not None:
            text = text.replace("@triton.jit", f"@triton.jit  # tile-lsp: run {comment}")
        report = analyse(text, races=False).report
        plans = plans_for(report, Subject(report.own_kernels[-1].definition))
        *self.calls, self.plan = plans.anywhere
        self.on_gpu = plans.on_gpu[-1] if plans.on_gpu else None
        self.tensors = {tensor["name"]: tensor for tensor in self.plan["tensors"]}
        self.shapes = {name: tensor["shape"] for name, tensor in self.tensors.items()}
        self.values = {
            name: eval(expression)
            for name, expression in self.plan["arguments"].items()
            if expression[0] not in "Tt" or expression == "True"
        }

    def grid(self, **config):
        return [eval(size, {**self.values, **config}) for size in self.plan["grid"]]


def test_the_file_s_own_launch_is_taken_as_it_is():
    planned = Planned(EXAMPLES["attention"])
    assert planned.shapes["q_ptr"] == [2, 50, 64] and planned.tensors["out_ptr"]["dtype"] == "fp16"
    assert (planned.values["scale"], planned.values["CAUSAL"], planned.grid()) == (0.125, True, [2, 2, 1])


@pytest.mark.parametrize(
    "check", ["pass", "assert width % 24 == 0 and rows > 10", "assert width in (100, 200)", "assert rows == width < 9"]
)
def test_sizes_keep_to_the_wrapper_s_checks(check):
    planned = Planned(ROWS + WRAPPER.format(check=check))
    (rows, width), values = planned.shapes["x_ptr"], planned.values
    exec(check, {"rows": rows, "width": width})
    assert planned.shapes["gain_ptr"] == [width] and (values["width"], values["stride"]) == (width, width)
    assert (values["epsilon"], values["num_warps"]) == (1e-3, 2) and width <= 4 * values["BLOCK"]
    assert planned.grid() == [rows, -(-width // values["BLOCK"]), 1] and width % values["BLOCK"]


def test_a_wrapper_that_reads_only_the_first_axis_still_gets_matrices():
    planned = Planned(
        ROWS
        + """
def scale(x, gain, out):
    width = gain.numel()
    kernel[(x.shape[0], triton.cdiv(width, 16))](x, gain, out, x.stride(0), width, 0.1, 16)
"""
    )
    (rows, width), values = planned.shapes["x_ptr"], planned.values
    assert (values["stride"], values["width"], planned.shapes["out_ptr"]) == (width, width, [rows, width])


def test_spread_strides_tell_the_rank_and_a_difference_stays_positive():
    planned = Planned(
        source("""
        @triton.jit
        def kernel(x_ptr, out_ptr, width, batch_stride, row_stride, column_stride, TAPS: tl.constexpr):
            for tap in range(TAPS):
                row, columns = tl.program_id(0), tl.arange(0, 64)
                x = tl.load(x_ptr + (row + tap) * row_stride + columns * column_stride, mask=columns < width)
                tl.atomic_add(out_ptr + row, tl.sum(x))

        def smooth(x, taps: int):
            out = x.new_zeros(x.shape[-2] - taps + 1)
            kernel[(out.numel(),)](x, out, x.shape[-1], *x.stride(), TAPS=taps)
        """)
    )
    _, rows, width = planned.shapes["x_ptr"]
    assert planned.shapes["out_ptr"] == [rows - planned.values["TAPS"] + 1] >= [3]
    assert (planned.values["row_stride"], planned.values["column_stride"]) == (width, 1)


def test_sizes_that_are_too_large_for_the_interpreter_are_kept_for_a_gpu():
    planned = Planned(EXAMPLES["matmul"].replace("150, 40", "4096, 4096").replace("40, 70", "4096, 4096"))
    assert planned.on_gpu["arguments"]["M"] == "4096" and planned.tensors["a_ptr"]["dtype"] == "fp16"
    assert all(planned.values[name] % 32 and 32 < planned.values[name] < 200 for name in "MNK")


def test_with_no_launch_the_accesses_give_shapes_strides_and_the_grid_of_each_config():
    planned = Planned(EXAMPLES["matmul"].partition("def matmul(")[0])
    M, N, K = (planned.values[name] for name in "MNK")
    assert planned.shapes == {"a_ptr": [M, K], "b_ptr": [K, N], "c_ptr": [M, N]}
    assert [planned.values[f"{name}_stride"] for name in "abc"] == [K, N, N]
    for rows, inner, band in ((32, 32, 4), (128, 16, 8)):
        grid = planned.grid(BLOCK_M=rows, BLOCK_N=64, BLOCK_K=inner, BAND=band)
        assert grid == [-(-M // rows) * -(-N // 64), 1, 1]


def test_with_no_launch_a_shape_or_a_size_in_the_comment_gives_the_others():
    planned = Planned(ROWS, "x_ptr=fp16[7, 1000]")
    assert (planned.values["width"], planned.values["stride"], planned.grid()) == (1000, 1000, [7, 32, 1])
    assert (planned.shapes["gain_ptr"], planned.shapes["out_ptr"]) == ([1000], [7, 1000])
    softmax = EXAMPLES["softmax"].partition("def softmax(")[0]
    assert [Planned(softmax, comment).values["BLOCK"] for comment in ("width=100", "x_ptr=fp32[2, 300]")] == [128, 512]


def test_dtypes_and_kinds_follow_from_their_use():
    planned = Planned(
        source("""
        @triton.jit
        def kernel(bits_ptr, x_ptr, out_ptr, seed, shift, rate, MODE: tl.constexpr, OUT: tl.constexpr):
            at = tl.arange(0, 8)
            x = tl.exp(tl.load(x_ptr + at)) * rate + (tl.load(bits_ptr + at) >> shift) + tl.rand(seed, at)
            if MODE == "negate":
                x = -x
            tl.store(out_ptr + at, x.to(OUT))
        """)
    )
    assert [tensor["dtype"] for tensor in planned.tensors.values()] == ["int32", "fp32", "fp32"]
    assert [type(value) for value in planned.values.values()] == [int, int, float, str]
    assert (planned.values["MODE"], planned.plan["arguments"]["OUT"]) == ("negate", "tl.float32")


def test_index_tensors_stay_in_range():
    text = source("""
        @triton.jit
        def kernel(table_ptr, ids_ptr, starts_ptr, out_ptr, WIDTH: tl.constexpr):
            lanes, bag = tl.arange(0, WIDTH), tl.program_id(0)
            for at in range(tl.load(starts_ptr + bag), tl.load(starts_ptr + bag + 1)):
                tl.atomic_add(out_ptr + bag * WIDTH + lanes, tl.load(table_ptr + tl.load(ids_ptr + at) * WIDTH + lanes))
        """)
    tensors = Planned(text, "table_ptr=fp32[11, WIDTH], ids_ptr=int64[29]").tensors
    fills = {name: (tensor["dtype"], tensor["fill"], tensor["numbers"]) for name, tensor in tensors.items()}
    assert fills["ids_ptr"] == ("int64", "distinct", [0, 11]) and fills["starts_ptr"] == ("int32", "ascending", [0, 30])
    assert fills["out_ptr"] == ("fp32", "full", [0])


def test_what_the_host_puts_in_a_tensor_is_kept_and_views_share_memory():
    launch = """
x, gain = torch.zeros(4, 9, device="cuda"), torch.tensor([1, 2, 3], device="cuda").cumsum(0).float()
kernel[(4, 1)](x[:, 1:4], gain, x, 9, 3, 0.1, 4)
gain.zero_()
"""
    x, gain, out = Planned(ROWS + launch).plan["tensors"]
    assert (x["storage"], x["start"], x["strides"], x["fill"]) == (out["storage"], 1, [9, 1], "full")
    assert (gain["fill"], gain["numbers"]) == ("values", [1, 3, 6])


def test_an_input_that_is_passed_on_as_an_option_gets_a_legal_value():
    wrapper = WRAPPER.format(check="").replace("epsilon=1e-3", "epsilon, warps").replace("warps=2", "warps=warps")
    assert Planned(ROWS + wrapper).values["num_warps"] == 4


def test_a_mask_is_boolean_and_two_floats_differ():
    planned = Planned(
        source("""
        @triton.jit
        def kernel(x_ptr, keep_ptr, low, high):
            at = tl.arange(0, 8)
            tl.store(x_ptr + at, 1 / (high - low), mask=tl.load(keep_ptr + at))
        """)
    )
    assert planned.tensors["keep_ptr"]["dtype"] == "int1" and planned.values["low"] < planned.values["high"]


def test_a_dot_s_operands_follow_the_comment_s_dtype():
    kernel = EXAMPLES["matmul"].partition("\ndef matmul(")[0]
    assert Planned(kernel, "a_ptr=bf16").tensors["b_ptr"]["dtype"] == "bf16"


def test_tensors_whose_strides_are_spread_share_a_rank():
    planned = Planned(
        source("""
        @triton.jit
        def kernel(x_ptr, y_ptr, x0, x1, x2, y0, y1, y2, WIDTH: tl.constexpr):
            i, j, k = tl.program_id(0), tl.program_id(1), tl.arange(0, WIDTH)
            tl.store(y_ptr + i * y0 + j * y1 + k * y2, tl.load(x_ptr + i * x0 + j * x1 + k * x2))

        def copy(x, y):
            assert x.shape[-1] == y.shape[-1]
            kernel[(x.shape[0], x.shape[1])](x, y, *x.stride(), *y.stride(), x.shape[-1])
        """)
    )
    assert [len(shape) for shape in planned.shapes.values()] == [3, 3] and not planned.plan["notes"]


def test_a_test_s_empty_case_is_passed_over():
    test = """
@pytest.mark.parametrize("width", [0, 1, 100])
def test(width):
    scale(torch.randn(3, width), torch.randn(width))
"""
    assert Planned("import pytest\n" + ROWS + WRAPPER.format(check="") + test).shapes["x_ptr"] == [3, 100]


def test_the_grid_follows_a_number_that_replaces_an_attribute():
    module = """
class Scale(torch.nn.Module):
    def forward(self, x, gain):
        rows, width = x.shape
        kernel[(rows, triton.cdiv(width, self.block))](x, gain, torch.empty_like(x), width, width, 0.1, self.block)
"""
    assert Planned(ROWS + module, "x_ptr=fp32[3, 100], BLOCK=64").grid(BLOCK=64) == [3, 2, 1]


def test_only_the_tensor_that_must_be_an_integer_becomes_one():
    planned = Planned(
        source("""
        @triton.jit
        def kernel(packed_ptr, scale_ptr, out_ptr):
            tl.store(out_ptr, (tl.load(packed_ptr) >> 4) * tl.load(scale_ptr))
        """)
    )
    assert [tensor["dtype"] for tensor in planned.tensors.values()] == ["int32", "fp32", "fp32"]


def test_a_divisor_that_sets_a_tile_s_width_is_no_small_count():
    planned = Planned(
        source("""
        @triton.jit
        def kernel(x_ptr, heads, width, used, BLOCK: tl.constexpr):
            lanes = tl.arange(0, BLOCK)
            tl.store(x_ptr + tl.program_id(0) * width + lanes, 0, mask=lanes < used // 2)

        def clear(x, width, used):
            kernel[(x.numel() // width,)](x, x.numel() // width, width, used, triton.next_power_of_2(width))
        """)
    )
    assert planned.values["width"] > 8


def test_a_descriptor_s_block_tells_the_rank_of_its_tensor():
    planned = Planned(
        source("""
        from triton.tools.tensor_descriptor import TensorDescriptor

        @triton.jit
        def kernel(weights, out_ptr):
            tl.store(out_ptr + tl.program_id(0), tl.sum(weights.load([0, 0])))

        def total(weight):
            out = torch.empty(weight.shape[0])
            kernel[(weight.shape[0],)](TensorDescriptor.from_tensor(weight, [16, 16]), out)
        """)
    )
    assert len(planned.shapes["weights"]) == 2


def test_a_float_in_place_of_one_integer_tensor_leaves_the_other_integers():
    text = source("""
        @triton.jit
        def kernel(x_ptr, index_ptr):
            tl.store(x_ptr + tl.load(index_ptr), 0)

        # tile-lsp: run x=fp16[8]
        def clear(x, index):
            kernel[(1,)](x, index)

        def test_clear():
            clear(torch.ones(8, dtype=torch.int32), torch.zeros(1, dtype=torch.int32))
        """)
    assert [tensor["dtype"] for tensor in Planned(text).plan["tensors"]] == ["fp16", "int32"]


OPTIONAL_GAIN = """
    @triton.jit
    def kernel(x_ptr, gain_ptr, out_ptr, n, HAS_GAIN: tl.constexpr):
        at = tl.program_id(0) * 32 + tl.arange(0, 32)
        x = tl.load(x_ptr + at, mask=at < n)
        if HAS_GAIN:
            x *= tl.load(gain_ptr + at, mask=at < n)
        tl.store(out_ptr + at, x, mask=at < n)

    def scale(x, {gain}):
        n = {size}
        kernel[(triton.cdiv(n, 32),)](x, gain, torch.empty_like(x), n, {flag})
    """


@pytest.mark.parametrize(
    ("gain", "size", "flag"),
    [
        ("gain", "x.numel()", "gain is not None"),
        ("gain", "x.numel() if gain is None else len(gain)", "True"),
        ("gain=None", "gain.numel()", "True"),
    ],
)
def test_an_optional_argument_that_the_launch_needs_is_a_tensor(gain, size, flag):
    planned = Planned(source(OPTIONAL_GAIN.format(gain=gain, size=size, flag=flag)))
    assert "gain_ptr" in planned.tensors
    assert planned.calls[0]["arguments"]["gain"] == "TENSORS['gain']"


def test_a_window_fits_its_input_where_the_grid_counts_its_places():
    planned = Planned(
        source("""
        @triton.jit
        def kernel(x_ptr, out_ptr, width, places, taps, dilation, step):
            place = tl.program_id(0) * 32 + tl.arange(0, 32)
            tap = tl.program_id(1) % taps
            at = place * step + tap * dilation
            x = tl.load(x_ptr + at, mask=(place < places) & (at < width), other=0.0)
            tl.store(out_ptr + tap * places + place, x, mask=place < places)

        def windows(x, out, taps, dilation, step):
            width = x.shape[0]
            places = (width - dilation * (taps - 1) - 1) // step + 1
            kernel[(triton.cdiv(places, 32), triton.cdiv(taps * 64, 64))](x, out, width, places, taps, dilation, step)
        """)
    )
    assert planned.values["places"] > 0
