"""Runs that call the wrapper, and what their verdicts mean."""

import itertools
import json
import re
from pathlib import Path

import pytest

from tests.support.helpers import source
from tests.support.jobs import executed, report_of, request_of, triton_folder
from tile_server.run.job.channel import exit_status
from tile_server.run.job.messages import Refusal

INPUTS = Path(__file__).parent / "inputs"
EXPECTATIONS = [
    pytest.param(path, int(status), flags.split(), id=f"{path.stem}{flags}")
    for path in sorted(INPUTS.glob("*.py"))
    for status, flags in re.findall(r"^# expected: run exits (\d)(.*)$", path.read_text(), re.MULTILINE)
]
SCALE = """
    @triton.jit
    def scale_kernel(x_ptr, out_ptr, n, factor, B: tl.constexpr):
        at = tl.program_id(0) * B + tl.arange(0, B)
        tl.store(out_ptr + at, tl.load(x_ptr + at, mask=at < n) * factor, mask=at < n)

    def scale(x, factor):
        assert x.is_cuda and x.device.type == "cuda"
        x = x.contiguous()
        out = torch.empty_like(x, device=x.device)
        with torch.cuda.device(x.device):
            scale_kernel[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), factor, B=64)
        return out
    """
TRIPLED = """
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return scale(x, 3.0)

        @staticmethod
        def backward(ctx, grad):
            return scale(grad, BACK)

    def triple(x):
        return Triple.apply(x)
    """


def kinds(report):
    return [fault["kind"] for fault in report["faults"]]


@pytest.mark.parametrize(("path", "status", "flags"), EXPECTATIONS)
def test_each_input_exits_as_it_says(path, status, flags):
    given = dict(itertools.pairwise(flags))
    kind, target = "compile" if "--compile" in flags else "run", given.get("--target", "cuda:90")
    request = request_of(path.read_text(), given.get("--kernel"), kind=kind, target=target)
    report = executed({**request, "target": target}, triton_folder(9))
    assert exit_status(report) == status, report["text"]


def test_the_dtypes_that_do_not_compile_are_named():
    report = report_of((INPUTS / "compiles-only-in-fp32.py").read_text())
    assert report["ok"] and [(found["dtype"], found["line"]) for found in report["uncompilable"]] == [
        ("fp16", 11),
        ("bf16", 11),
    ]
    assert "fp16 and bf16 do not compile at line 11" in report["text"]


def test_a_test_runs_with_every_launch_and_its_own_checks():
    test = """
    @pytest.mark.parametrize("count", [100_000, 100])
    def test_twice(count):
        x = torch.randn(count).cuda()
        torch.testing.assert_close(scale(scale(x, 2.0), 3.0), x * PRODUCT)
    """
    report = report_of(source(f"    import pytest\n{SCALE}{test}".replace("PRODUCT", "6")), function="test_twice")
    assert (
        report["ok"]
        and [(row["kernel"], row["grid"]) for row in report["launches"]] == [("scale_kernel", [2, 1, 1])] * 2
    ), report["text"]
    report = report_of(source(f"    import pytest\n{SCALE}{test}".replace("PRODUCT", "5")), function="test_twice")
    assert kinds(report) == ["error"] and "not close" in report["message"]


def test_a_wrapper_in_another_file_is_called():
    kernel, wrapper = source(SCALE).split("def scale(")
    report = report_of(
        source("from kernels import scale_kernel\n") + f"def scale({wrapper}",
        others={"kernels": kernel},
        function="scale",
    )
    assert report["ok"] and (report["function"], report["kernel"]) == ("scale", "scale_kernel"), report["text"]


def test_a_module_is_built_as_its_caller_builds_it():
    text = source(
        SCALE
        + """
    class Scaled(torch.nn.Module):
        def __init__(self, factor):
            super().__init__()
            self.factor = factor

        # tile-lsp: run reference=lambda x: x * 4
        def forward(self, x):
            return scale(x, self.factor)

    if __name__ == "__main__":
        Scaled(4.0)(torch.randn(70, device="cuda"))
    """
    )
    report = report_of(text)
    assert report["ok"] and report["function"] == "Scaled.forward", report["text"]
    assert kinds(report_of(text.replace("x * 4", "x * 5"))) == ["reference"]


