"""A new bad launch of a recorded fault is new, and a new launch of a kernel's own fault is not."""

import json
import shutil

import pytest

from tests.cli.adopted_project import KERNELS, WRAPPERS, commit, edit, found, make_project
from tests.cli.test_baselines import STORED, WITH_BASELINE, record, recorded
from tests.support.helpers import run, source

BAD_WRAPPERS = WRAPPERS.replace("BLOCK=64", "BLOCK=48")
LAUNCH = "    scale_kernel[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), BLOCK=48)\n"
SIZED_WRAPPERS = WRAPPERS.replace("scale(x)", "scale(x, block)").replace("BLOCK=64", "BLOCK=block")
CALLER = """from lib.wrappers import scale


def apply(x):
    return scale(x, {block})
"""
OWN_FAULTS = source("""
    @triton.jit
    def lanes():
        return tl.arange(0, 12)


    @triton.jit
    def typed_kernel(out_ptr, n, BLOCK: tl.constexpr):
        tl.arange(0, 12)


    @triton.jit
    def helped_kernel(out_ptr, n, BLOCK: tl.constexpr):
        lanes()


    @triton.jit
    def racy_kernel(out_ptr, n, BLOCK: tl.constexpr):
        tl.store(out_ptr + tl.program_id(0) + tl.arange(0, BLOCK), tl.program_id(0))
    """)
LAUNCHER = source("""
    from lib.old import {kernel}


    def launch():
        {kernel}[(4,)](torch.empty(256, device="cuda"), 256, BLOCK={block})
    """)


@pytest.fixture(params=["--baseline", "--since"])
def news(request):
    """Records a project as it is, and gives a function that lists what is new since."""

    def start(top):
        if request.param == "--baseline":
            assert "records 0" not in record(top).stderr
        else:
            commit(top)
        flags = [request.param, "baseline.json" if request.param == "--baseline" else "HEAD"]
        return lambda *paths: json.loads(run("check", "--format=json", *flags, *(paths or ["."]), cwd=top).stdout)

    return start


def faults(rows):
    return [row["message"] for row in rows if row["severity"] != "hint"]


@pytest.mark.parametrize("where", ["another file", "the kernel's file"])
def test_a_second_bad_launch_is_new_and_has_its_own_message(tmp_path, news, where):
    top = make_project(tmp_path, **{"lib/wrappers.py": BAD_WRAPPERS})
    new = news(top)
    second = WRAPPERS.replace("BLOCK=64", "BLOCK=24")
    if where == "another file":
        (top / "lib/zebra.py").write_text(second)
    else:
        (top / "lib/kernels.py").write_text(KERNELS + "\n\n" + second[second.index("def ") :])
    (message,) = faults(new())
    assert "24" in message and "48" not in message


def test_a_copy_of_a_bad_launch_is_new_and_a_moved_or_good_one_is_not(tmp_path, news):
    top = make_project(tmp_path, **{"lib/wrappers.py": BAD_WRAPPERS})
    new = news(top)
    edit(top / "lib/wrappers.py", LAUNCH, LAUNCH.replace("48", "32") + "\n    # Moved.\n" + LAUNCH)
    assert not faults(new()) and not faults(new("lib/wrappers.py"))
    edit(top / "lib/wrappers.py", LAUNCH, LAUNCH * 2)
    assert faults(new())


def test_a_new_caller_of_a_wrapper_that_is_bad_for_any_arguments_is_not_new(tmp_path, news):
    top = make_project(tmp_path, **{"lib/wrappers.py": SIZED_WRAPPERS.replace("BLOCK=block", "BLOCK=48")})
    new = news(top)
    (top / "lib/layer.py").write_text(CALLER.format(block=64))
    assert not faults(new()) and not faults(new("lib/layer.py"))


def test_a_second_bad_caller_is_new_and_the_old_ones_are_known_in_any_file(tmp_path, news):
    callers = {f"lib/layer_{block}.py": CALLER.format(block=block) for block in (48, 49, 50)}
    top = make_project(tmp_path, **{"lib/wrappers.py": SIZED_WRAPPERS}, **callers)
    new = news(top)
    for path in callers:
        edit(top / path, "def apply", "# Edited.\ndef apply")
        assert not faults(new(path))
    (top / "lib/model.py").write_text(CALLER.format(block=3))
    assert len(faults(new())) == len(faults(new("lib/model.py"))) == 1


def test_a_second_kernel_that_misuses_a_helper_is_new(tmp_path, news):
    helper = OWN_FAULTS.replace(
        "def lanes():\n    return tl.arange(0, 12)", "def lanes(N: tl.constexpr):\n    return tl.arange(0, N)"
    )
    top = make_project(tmp_path, **{"lib/old.py": helper.replace("    lanes()", "    lanes(12)")})
    new = news(top)
    edit(top / "lib/old.py", "    tl.store(", "    lanes(24)\n    tl.store(")
    (message,) = faults(new())
    assert "24" in message


@pytest.mark.parametrize("kernel", ["typed_kernel", "helped_kernel", "racy_kernel"])
def test_a_new_file_that_launches_a_kernel_s_own_fault_adds_nothing(tmp_path, news, kernel):
    top = make_project(tmp_path, **{"lib/old.py": OWN_FAULTS})
    new = news(top)
    (top / "lib/fresh.py").write_text(LAUNCHER.format(kernel=kernel, block=16))
    assert found(top, "lib/fresh.py") and len(found(top, "lib/fresh.py", "lib/old.py")) == 3
    assert not faults(new()) and not faults(new("lib/fresh.py"))


def test_a_kernel_s_own_fault_does_not_hide_that_of_a_new_launch(tmp_path, news):
    kernels = OWN_FAULTS.replace("    tl.arange(0, 12)\n", "    tl.arange(0, 12)\n    tl.arange(0, BLOCK)\n")
    top = make_project(tmp_path, **{"lib/old.py": kernels})
    new = news(top)
    (top / "lib/fresh.py").write_text(LAUNCHER.format(kernel="typed_kernel", block=24))
    (message,) = faults(new("lib/fresh.py"))
    assert "24" in message


def test_the_entry_of_a_mended_launch_no_longer_applies(tmp_path):
    top = make_project(tmp_path, **{"lib/wrappers.py": BAD_WRAPPERS, "lib/others.py": BAD_WRAPPERS})
    record(top)
    (top / "lib/others.py").write_text(WRAPPERS)
    done = run("check", *WITH_BASELINE, cwd=top)
    assert done.returncode == 0 and "1 entry of baseline.json no longer applies" in done.stderr


def test_writing_again_narrows_a_stored_entry_to_its_launches(tmp_path):
    top = make_project(tmp_path, **{"lib/wrappers.py": BAD_WRAPPERS})
    shutil.copy(STORED / "baseline-1.json", top / "baseline.json")
    record(top)
    assert (top / "baseline.json").read_text() == (STORED / "baseline-1-with-routes.json").read_text()
    assert len(recorded(top)) == 2 and not found(top, *WITH_BASELINE)
    (top / "lib/others.py").write_text(BAD_WRAPPERS)
    assert found(top, *WITH_BASELINE) == [("lib/kernels.py", "shape-mismatch")]
    assert found(top, "--triton-version=3.6,3.9", *WITH_BASELINE) == [("lib/kernels.py", "shape-mismatch")]
