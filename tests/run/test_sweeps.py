"""Sweeps: each fault that needs no reference, told from its repair, and what repeats it."""

import math

import pytest

from tests.support.helpers import ROOT, source
from tests.support.jobs import executed, report_of, request_of, triton_folder

ROWS = source("""
    @triton.jit
    def kernel(x_ptr, out_ptr, stride, width, B: tl.constexpr):
        row, at = tl.program_id(0), tl.arange(0, B)
        x = tl.load(x_ptr + row * stride + at, mask=at < width, other=-float("inf")).to(tl.float32)
        weights = tl.exp(x - tl.max(x))
        tl.store(out_ptr + row * width + at, weights / tl.sum(weights), mask=at < width)

    def softmax(x):
        rows, width = x.shape
        assert x.stride(1) == 1
        out = x.new_empty(rows, width)
        kernel[(rows,)](x, out, x.stride(0), width, triton.next_power_of_2(width))
        return out

    if __name__ == "__main__":
        softmax(torch.randn(4, 32, device="cuda"))
    """)
SLIPS = {
    "no mask": (', mask=at < width, other=-float("inf"))', ")", "stray", "reads x_ptr"),
    "no other": (', other=-float("inf"))', ")", "poison", "masked-off lanes"),
    "wrong padding": ('-float("inf")', "0.0", "difference", "padding lanes count"),
    "unwritten rows": ("[(rows,)]", "[(rows // 2 * 2,)]", "poison", "torch.empty"),
    "no maximum": (" - tl.max(x)", "", "nan", "with large values"),
    "ignored stride": ("row * stride", "row * width", "difference", "dense copy"),
    "empty batch": ("    out = x", "    share = width // rows\n    out = x", "error", "ZeroDivisionError"),
    "width of one": ("row * width + at", "row * width.to(tl.int64) + at", "compile", "has no attribute 'to'"),
}


def test_a_correct_kernel_passes():
    report = report_of(ROWS, sweeps=True)
    assert report["ok"] and report["sweep"]["tried"] > 25 and report["sweep"]["assumptions"] == [], report["text"]
    assert report["sweep"]["rejected"] == 1, "the transpose, which the wrapper asserts against"


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_that_the_example_hides_is_found_and_its_comment_repeats_it(slip):
    old, new, kind, words = SLIPS[slip]
    text = ROWS.replace(old, new)
    assert report_of(text)["ok"]
    report = report_of(text, sweeps=True)
    assert [fault["kind"] for fault in report["faults"]] == [kind] and words in report["message"], report["text"]
    repeated = report_of(text.replace("@triton.jit", f"{report['comment']}\n@triton.jit"))
    assert [fault["kind"] for fault in repeated["faults"]] == [kind], repeated["text"]


@pytest.mark.parametrize("slip", ["no mask", "ignored stride", "no maximum"])
def test_the_shrunk_test_fails_until_the_kernel_is_mended(slip):
    text = ROWS.replace(*SLIPS[slip][:2])
    report = report_of(text, sweeps=True)
    test = report["sweep"]["test"].replace("from main import", "from tested import")
    name = "test_softmax_on_the_shrunk_input"
    assert report_of(test, others={"tested": text}, function=name)["faults"], test
    assert report_of(test, others={"tested": ROWS}, function=name)["ok"], test


def test_a_failure_is_shrunk():
    report = report_of(ROWS.replace(*SLIPS["no mask"][:2]), sweeps=True)
    assert report["comment"] == "# tile-lsp: run call=softmax(x=fp32[2, 3])"


def test_a_first_input_that_fails_is_shrunk_too():
    test = "\ndef test_it():\n    softmax(torch.randn(9, 100))\n"
    report = report_of(ROWS.replace(*SLIPS["no mask"][:2]) + test, sweeps=True)
    assert report["sweep"]["test"] and report["comment"] == "# tile-lsp: run call=softmax(x=fp32[2, 3])"


def test_a_sum_in_16_bits_differs_from_that_in_fp32():
    text = source("""
        @triton.jit
        def kernel(x_ptr, out_ptr, rows):
            total = tl.zeros((16,), tl.float32).to(ACCUMULATOR)
            for row in range(rows):
                total += (tl.abs(tl.load(x_ptr + row * 16 + tl.arange(0, 16)))).to(total.dtype)
            tl.store(out_ptr + tl.arange(0, 16), total)

        # tile-lsp: run call=column_sums(x=bf16[500, 16])
        def column_sums(x):
            out = torch.empty(16, device=x.device)
            kernel[(1,)](x, out, len(x))
            return out
        """)
    assert report_of(text.replace("ACCUMULATOR", "tl.float32"))["ok"]
    assert "by more than rounding" in report_of(text.replace("ACCUMULATOR", "x_ptr.dtype.element_ty"))["message"]


def test_configs_must_agree():
    text = source("""
        @triton.autotune([triton.Config({"B": 64}), triton.Config({"B": 32})], key=[])
        @triton.jit
        def kernel(out_ptr, n, B: tl.constexpr):
            at = tl.program_id(0) * B + tl.arange(0, B)
            tl.store(out_ptr + at, tl.program_id(0) * 64 + tl.arange(0, B), mask=at < n)

        def count(n):
            out = torch.empty(n, device="cuda")
            kernel[lambda meta: (triton.cdiv(n, meta["B"]),)](out, n)
            return out
        """)
    assert "differs under B=32" in report_of(text, sweeps=True)["message"]


