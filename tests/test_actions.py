"""Code actions: applied through the protocol, then given to the real compiler and interpreter."""

import json

import pytest

from compilers import LAUNCH, compile_all, run_under, source_of
from lsp_client import Editor

URI = "untitled:kernel"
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
    editor = Editor()
    editor.start(initializationOptions={"triton-version": "3.6"})
    yield editor
    assert editor.end()[1] == ""


def actions_in(editor, marked, title):
    before, text = marked[: marked.index("§")], marked.replace("§", "")
    position = {"line": before.count("\n"), "character": len(before.rpartition("\n")[2])}
    editor.open(URI, text)
    editor.idle()
    params = {"textDocument": {"uri": URI}, "range": {"start": position, "end": position}}
    found = editor.request("textDocument/codeAction", {**params, "context": {"diagnostics": []}})["result"]
    return [each for each in found if each["title"].startswith(title)]


def applied(editor, marked, title):
    (action,) = actions_in(editor, marked, title)
    text = marked.replace("§", "")
    lines = text.splitlines(keepends=True)

    def offset(position):
        return sum(map(len, lines[: position["line"]])) + position["character"]

    for edit in sorted(action["edit"]["changes"][URI], key=lambda each: -offset(each["range"]["start"])):
        text = text[: offset(edit["range"]["start"])] + edit["newText"] + text[offset(edit["range"]["end"]) :]
    return text


def codes_in(editor, text):
    editor.open(URI, text)
    editor.idle()
    found = editor.request("textDocument/diagnostic", {"textDocument": {"uri": URI}})["result"]
    return {each["code"] for each in found["items"]}


def file_of(snippet):
    return source_of(snippet) + LAUNCH.replace(", 100,", ", 10,")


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


def compiles(text):
    return not compile_all(6, [text.partition("\nimport torch")[0]])[0]["error"]


def test_an_accumulating_store_becomes_atomic(editor):
    marked = file_of(ACCUMULATE).replace("k[(1,)]", "k[(2,)]")
    after = applied(editor, marked, "Add atomically")
    assert "tl.atomic_add(dp + o, x - tl.program_id(0), mask=o < n)" in after
    assert codes_in(editor, after) == {"outside-subset"}
    assert compiles(after)
    assert actions_in(editor, marked.replace("mask=o < n, other", "mask=o < 3, other"), "Add atomically") == []


def test_a_parameter_is_annotated(editor):
    marked = file_of("y = tl.§arange(0, n)").replace(", 10,", ", 16,")
    after = applied(editor, marked, "Annotate `n`")
    assert "dp, n: tl.constexpr, big" in after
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
