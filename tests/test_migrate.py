"""`tile-lsp migrate`"""

import random

from compilers import compile_all, run_under, source_of
from tile_server.cli.main import main

KERNEL = """\
import torch
import triton
import triton.language as L
@triton.jit
def k(x, y, n):
    a = L.make_block_ptr(x, (n, 5), (5, 1), (-1, 0), (4, 8), (1, 0))  # kept
    b = L.make_block_ptr(y, (n, 5), (5, 1), (0, 0), (4, 8), (1, 0))
    n = n + 3
    for _ in range(3):
        L.store(b, L.load(a, boundary_check=(0, 1), padding_option="zero"), boundary_check=(0, 1))
        a = L.advance(a, (4, 0))
        b = b.advance((4, 0))
y = torch.ones(70)
k[(1,)](torch.arange(70.0), y, 10)
print(y.tolist())
"""


def test_outputs_and_bytes_are_kept(tmp_path):
    path = tmp_path / "k.py"
    path.write_bytes(KERNEL.replace("\n", "\r\n").encode("utf-8-sig"))
    before = run_under(6, path, env={"TRITON_INTERPRET": "1"})
    assert main(["migrate", str(path)]) == 0
    data = path.read_bytes()
    assert data.startswith(b"\xef\xbb\xbf") and b"# kept" in data and data.count(b"\n") == data.count(b"\r\n")
    after = run_under(9, path, env={"TRITON_INTERPRET": "1"})
    assert before.stdout and after.stdout == before.stdout, (before.stderr, after.stderr)
    assert main(["migrate", str(path)]) == 0 and path.read_bytes() == data


def test_one_kernel_compiles_and_another_is_refused(tmp_path):
    path, make = tmp_path / "k.py", "a = tl.make_block_ptr(p, (n,), (n,), (0,), (B,), (0,))\n"
    path.write_text(source_of(make + "for i in range(n):\n  tl.load(a, boundary_check=(0,))\n  a = a.advance((B,))"))
    assert main(["migrate", str(path)]) == 0
    assert compile_all(9, [path.read_text()])[0]["error"] is None
    path.write_text(text := source_of(make + "plus(a, a)"))
    assert main(["migrate", str(path)]) == 1 and path.read_text() == text


def random_kernel(choose, name):
    """A walk of two windows over ragged matrices, with steps of either sign."""
    start, step = ([choose([-3, 0, 2, "n - 4", "tl.program_id(0)"]) for _ in range(2)] for _ in range(2))
    padding, strides = choose(["zero", "nan"]), choose(["(5, 1)", "(1, n)"])
    move = choose(
        ["a = tl.advance(a, ({}, {}))", "a = a.advance(({}, {}))", "if i:\n            a = a.advance(({}, {}))"]
    )
    return f"""
@triton.jit
def {name}(x, y, n):
    a = tl.make_block_ptr(x, (n, 5), {strides}, ({start[0]}, {start[1]}), (4, 4), (1, 0))
    for i in range(3):
        b = tl.make_block_ptr(y, (11, 3), (4, 1), (i * 4, 0), (4, 4), (1, 0))
        tl.store(b, tl.load(a, boundary_check=(0, 1), padding_option="{padding}"), boundary_check=(0, 1))
        {move.format(*step)}
y = torch.ones(48)
{name}[(2,)](torch.arange(35.0), y, 7)
print(y.tolist())
"""


def test_generated_kernels_keep_their_outputs(tmp_path):
    path, choose = tmp_path / "k.py", random.Random(0).choice
    kernels = [random_kernel(choose, f"k{number}") for number in range(40)]
    path.write_text("import torch\nimport triton\nimport triton.language as tl\n" + "".join(kernels))
    before = run_under(6, path, env={"TRITON_INTERPRET": "1"})
    assert main(["migrate", str(path)]) == 0
    after = run_under(9, path, env={"TRITON_INTERPRET": "1"})
    assert before.stdout.count("\n") == len(kernels), before.stderr
    assert after.stdout == before.stdout, after.stderr


def test_a_diff_writes_nothing_and_a_write_keeps_the_link_and_the_mode(tmp_path, capsys):
    path, link = tmp_path / "k.py", tmp_path / "link.py"
    path.write_text(KERNEL)
    path.chmod(0o750)
    link.symlink_to(path)
    assert main(["migrate", "--diff", str(link)]) == 0
    assert "\n-    a = L.make_block_ptr(" in capsys.readouterr().out and path.read_text() == KERNEL
    assert main(["migrate", str(link)]) == 0
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o750 and "make_block_ptr" not in path.read_text()
    assert main(["migrate", str(tmp_path / "missing.py")]) == 2
