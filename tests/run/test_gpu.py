"""The GPU path: on a GPU if there is one, and always on a mock of the driver and its launcher."""

import inspect
import re
import subprocess
import sys

import pytest

from tests import gpu_jobs
from tests.support.helpers import ROOT, analyse, source
from tests.support.jobs import report_of, request_of
from tile_analysis.check.summaries import summaries
from tile_server.workspace.environment import gpu_name

# Its "GPU" is the CPU, with a clock that only launches and the clearing of the cache advance.
MOCK = """
import types, torch, triton
from triton.backends.compiler import GPUTarget
clock, seen = [0.0], []
class Event:
    def __init__(self, enable_timing): pass
    def record(self): self.at = clock[0]
    def elapsed_time(self, end): return end.at - self.at
def spend(ms): clock[0] += ms
def launcher(source, metadata):
    return lambda *arguments: (spend(metadata.num_warps / 16), launch(*arguments[9:]))
utils = types.SimpleNamespace(
    get_device_properties=lambda device: {"max_shared_mem": 100_000},
    load_binary=lambda *arguments: (1, 1, 32, 0, 1024),
    unload_module=lambda module: None,
)
triton.runtime.driver.set_active(types.SimpleNamespace(
    utils=utils,
    launcher_cls=launcher,
    get_current_target=lambda: GPUTarget("cuda", 90, 32),
    get_current_device=lambda: 0,
    get_current_stream=lambda device: 0,
    get_active_torch_device=lambda: torch.device("cpu"),
    get_device_interface=lambda: types.SimpleNamespace(Event=Event, synchronize=lambda: None),
    get_empty_cache_for_benchmark=lambda: None,
    clear_cache=lambda cache: spend(1.0),
))
torch.cuda.is_available, torch.cuda.get_device_name = lambda: True, lambda index: "Mock"
"""


def on_mock(text, launch, **options):
    return report_of(text, prelude=MOCK + launch, **options)


