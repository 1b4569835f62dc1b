"""Input that is far past real use, under a cap on memory and processor time. It may cost one kernel and no more."""

import json
import os
import subprocess
import sys

import pytest

from helpers import COMMAND, IMPORTS, run

FINE = "\n@triton.jit\ndef fine(p):\n    del p\n"
LAUNCH = 'k[(4,)](torch.ones(64, device="cuda"), 64, B=16)\n'


def kernel(body, top="", tail="", parameters="p, n, B: tl.constexpr"):
    lines = "".join(f"    {each}\n" for each in body.split("\n"))
    return f"{IMPORTS}{top}\n@triton.jit\ndef k({parameters}):\n{lines}{tail}{FINE}"


def many(line, count):
    return "".join(line.format(i=each, next=each + 1, pad=" " * each) + "\n" for each in range(count))


PAST_A_LIMIT = {
    "a power": kernel("X: tl.constexpr = 9**9**9"),
    "a shift": kernel("X: tl.constexpr = 1 << 10**12"),
    "a string": kernel('X: tl.constexpr = "a" * 10**12'),
    "a tuple": kernel("X: tl.constexpr = (1,) * 10**9"),
    "tuples in tuples": kernel("t = (p, p)\nfor i in tl.static_range(200):\n    t = (t, t)"),
    "a chain": kernel("x = " + " + ".join(["p"] * 5000)),
    "signs": kernel("x = " + "-" * 5000 + "n"),
    "arms": kernel("if n == 0:\n    pass\n" + many("elif n == {i}:\n    pass", 1500)),
    "recursion": kernel("again(p, 0)", "@triton.jit\ndef again(p, N: tl.constexpr):\n    again(p, N + 1)\n"),
    "steps": kernel(many("n = n + 1", 15_000)),
    "faults": kernel(many("x{i} = missing{i}", 600), tail=LAUNCH),
    "launches": kernel("pass", tail=many("k[(1,)](torch.ones(8), 2, B={i})", 300)),
}
ABSORBED = {
    "brackets": kernel("x = " + "(" * 300 + "p" + ")" * 300),
    "open brackets": kernel("x = " + "(" * 20_000),
    "open strings": kernel("x = '''\n" * 1001),
    "escapes": kernel('# tile-lsp: ignore[x]\nx = 1 # "' + "\\" * 20_001 + '\ny = """' + "\\a" * 3000),
    "comments": kernel(many("x = 1  # tile-lsp: ignore[a]", 3000) + "del x"),
    "squares": kernel("x = tl.program_id(0) + n\n" + "x = x * x + n\n" * 60 + "tl.store(p + x, 1)", tail=LAUNCH),
    "remainders": kernel("x = tl.program_id(0)\n" + "x = x % n + x // n\n" * 200 + "tl.store(p + x, 1)", tail=LAUNCH),
    "unrolling": kernel("for i in tl.static_range(10**18):\n    tl.store(p + i, 1)", tail=LAUNCH),
    "loops": kernel(many("{pad}for i{i} in range(n):", 19) + " " * 19 + "p += 1\ntl.store(p, 1)", tail=LAUNCH),
    "flags": kernel(many("if F{i}:\n    p += {i}", 200), parameters="p, " + many("F{i}: tl.constexpr,", 200)),
    "configs": kernel(
        "pass",
        '@triton.autotune([triton.Config({"B": a + b + c}) for a in range(100) for b in range(100)'
        " for c in range(100)], key=[])",
        "k[(1,)](torch.ones(4), 4)\n",
    ),
    "host constants": kernel(
        "pass", 'S = "a" * 10**12\nT = [0] * 10**12\n', "k[(9**9**9,)](1, 1, B=len(S) + len(T))\n"
    ),
    "host containers": kernel(
        "pass", "T = [1]\nfor i in range(200):\n    T = [T, T]\nT.append(T)\nunseen(T)\n", "k[(1,)](1, 1, B=len(T))\n"
    ),
    "host recursion": kernel("pass", tail="def f(n):\n    k[(1,)](1, 2, B=n)\n    f(n + 1)\n    f(n + 2)\nf(0)\n"),
    "host loop": kernel("pass", tail="while True:\n    k[(1,)](1, 2, B=3)\n"),
    "aliases": kernel("x = tl.arange(0, G3000)", "G0 = tl.constexpr(16)\n" + many("G{next} = G{i}", 3000)),
}


def capped():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
@pytest.mark.parametrize("name", [*PAST_A_LIMIT, *ABSORBED])
def test_the_rest_of_the_file_is_checked(name):
    command = [COMMAND, "check", "--format", "json", "--triton-version", "3.9", "-"]
    text = (PAST_A_LIMIT | ABSORBED)[name]
    done = subprocess.run(command, input=text, capture_output=True, text=True, preexec_fn=capped)
    assert done.returncode == 1, done.stderr
    codes = [each["code"] for each in json.loads(done.stdout)]
    assert (codes[-1], "internal-error" in codes) == ("unsupported-syntax", False)
    assert name in ABSORBED or set(codes[:-1]) == {"limit-exceeded"}


def test_loops_of_links_and_of_imports(tmp_path):
    (tmp_path / "again").symlink_to(tmp_path)
    os.symlink("knot.py", tmp_path / "knot.py")
    (tmp_path / "a.py").write_text("from again.again.b import *\n")
    (tmp_path / "b.py").write_text("from again.a import *\nfrom knot import *\n")
    (tmp_path / "k.py").write_text(kernel("x = tl.arange(0, SIZE)", "from a import SIZE\n"))
    rows = json.loads(run("check", "--format", "json", ".", cwd=tmp_path).stdout)
    found = {(os.path.basename(each["path"]), each["code"]) for each in rows}
    assert found - {("knot.py", "unreadable-file")} == {("k.py", "unsupported-syntax")}
