"""`tile-lsp migrate`"""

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