@pytest.mark.skipif(gpu_name() is None, reason="there is no GPU")
def test_on_the_gpu(tmp_path):
    gpu_jobs.emit(tmp_path)
    done = subprocess.run([sys.executable, gpu_jobs.__file__, "check", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.skipif(gpu_name() is None, reason="there is no GPU")
def test_hand_offs_on_the_gpu():
    done = subprocess.run([sys.executable, ROOT / "tests/gpu_hand_offs.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("minor", [6, 9])
def test_the_hand_offs_that_a_gpu_must_get_right_are_those_that_are_proved(minor):
    pytest.importorskip("torch")
    pytest.importorskip("triton")
    from tests import gpu_hand_offs

    for hand_off in gpu_hand_offs.hand_offs((3, minor)):
        wrapper = inspect.getsource(hand_off.run)
        kernel = getattr(gpu_hand_offs, re.search(r"(\w+)\[\(PROGRAMS", wrapper)[1])
        sizes = [f"{name} = {getattr(gpu_hand_offs, name)}" for name in ("PROGRAMS", "PASSES", "SIDE", "LENGTH")]
        parts = [*sizes, inspect.getsource(gpu_hand_offs.zeros), inspect.getsource(kernel.fn)]
        for has_barrier, is_safe in ((False, hand_off.is_safe_bare), (True, hand_off.is_safe_with_barrier)):
            text = source("\n".join([*parts, wrapper.replace(", barrier", f", {has_barrier}")]))
            (summary,) = summaries(analyse(text, version=minor).report)
            assert (summary.races == "proved") == is_safe, (hand_off.run.__name__, has_barrier, summary.races_reason)


def test_the_timed_jobs_are_large():
    for name, text in gpu_jobs.sources():
        cells = max(each["shape"][0] * each["strides"][0] for each in request_of(text)["plans"][0]["tensors"])
        assert (cells > 10**6) == name.startswith("timed")


@pytest.mark.parametrize("minor", [6, 9])
def test_each_config_is_timed_with_its_rates(minor):
    launch = "def launch(a, b, c, *rest): c.copy_(a.float() @ b.float())"
    report = on_mock((ROOT / "examples/matmul.py").read_text(), launch, minor=minor)
    assert (report["ok"], report["device"], report["time_ms"]) == (True, "Mock", 0.25), report["text"]
    assert [(row["time_ms"], row["spread_ms"], row["shown"]) for row in report["configs"]] == [
        (0.25, [0.25, 0.25], True),
        (0.5, [0.5, 0.5], False),
    ]
    row, (M, N, K) = report["configs"][0], (150, 70, 40)
    assert row["gb_per_s"] == pytest.approx(2 * (M * K + K * N + M * N) / 0.25e6)
    assert row["tflop_per_s"] == pytest.approx(2 * 160 * 128 * 64 / 0.25e9), "whole tiles count"
    assert row["shared_limit"] == 100_000 and report["outputs"][0]["matches"] and report["outputs"][0]["map"]


def test_an_argument_that_is_updated_in_place_is_restored_before_each_launch():
    launch = """
def launch(x, count, factor, block):
    seen.append(x.clone())
    assert torch.equal(x, seen[0])
    print("launch", len(seen))
    x *= factor
"""
    report = on_mock((ROOT / "examples/persistent.py").read_text(), launch)
    assert report["ok"] and report["time_ms"] == 0.25 and report["printed"] == "launch 1\n", report["text"]


def test_a_gpu_gets_the_sizes_that_are_too_large_for_the_interpreter():
    text = (ROOT / "examples/add.py").read_text().replace("1000", "2**21")
    report = on_mock(text, "def launch(x, y, out, *rest): torch.add(x, y, out=out)")
    assert report["ok"] and report["grid"] == [8192, 1, 1] and report["outputs"][0]["unwritten"] == 0
    assert report["configs"][0]["gb_per_s"] == pytest.approx(3 * 4 * 2**21 / 0.25e6)


def test_guard_zones_and_poison_work_without_a_trace():
    text = gpu_jobs.HEAD + gpu_jobs.UNTRACED.format(address="lanes + 1")
    report = on_mock(text, "def launch(x): x.as_strided((64,), (1,), x.storage_offset() + 1).fill_(1)")
    assert list(gpu_jobs.complaints("strays", report)) == []
    assert "first at offset 64" in report["message"] and report["outputs"][0]["unwritten"] == 1


def test_an_illegal_access_ends_the_run_with_advice():
    text = source("""
        @triton.autotune([triton.Config({}, num_warps=1), triton.Config({}, num_warps=2)], key=[])
        @triton.jit
        def kernel(x_ptr):
            tl.store(x_ptr, 1.0)
        """)
    report = on_mock(text, "def launch(x): raise RuntimeError('CUDA error: an illegal memory access was encountered')")
    assert list(gpu_jobs.complaints("faults", report)) == [] and "--device cpu" in report["message"]
    assert [row["message"] for row in report["configs"]][1] == "not tried"


def test_a_stray_in_the_ragged_last_program_of_a_large_grid_is_found_and_never_launched():
    text = (ROOT / "tests/run/inputs/stray-in-last-program.py").read_text()
    report = on_mock(text, "def launch(*arguments): print('launched')")
    assert report["grid"] == [15626, 1, 1] and "program (15625,0,0) reads" in report["message"], report["text"]
    assert report["printed"] == ""


def test_the_wrapper_gets_the_card_s_own_number_of_processors():
    card = "torch.cuda.get_device_properties = lambda device: types.SimpleNamespace(multi_processor_count=114)\n"
    text = (ROOT / "tests/run/inputs/one-program-per-sm.py").read_text().replace(', device="cuda"', "")
    report = on_mock(text, card + "def launch(x, out, *rest): torch.mul(x, 2, out=out)")
    assert report["ok"] and report["grid"] == [114, 1, 1] and report["configs"][0]["gb_per_s"], report["text"]


def test_a_failing_assert_is_a_fault():
    text = source("""
        @triton.jit
        def kernel(x_ptr):
            assert tl.program_id(0) < 0
            tl.store(x_ptr, 1.0)
        """)
    assert "AssertionError" in on_mock(text, "def launch(x): x.fill_(1)")["message"]


def test_a_launch_that_strays_through_chosen_indices_is_not_made_though_it_races_too():
    text = source("""
        # tile-lsp: run table_ptr=fp32[1], out_ptr=fp32[1], grid=2
        @triton.jit
        def kernel(table_ptr, at_ptr, out_ptr):
            pid = tl.program_id(0)
            far = tl.load(table_ptr + tl.load(at_ptr + pid) + 1)
            tl.store(out_ptr, pid + 0 * far)
        """)
    report = on_mock(text, "def launch(*arguments): print('launched')")
    assert [fault["kind"] for fault in report["faults"]] == ["race"] and report["printed"] == "", report["text"]


@pytest.mark.parametrize("faulting_size", [1000, 1])
def test_a_sweep_ends_at_the_input_that_faults_on_the_gpu(faulting_size):
    launch = f"""
def fail(*arguments, **keywords):
    raise RuntimeError("CUDA error: an illegal memory access was encountered")
def launch(x, y, out, *rest):
    if len(x) == {faulting_size}:
        torch.Tensor.to = fail  # As all that touches the GPU does from then on.
        fail()
    torch.add(x, y, out=out)
"""
    report = on_mock((ROOT / "examples/add.py").read_text(), launch, sweeps=True)
    assert [fault["kind"] for fault in report["faults"]] == ["stray"], report["text"]
    assert "--device cpu" in report["message"] and f"[{faulting_size}]" in report["inputs"][0]["value"], report["text"]


def test_the_copies_that_a_launch_was_given_are_let_go():
    launch = """
import weakref
def launch(x, y, out, *rest):
    assert all(earlier() is None or earlier() is x for earlier in seen)
    seen.append(weakref.ref(x))
    torch.add(x, y, out=out)
"""
    report = on_mock((ROOT / "examples/add.py").read_text(), launch)
    assert report["ok"] and report["time_ms"], report["text"]


def test_a_backward_stays_on_the_thread_that_has_triton_s_allocator():
    launch = """
def launch(x, y, out, *rest):
    assert not torch.autograd.is_multithreading_enabled()
    torch.add(x, y, out=out)
"""
    report = on_mock((ROOT / "examples/add.py").read_text(), launch)
    assert report["ok"] and report["time_ms"], report["text"]


def test_a_fault_while_timing_is_not_blamed_on_the_next_config():
    launch = """
def launch(a, b, c, *rest):
    seen.append(c.copy_(a.float() @ b.float()))
    if len(seen) > 3:
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
"""
    report = on_mock((ROOT / "examples/matmul.py").read_text(), launch)
    assert len(report["faults"]) == 1 and report["configs"][1]["message"] == "not tried", report["text"]


ADDS_BY_ADDRESS = source("""
    @triton.autotune([triton.Config({"B": 8}), triton.Config({"B": 16})], key=[])
    @triton.jit
    def kernel(table_ptr, B: tl.constexpr):
        row, at = tl.load(table_ptr).to(tl.pointer_type(tl.float32)), tl.arange(0, B)
        tl.store(row + at, tl.load(row + at, at < 8) + 1, at < 8)

    def test_adds_once():
        row = torch.zeros(8)
        kernel[(1,)](torch.tensor([row.data_ptr()]))
        assert row.tolist() == [1] * 8
    """)


@pytest.mark.parametrize("device", ["Mock", "interpreter"])
def test_memory_behind_raw_addresses_is_restored_between_configs_and_timings(device):
    launch = """
import ctypes
def launch(table, *rest):
    row = (ctypes.c_float * 8).from_address(int(table[0]))
    assert list(row) == [0] * 8
    row[:] = [1] * 8
"""
    report = report_of(ADDS_BY_ADDRESS, prelude=MOCK + launch if device == "Mock" else "", function="test_adds_once")
    assert report["device"] == device and report["ok"], report["text"]
    assert [row["ok"] for row in report["configs"]] == [True, True]