@pytest.mark.parametrize("above", ["@triton.jit", "def triple"])
def test_gradients_are_compared_with_those_of_the_reference(above):
    text = source(SCALE + TRIPLED).replace(above, f"# tile-lsp: run reference=lambda x: x * 3\n{above}")
    assert report_of(text.replace("BACK", "3.0"))["ok"]
    report = report_of(text.replace("BACK", "2.0"))
    assert kinds(report) == ["reference"] and "the gradient of `x`" in report["message"], report["text"]


def test_a_function_that_loops_is_not_called(tmp_path):
    training = f"""
    def train(x):
        for step in range(3):
            x = scale(x, 0.5)
        torch.save(x, "{tmp_path}/model")
    """
    report = report_of(source(SCALE + training))
    assert report["ok"] and report["function"] == "scale" and not list(tmp_path.iterdir())


def test_a_wrapper_that_cannot_be_called_leaves_the_bare_launch():
    report = report_of(source(SCALE).replace("x = x.contiguous()", "import no_such_package"))
    assert report["ok"] and report["function"] is None
    assert "does not go through `scale`, since it raised at line 12 ModuleNotFoundError" in report["text"]


def test_a_run_that_writes_nothing_is_no_pass():
    report = report_of(source(SCALE).replace("factor, mask=at < n)", "factor, mask=at < -n)"))
    assert exit_status(report) == 2 and "wrote nothing" in report["message"]


def test_the_stores_and_branches_that_never_ran_are_listed():
    text = source("""
        # tile-lsp: run x_ptr=fp32[8], n=4, DOUBLES=False
        @triton.jit
        def kernel(x_ptr, n, DOUBLES: tl.constexpr):
            at = tl.arange(0, 8)
            if DOUBLES:
                tl.store(x_ptr + at, 2.0)
            else:
                tl.store(x_ptr + at, 1.0)
            tl.store(x_ptr + at, 0.0, mask=at > 2 * n)
        """)
    first = text.split("\n").index("    if DOUBLES:") + 1
    assert [(gap["what"], gap["line"] - first) for gap in report_of(text)["never_ran"]] == [("branch", 1), ("store", 4)]


@pytest.mark.parametrize("minor", [6, 9])
def test_tuning_must_not_change_the_result(minor):
    text = source("""
        @triton.autotune([triton.Config({"B": 64}), triton.Config({"B": 128})], key=[], restore_value=[])
        @triton.jit
        def kernel(x_ptr, n, B: tl.constexpr):
            at = tl.program_id(0) * B + tl.arange(0, B)
            tl.store(x_ptr + at, tl.load(x_ptr + at, mask=at < n) + 1, mask=at < n)

        def increment_(x):
            kernel[lambda meta: (triton.cdiv(x.numel(), meta["B"]),)](x, x.numel())
        """)
    assert kinds(report_of(text, minor=minor)) == ["tuning"]
    assert report_of(text.replace("restore_value=[]", 'restore_value=["x_ptr"]'), minor=minor)["ok"]
    assert [row["name"][:5] for row in report_of(text, minor=minor, config=2)["configs"]] == ["B=128"]
    assert "no config 3" in report_of(text, minor=minor, config=3)["message"]


def test_a_kernel_that_was_warmed_up_is_launched_through_what_that_returns():
    launch = """compiled = scale_kernel.warmup(x, out, x.numel(), factor, B=64, grid=(1,))
        compiled._init_handles()
        assert compiled.n_regs > 0
        compiled[(triton.cdiv(x.numel(), 64), 1, 1)](x, out, x.numel(), factor, 64)"""
    report = report_of(re.sub(r"scale_kernel\[.*", launch, source(SCALE)), function="scale")
    assert report["ok"] and report["outputs"][0]["unwritten"] == 0, report["text"]


