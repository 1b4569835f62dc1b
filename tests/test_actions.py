"""Code actions: applied through the protocol, then given to the real compiler and interpreter."""

import json

import pytest

from code_actions import actions_in, applied, codes_in, compiles, file_of, serving
from compilers import compile_all, run_under

BLOCK = "b = tl.make_block_ptr(p, (n, 40), (40, 1), (0, 32), (16, 16), (1, 0))\n"
# The title, the snippet with a `§` at the cursor, what it then holds, and the code that goes.
OFFERED = [
    ("Rewrite as tl.expand_dims", "y = (x + 1)[:, §None] * 2  # why", "y = tl.expand_dims(x + 1, 1) * 2  # why", None),
    ("Rewrite as tl.expand_dims", "y = x[None, §:, None]", "y = tl.expand_dims(x, (0, 2))", None),
    ("Rewrite as tl.expand_dims", "y = m[§None]", "y = tl.expand_dims(m, 0)", None),
    ("Rewrite all 4", "y = x[§None, :][:, :, None]", "y = tl.expand_dims(tl.expand_dims(x, 0), 2)", None),
    ("Rewrite as an index", "y = tl.expand_§dims(x + 1, -1) * 2", "y = (x + 1)[:, None] * 2", None),
    ("Rewrite as an index", "y = x.expand_§dims(axis=(0, 2))", "y = x[None, :, None]", None),
    (
        "Add `other",
        "y = tl.§load(p + o, mask=o < n)\ntl.store(dp, tl.max(y))",
        'other=-float("inf"))',
        "undefined-lanes",
    ),
    ("Add `other", "y = tl.§load(p + o, mask=o < n)\ntl.store(dp, tl.sum(y))", "n, other=0", "undefined-lanes"),
    ("Add `other", "y = tl.§load(ip + o, mask=o < n)\ntl.store(lp, tl.max(y))", "other=-(2**31))", "undefined-lanes"),
    ("Add `other", "y = tl.§load(lp + o, mask=o < n)\ntl.store(dp, tl.min(y))", "other=2**63 - 1)", "undefined-lanes"),
    (
        "Add `other",
        "y = tl.§load(p + o, o < n)\ntl.store(h, tl.sum(y))\ntl.store(dp, tl.max(y))",
        "inf",
        "undefined-lanes",
    ),
    (
        "Insert a barrier",
        "tl.store(dp + o, x)\ny = tl.§load(dp + (B - 1 - o))\ntl.store(lp + o, y)",
        "    tl.debug_barrier()\n    y = tl.load(dp",
        "missing-barrier",
    ),
    ("Remove this barrier", "tl.debug_§barrier()\ntl.store(dp + o, x)", "])\n    tl.store(dp", "redundant-barrier"),
    (
        "Assign the result",
        BLOCK + "b.§advance((0, -16))\ny = tl.load(b, boundary_check=(0, 1))",
        "b = b.advance((0, -16))",
        "discarded-result",
    ),
    (
        "Check every axis",
        "b = tl.make_block_ptr(p, (4096,), (1,), (4088,), (16,), (0,))\ntl.store(dp + o, tl.§load(b))",
        'tl.load(b, boundary_check=(0,), padding_option="zero")',
        "out-of-bounds",
    ),
    (
        "Ignore",
        "y = tl.§load(p + o, mask=o < n)\ntl.store(dp, tl.sum(y))",
        "ignore[undefined-lanes]",
        "undefined-lanes",
    ),
    ("Convert `xh` to fp32", "y = tl.§exp(xh)", "tl.exp(xh.to(tl.float32))", "dtype-mismatch"),
    ("Convert `xh * 2`", "y = tl.§sqrt(xh * 2)", "tl.sqrt((xh * 2).to(tl.float32))", "dtype-mismatch"),
    ("Convert `xh` and `xb`", "y = tl.§div_rn(xh, xb)", "(xh.to(tl.float32), xb.to(tl.float32))", "dtype-mismatch"),
    ("Convert `m`", "a = tl.trans(m).to(tl.float16)\ny = tl.§dot(m, a)", "tl.dot(m.to(a.dtype), a)", "dtype-mismatch"),
    ("Convert `o / 2`", "y = tl.load(§p + o / 2)", "p + (o / 2).to(tl.int32)", "dtype-mismatch"),
    ("Convert `o % 2`", "y = tl.§load(p + o, mask=o % 2, other=0)", "mask=(o % 2).to(tl.int1),", "dtype-mismatch"),
    ("Convert `0`", "y = §tl.load(lp) if f > 0 else 0", "else tl.cast(0, tl.int64)", "branch-type"),
    ("Convert `0`", "t = 0\nfor i in range(n):\n    §t += f", "t = tl.cast(0, tl.float32)", "loop-carried-type"),
    (
        "Make this tile fp32",
        "t = tl.zeros((B,), dtype=tl.float16)\nfor i in range(n):\n    §t = t + x",
        "tl.zeros((B,), dtype=tl.float32)",
        "loop-carried-type",
    ),
    ("Transpose the right", "y = tl.§dot(m, m * 2)", "tl.dot(m, tl.trans(m * 2))", "shape-mismatch"),
    ("Make `SIZE`", "SIZE = 4 * 4  # why\n---\ny = x * §SIZE", "SIZE = tl.constexpr(4 * 4)  # why", "not-constexpr"),
    ("Use `libdevice.tanh`", "y = tl.math.§tanh(x)", "y = libdevice.tanh(x)", "unknown-name"),
    ("Convert", "§" + BLOCK + "y = tl.load(b, boundary_check=(0, 1))", "tl.load(b, mask=b_mask, other=0.0)", None),
]
NOT_OFFERED = [
    ("Rewrite", "y = x[§:]"),
    ("Rewrite", "y = x[§:,  # why\n  None]"),
    ("Rewrite", "y = tl.expand_§dims(x, B - 16)"),
    ("Rewrite", "y = tl.expand_§dims(x, 5)"),
    ("Add `other", "y = tl.§load(p + o, o < n, 0)\ntl.store(lp, tl.max(y))"),
    ("Insert a barrier", "tl.§store(dp + o, tl.load(dp + (B - 1 - o)))"),
    ("Remove this barrier", "tl.store(dp + o, x)\ntl.debug_§barrier()\ntl.store(lp + o, tl.load(dp + (B - 1 - o)))"),
    ("Assign the result", BLOCK + "b = b.§advance((0, -16))"),
    ("Check every axis", "tl.store(dp + o, tl.§load(p + 4090 + o))"),
    ("Convert", "y = §xh.to(tl.int32, bitcast=True)"),
    ("Convert", "y = §x * p"),
    ("Convert", "y = §x // 2"),
    ("Transpose", "y = tl.§dot(m, tl.zeros((64, 64), tl.float32))"),
    ("Make `SIZE`", "SIZE = 16\nprint(SIZE)\n---\ny = x * §SIZE"),
    ("Annotate", "size = n + 1\ny = tl.§arange(0, size)"),
    ("Annotate", "size = n + 1\ny = tl.§full((size,), f, tl.float32)"),
    ("Convert", "§" + BLOCK + "plus(b, b)"),
    ("Use", "y = tl.§matmul(m, m)"),
    ("Ignore", "y = §x + 1"),
]


