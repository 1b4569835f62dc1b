"""Hover, completion, hints and navigation, through the protocol."""

import json
import random

import pytest

from code_actions import serving
from helpers import IMPORTS, ROOT, analyse
from tile_analysis.ide.actions.action import Purpose
from tile_analysis.ide.actions.offered import offered
from tile_analysis.ide.completion import completions, signature_help
from tile_analysis.ide.cursor import Cursor
from tile_analysis.ide.hover import hover
from tile_analysis.ide.inlays import inlays
from tile_analysis.ops import api, dispatch
from tile_analysis.ops.meanings import MEANINGS

MATMUL = (ROOT / "examples/matmul.py").read_text()
HEAD = IMPORTS + "@triton.jit\ndef k(p, n, MODE: tl.constexpr):\n    o = tl.program_id(0) * 16 + tl.arange(0, 16)\n"
URI = "untitled:kernel"


@pytest.fixture(scope="module")
def editor():
    yield from serving("3.9")


def position_of(text, marked):
    """Where the `§` of `marked` is, in UTF-16 units."""
    before = text[: text.index(marked.replace("§", "")) + marked.index("§")]
    return {"line": before.count("\n"), "character": len(before.rpartition("\n")[2].encode("utf-16-le")) // 2}


def ask(editor, method, text, marked=None, **params):
    editor.open(URI, text)
    editor.idle()
    params |= {"position": position_of(text, marked)} if marked else {}
    return editor.request(f"textDocument/{method}", {"textDocument": {"uri": URI}, **params})["result"]


@pytest.mark.parametrize(
    ("marked", "shown"),
    [
        ("tl.d§ot(a", ["tl.dot(input, other", "`a`: `fp16[BLOCK_M, BLOCK_K]`", "gives `fp32[BLOCK_M, BLOCK_N]`"]),
        ("tl.d§ot(a", [MEANINGS["dot"], "**Verified subset:** supported", "**Triton:** all versions"]),
        ("tl.s§tore", ["**Address:** `c_ptr[", "**Mask:** `", "Races in this kernel:** none, proved"]),
        ("a_ptr + rows[:, No§ne]", ["x[:, None]", "`rows`: `int32[BLOCK_M]`", "gives `int32[BLOCK_M, 1]`"]),
        ("within §// band_height", [MEANINGS["//"]]),
        ("tl.dot(§a, b", ["a: fp16[BLOCK_M, BLOCK_K]", "`[32, 32]` under the config at line 11", "`[128, 16]`"]),
        ("tl.load(a_§ptrs", ["Points into `a_ptr`."]),
        ("    BA§ND: tl.constexpr", ["BAND: constexpr", "`4` under the config at line 11", "`8` under the config at"]),
        ("tl.flo§at32", [MEANINGS["float32"]]),
        ("def matmul_§kernel", ["Launched at line 61", "read `a_ptr`", "**Bounds:** proved", "do not wrap around"]),
        ("matmul_§kernel[grid]", ["kernel matmul_kernel", "**1 phase:**"]),
    ],
)
def test_hover(editor, marked, shown):
    text = ask(editor, "hover", MATMUL, marked)["contents"]["value"]
    assert [each for each in shown if each not in text] == [], text


def test_hover_on_a_method_beside_a_broken_line_and_wide_characters(editor):
    text = HEAD + '    y = tl.load(p +\n    x = "😀"; z = o.to(tl.int64)\n'
    found = ask(editor, "hover", text, "o.t§o(")
    assert "gives `int64[16]`" in found["contents"]["value"]
    assert found["range"]["start"] == position_of(text, "§o.to(")


def test_hover_shows_a_race_and_keeps_the_users_text_as_text(editor):
    text = HEAD + "    tl.store(p, tl.program_id(0))\nk[(2,)](torch.empty(1), 1, '`[a](http://b)<img>')\n"
    assert "`store-race`: programs (0,0,0) and (1,0,0)" in ask(editor, "hover", text, "tl.st§ore")["contents"]["value"]
    assert "`` '`[a](http://b)<img>' ``" in ask(editor, "hover", text, "MO§DE")["contents"]["value"]


def test_every_public_name_has_a_meaning():
    public = {name for name in api.names(api.LANGUAGE) if not name.startswith("_")}
    assert public | dispatch.OPS.keys() <= MEANINGS.keys()


@pytest.mark.parametrize(
    ("typed", "wanted", "unwanted"),
    [
        ("x = tl.", "atomic_add", "advance"),
        ("x = tl.load(p + tl.ara", "arange", "mask="),
        ("x = triton.language.math.", "exp2", "load"),
        ("x = o.", "to", "program_id"),
        ("x = tl.load(p + o).", "to", "program_id"),
        ("x = tl.load(p + o, ", "other=", "pointer="),
        ("x = tl.load(p + o, mask=o < n,\n        ot", "other=", "mask="),
        ("x = o.sum(", "axis=", "input="),
        ('x = tl.load(p + o, cache_modifier=".', ".cg", ".wb"),
        ("tl.atomic_add(p, 1, sem='", "relaxed", "gpu"),
    ],
)
def test_completion_on_a_half_typed_line(editor, typed, wanted, unwanted):
    labels = [each["label"] for each in ask(editor, "completion", f"{HEAD}    {typed}\n", f"    {typed}§\n")]
    assert wanted in labels and unwanted not in labels


@pytest.mark.parametrize(
    ("typed", "active"),
    [("tl.load(p + o, ", "mask=None"), ("tl.load(p + f(1, 2), other=", "other=None"), ("o.sum(", "axis=None")],
)
def test_signature_help(editor, typed, active):
    found = ask(editor, "signatureHelp", f"{HEAD}    x = {typed}\n", f"x = {typed}§\n")
    assert found["signatures"][0]["parameters"][found["activeParameter"]]["label"] == active


@pytest.mark.parametrize("method", ["hover", "completion", "signatureHelp", "definition"])
def test_nothing_outside_triton_code(editor, method):
    text = HEAD + "    pass  # tl.load(\ndef host(x):\n    return tl.load(x.shape)\n"
    assert not ask(editor, method, text, "tl.load(x.§shape)")
    assert method in ("hover", "signatureHelp") or not ask(editor, method, text, "# tl.§load(")


def test_inlay_hints(editor):
    whole = {"start": {"line": 0, "character": 0}, "end": {"line": 999, "character": 0}}
    hints = {json.dumps(each["position"]): each["label"] for each in ask(editor, "inlayHint", MATMUL, range=whole)}
    assert hints[json.dumps(position_of(MATMUL, "a§ = tl.load"))] == ": fp16[BLOCK_M, BLOCK_K]"
    assert hints[json.dumps(position_of(MATMUL, "K, §a.stride(0)"))] == "a_stride="
    assert json.dumps(position_of(MATMUL, "c, §M, N, K, a")) not in hints


def test_between_a_launch_and_its_kernel(editor):
    text = HEAD + "def host(x):\n    k[(1,)](x, 4, MODE=1)\n    k[(2,)](x, 4, 2)\n"
    assert ask(editor, "definition", text, "§k[(2,)]")["range"]["start"] == position_of(text, "def §k(")
    assert ask(editor, "definition", text, "MO§DE=1")["range"]["start"] == position_of(text, "§MODE: tl")
    found = ask(editor, "references", text, "def §k(", context={"includeDeclaration": False})
    assert [each["range"]["start"]["line"] for each in found] == [7, 8]
    assert [(each["name"], each["detail"]) for each in ask(editor, "documentSymbol", text)] == [("k", "Triton kernel")]


def test_no_place_in_a_half_typed_file_fails():
    chance, answered = random.Random(1), 0
    for path in sorted((ROOT / "examples").rglob("*.py")):
        whole = path.read_text()
        for text in (whole, *(whole[: chance.randrange(len(whole))] for _ in range(4))):
            result, lines = analyse(text, races=False, version=6), text.split("\n")
            inlays(result.report, 1, len(lines))
            for line in (len(lines), *(chance.randint(1, len(lines)) for _ in range(25))):
                cursor = Cursor(result.report, line, chance.randint(1, len(lines[line - 1]) + 1))
                answers = hover(cursor), completions(cursor), signature_help(cursor)
                answered += any(answers) or bool(
                    list(offered(cursor, set(Purpose), result.diagnostics, result.diagnostics))
                )
    assert answered > 200