def test_addresses_that_the_wrapper_takes_can_be_followed():
    text = source("""
        @triton.jit
        def kernel(table_ptr, out_ptr):
            row = tl.load(table_ptr + tl.program_id(0)).to(tl.pointer_type(tl.float32))
            tl.store(out_ptr + tl.program_id(0), tl.sum(tl.load(row + tl.arange(0, 8))))

        def test_sums():
            rows, out = [torch.ones(LENGTH, device="cuda") for _ in range(2)], torch.empty(2, device="cuda")
            kernel[(2,)](torch.tensor([row.data_ptr() for row in rows], device="cuda"), out)
            assert out.tolist() == [8, 8]
        """)
    assert report_of(text.replace("LENGTH", "8"))["ok"]
    assert kinds(report_of(text.replace("LENGTH", "7"))) == ["stray"]


def test_the_environment_is_set_before_the_card_is_asked_for():
    prelude = """
import os, torch
torch.cuda.is_available = lambda: print(os.environ.get("CUDA_VISIBLE_DEVICES"))
"""
    report = report_of(source('    import os\n    os.environ["CUDA_VISIBLE_DEVICES"] = "3"' + SCALE), prelude=prelude)
    assert report["ok"] and report["printed"] == "3\n"


def test_a_windows_client_s_paths_import_on_any_system():
    kernel, wrapper = source(SCALE).split("def scale(")
    text = source("from kernels import scale_kernel\n") + f"def scale({wrapper}"
    request = request_of(text, others={"kernels": kernel}, function="scale")
    request = eval(repr(request).replace("'/project/", "'C:\\\\project\\\\").replace("'/project'", "'C:\\\\project'"))
    report = executed({**request, "separator": "\\"}, triton_folder(9))
    assert report["ok"] and report["launches"][0]["path"].startswith("C:\\project\\"), report["text"]


@pytest.mark.parametrize(
    ("order", "words"),
    [
        ({"function": "scael"}, "did you mean `scale`"),
        ({"function": "scale_kernel"}, "--kernel"),
        ({"sweeps": True, "kind": "compile"}, "neither a witness nor a compile"),
        ({"config": 0}, "numbered from 1"),
    ],
)
def test_a_bad_order_says_why(order, words):
    with pytest.raises(Refusal, match=words):
        request_of(source(SCALE), **order)


ROWS = """
    @triton.jit
    def divide_kernel(x_ptr, totals_ptr, out_ptr, D: tl.constexpr):
        row = tl.program_id(0)
        at = row * D + tl.arange(0, D)
        tl.store(out_ptr + at, tl.load(x_ptr + at) / tl.load(totals_ptr + row))

    def divide(x, weights):
        totals = TOTALS
        out = torch.empty(x.shape[0] * x.shape[1], 8, device=x.device)
        divide_kernel[(x.shape[0] * x.shape[1],)](x, totals, out, D=8)
        return out
    """


def test_an_input_gains_the_axis_that_only_the_kernel_knows_of():
    report = report_of(source(ROWS.replace("TOTALS", "weights")))
    assert report["ok"] and report["function"] == "divide", report["text"]
    assert report["inputs"][0]["value"].endswith(", 8]") and report["inputs"][0]["value"] in report["comment"]


def test_a_stray_is_no_fault_if_it_may_come_from_a_guessed_shape():
    report = report_of(source(ROWS.replace("TOTALS", "torch.nanquantile(weights[::2, None], 0.5, -1)")))
    assert report["ok"] and "`weights`, whose shape is a guess" in report["text"], report["text"]


def test_inputs_take_their_open_sizes_from_their_peers_and_an_optional_table_is_left_out():
    text = """
    @triton.jit
    def mix_kernel(k_ptr, v_ptr, out_ptr, starts_ptr, T, H: tl.constexpr, K: tl.constexpr, B: tl.constexpr):
        start = tl.program_id(0) * T if starts_ptr is None else tl.load(starts_ptr + tl.program_id(0))
        lanes = tl.arange(0, B)
        at = ((start + tl.program_id(1)) * H + tl.program_id(2)) * K + lanes
        tl.store(out_ptr + at, tl.load(k_ptr + at, lanes < K) * tl.load(v_ptr + at, lanes < K), lanes < K)

    def mix(k, v, starts):
        batch, T, H, K = k.shape
        assert v.shape[-1] == K and (starts is None or batch == 1)
        out = torch.empty_like(k)
        mix_kernel[(batch, T, H)](k, v, out, starts, T, H, K, triton.next_power_of_2(K))
        return out
    """
    inputs = {row["name"]: row["value"] for row in request_of(source(text))["plans"][0]["inputs"]}
    assert inputs["starts"] == "None" and inputs["v"] == inputs["k"]