@pytest.fixture(scope="module")
def editor():
    yield from serving("3.6")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("title", "snippet", "expected", "code"), OFFERED)
def test_an_action_is_applied(editor, title, snippet, expected, code, line_end):
    marked = file_of(snippet).replace("\n", line_end)
    before, after = codes_in(editor, marked.replace("§", "")), applied(editor, marked, title)
    assert expected.replace("\n", line_end) in after
    assert after.count("\n") == after.count(line_end)
    assert code is None or code in before
    assert codes_in(editor, after) <= before - {code}


def test_the_results_compile(editor):
    sources = [
        applied(editor, file_of(snippet), title).partition("\nimport torch")[0] for title, snippet, *_ in OFFERED
    ]
    assert [each["error"] for each in compile_all(6, sources) if each["error"]] == []


@pytest.mark.parametrize(("title", "snippet"), NOT_OFFERED)
def test_an_action_is_not_offered(editor, title, snippet):
    assert actions_in(editor, file_of(snippet), title) == []


ACCUMULATE = "tl.§store(dp + o, tl.load(dp + o, mask=o < n, other=0) + (x - tl.program_id(0)), mask=o < n)"


def test_an_accumulating_store_becomes_atomic(editor):
    marked = file_of(ACCUMULATE).replace("k[(1,)]", "k[(2,)]")
    after = applied(editor, marked, "Add atomically")
    assert "tl.atomic_add(dp + o, x - tl.program_id(0), mask=o < n)" in after
    assert codes_in(editor, after) == {"outside-subset"}
    assert compiles(after)
    assert actions_in(editor, marked.replace("mask=o < n, other", "mask=o < 3, other"), "Add atomically") == []