def test_a_backward_must_take_an_expanded_gradient():
    text = source("""
        @triton.jit
        def kernel(x_ptr, out_ptr, n):
            at = tl.program_id(0) * 32 + tl.arange(0, 32)
            tl.store(out_ptr + at, tl.load(x_ptr + at, mask=at < n) * 2, mask=at < n)

        def doubled(x):
            out = x.new_empty(x.shape)
            kernel[(triton.cdiv(x.numel(), 32),)](x, out, x.numel())
            return out

        class Double(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                return doubled(x.contiguous())

            @staticmethod
            def backward(ctx, grad):
                return doubled(grad)
        """)
    assert "for an expanded gradient" in report_of(text, sweeps=True)["message"]
    assert report_of(text.replace("doubled(grad)", "doubled(grad.contiguous())"), sweeps=True)["ok"]


def test_sizes_that_callers_keep_in_step_are_no_fault_and_loud_limits_are_assumptions():
    text = source("""
        @triton.jit
        def kernel(pairs_ptr, gain_ptr, out_ptr, D: tl.constexpr):
            at = tl.program_id(0) * 2 * D + tl.arange(0, D)
            gain = tl.load(gain_ptr + tl.arange(0, D))
            product = tl.exp(tl.load(pairs_ptr + at)) * tl.load(pairs_ptr + at + D) * gain
            tl.store(out_ptr + tl.program_id(0) * D + tl.arange(0, D), product)

        def gated(pairs, gain):
            pairs, out = pairs.contiguous(), pairs.new_empty(len(pairs), len(gain))
            kernel[(len(pairs),)](pairs, gain, out, len(gain))
            return out

        if __name__ == "__main__":
            gated(torch.rand(3, 32, device="cuda"), torch.rand(16, device="cuda"))
        """)
    report = report_of(text, sweeps=True)
    assert report["ok"], report["text"]
    assumed = " ".join(assumption["message"] for assumption in report["sweep"]["assumptions"])
    assert all(words in assumed for words in ("power of 2", "in fp16", "in bf16", "`gain` is every other cell"))


DESCRIBED = source("""
    from triton.tools.tensor_descriptor import TensorDescriptor

    @triton.jit
    def kernel(x, out):
        out.store([0, 0], x.load([0, 0]) + 1)

    if __name__ == "__main__":
        a = torch.randn(8, 4)
        kernel[(1,)](TensorDescriptor.from_tensor(a, [8, 4]), TensorDescriptor.from_tensor(torch.empty_like(a), [8, 4]))
    """)


@pytest.mark.parametrize("sweeps", [False, True])
def test_a_dtype_in_which_an_argument_cannot_be_made_is_passed_over(sweeps):
    report = report_of(DESCRIBED, sweeps=sweeps)  # Rows of four 16-bit floats are too short for a descriptor.
    assert report["ok"] and (not sweeps or report["sweep"]["rejected"] >= 2), report["text"]


def test_the_shrunk_test_imports_what_its_arguments_need():
    text = DESCRIBED.replace("x.load([0, 0]) + 1", "tl.exp(x.load([0, 0])) / tl.exp(x.load([0, 0]))")
    test = report_of(text, sweeps=True)["sweep"]["test"].replace("from main import", "from tested import")
    assert report_of(test, others={"tested": DESCRIBED}, function="test_kernel_on_the_shrunk_input")["ok"], test


def test_a_kernel_with_no_wrapper_is_swept_at_sizes_that_the_planner_fits():
    kernel = (ROOT / "examples/add.py").read_text().partition("def add(")[0]
    report = report_of(kernel, sweeps=True)
    assert report["ok"] and report["function"] is None and report["sweep"]["tried"] > 6, report["text"]


@pytest.mark.parametrize("minor", [6, 9])
@pytest.mark.parametrize(
    ("statement", "objection"),
    [
        ('tl.static_assert(B > 8, "for shared memory, B must be a power of 2 above 8")', "static-assert"),
        ("tl.arange(0, B + 1)", "tile-size"),
        ("tl.load(other_ptr + 1)", "none-argument"),
        ("tl.arange(0, B) + tl.arange(0, 2 * B)", None),
    ],
)
def test_what_triton_has_against_a_launch_is_a_field_of_its_fault(minor, statement, objection):
    text = source(f"""
        @triton.jit
        def kernel(x_ptr, other_ptr, B: tl.constexpr):
            {statement}

        def test_it():
            kernel[(1,)](torch.zeros(8), None, 8)
        """)
    (fault,) = report_of(text, minor=minor, function="test_it")["faults"]
    assert (fault["kind"], fault.get("objection")) == ("compile", objection)


def test_infinite_contents_reach_the_kernel_and_the_shrunk_test():
    request = request_of(ROWS, sweeps=True)
    request["plans"][0]["tensors"][0].update(fill="full", numbers=[-math.inf])
    report = executed(request, triton_folder(9))
    assert [fault["kind"] for fault in report["faults"]] == ["nan"], report["text"]
    assert "-torch.inf, device=" in report["sweep"]["test"]