def test_a_chunk_size_is_chosen_as_a_tile_is():
    text = """
    @triton.jit
    def number_kernel(out_ptr, T, CHUNK: tl.constexpr, B: tl.constexpr):
        for start in range(tl.program_id(0) * CHUNK, (tl.program_id(0) + 1) * CHUNK, B):
            at = start + tl.arange(0, B)
            tl.store(out_ptr + at, tl.program_id(0), mask=at < T)

    def number(x, chunk_size, block):
        out = torch.empty(x.shape[0], device=x.device)
        number_kernel[(triton.cdiv(x.shape[0], chunk_size),)](out, x.shape[0], chunk_size, block)
        return out
    """
    report = report_of(source(text))
    assert report["ok"] and report["grid"][0] > 1, report["text"]


def test_a_race_in_a_matrix_of_guessed_shape_is_no_fault():
    text = """
    @triton.jit
    def copy_kernel(x_ptr, out_ptr, width, stride, B: tl.constexpr):
        row, at = tl.program_id(0), tl.arange(0, B)
        tl.store(out_ptr + row * stride + at, tl.load(x_ptr + row * width + at, at < width), at < width)

    def copy(x, out):
        rows, width = x.shape
        copy_kernel[(rows,)](x, out, width, out.stride(0), triton.next_power_of_2(width))
    """
    request = request_of(source(text))
    request["plans"][0]["tensors"][1].update(shape=[2, 2], strides=[2, 1], grows=True)
    report = executed(request, triton_folder(9))
    assert exit_status(report) == 2 and "`out`, whose shape is a guess" in report["message"], report["text"]
    assert "with no order" not in json.dumps(report)


def test_a_race_through_chosen_integers_is_no_fault_even_if_the_address_is_not_followed():
    text = """
    @triton.jit
    def spread_kernel(out_ptr, sizes_ptr, steps_ptr, n, axes, B: tl.constexpr):
        rest = tl.program_id(0) * B + tl.arange(0, B)
        inside, at = rest < n, tl.zeros((B,), tl.int32)
        for axis in range(axes):
            at += rest % tl.load(sizes_ptr + axis) * tl.load(steps_ptr + axis) % 4
            rest = rest // tl.load(sizes_ptr + axis)
        tl.store(out_ptr + at, tl.program_id(0), mask=inside)
    """
    report = report_of(source(text))
    assert not report["faults"] and "Under the values chosen for" in report["text"], report["text"]


@pytest.mark.parametrize(
    ("made", "spelt"),
    [
        ('torch.full((8,), float("-inf"))', "fp32[8].full(-inf)"),
        ("torch.empty(8).fill_(-torch.inf)", "fp32[8].full(-inf)"),
        ("torch.full((8,), -1e30)", "fp32[8].full(-1e+30)"),
        ('torch.tensor([0.0, float("inf")] * 4)', f"fp32[8].values({', '.join(['0.0, inf'] * 4)})"),
    ],
)
def test_infinite_and_huge_contents_are_kept_and_a_comment_repeats_them(made, spelt):
    text = source(f"""
        @triton.jit
        def kernel(x_ptr):
            tl.store(x_ptr, tl.max(tl.load(x_ptr + tl.arange(0, 8))))

        def largest(x):
            kernel[(1,)](x)

        def test_it():
            largest({made})
        """)
    commented = text.replace("@triton.jit", f"# tile-lsp: run call=largest(x={spelt})\n@triton.jit")
    for variant in (text, commented.replace(made, "torch.randn(8)")):
        assert request_of(variant)["plans"][0]["inputs"][0]["value"] == spelt