def test_the_load_of_an_accumulating_store_may_stand_apart(editor):
    body = "at = dp + o\nold = tl.§load(at, o < n, 0)  # so far\ntl.store(at, x * tl.program_id(0) + old, mask=o < n)"
    marked = file_of(body).replace("k[(1,)]", "k[(2,)]").replace("§", "").replace("tl.store(at", "tl.§store(at")
    after = applied(editor, marked, "Add atomically")
    assert "    # so far\n    tl.atomic_add(at, x * tl.program_id(0), mask=o < n)" in after
    assert (codes_in(editor, after), compiles(after)) == ({"outside-subset"}, True)
    for between in ("at += B", "y = old", "for i in range(n): "):
        line = between + ("" if between.endswith(" ") else "\n    ")
        assert actions_in(editor, marked.replace("tl.§store", f"{line}tl.§store"), "Add atomically") == []


def test_a_parameter_is_annotated(editor):
    marked = file_of("y = tl.§arange(0, n)").replace(", 10,", ", 16,")
    after = applied(editor, marked, "Annotate `n`")
    assert "dp, n: tl.constexpr, big" in after
    assert compiles(after)
    assert ("not-constexpr" in codes_in(editor, marked.replace("§", "")), codes_in(editor, after)) == (
        True,
        {"outside-subset"},
    )


def test_a_moved_function_brings_its_import(editor):
    marked = file_of("y = tl.math.§tanh(x)").replace("from triton.language.extra import libdevice\n", "")
    after = applied(editor, marked, "Use `libdevice.tanh`")
    assert codes_in(editor, after) == {"outside-subset"}
    assert compiles(after)
    assert actions_in(editor, "libdevice = 1\n" + marked, "Use") == []


OUTER_SUM = """\
import json
import torch
import triton
from triton import language as lang

@triton.jit
def outer(x, out, n):
    o = lang.arange(0, 8)
    v = lang.load(x + o, mask=o < n, other=0)
    inside = (o < n)[§:, None] & (o < n)[None]
    lang.store(out + o[:, None] * n + o[None, :], -v[:, None] * (v + 1)[None, :], mask=inside)

out = torch.zeros(5, 5)
outer[(1,)](torch.arange(5.0), out, 5)
print(json.dumps(out.tolist()))
"""


def test_a_rewrite_keeps_the_alias_and_the_outputs(editor, tmp_path):
    calls = applied(editor, OUTER_SUM, "Rewrite all 6")
    assert calls.count("lang.expand_dims(") == 6
    indexes = applied(editor, calls.replace("lang.expand_dims(", "lang.§expand_dims(", 1), "Rewrite all 6")
    assert "expand_dims" not in indexes
    for number, text in enumerate((calls, indexes)):
        (path := tmp_path / f"outer{number}.py").write_text(text)
        done = run_under(6, path, env={"TRITON_INTERPRET": "1"})
        assert json.loads(done.stdout or "0") == [[-a * (b + 1) for b in range(5)] for a in range(5)], done.stderr
