"""Completing the strings and comments that name things. `§` is the cursor."""

from functools import cache

import pytest

from tests.support.helpers import IMPORTS, Session
from tile_analysis.ide.completion import completions
from tile_analysis.ide.edited.cursor import EditedCursor
from tile_analysis.ide.edited.files import EditedFile
from tile_analysis.ide.naming.run_comments import METHODS
from tile_analysis.launch import run_comment
from tile_analysis.lookup.cursor import Cursor

TEMPLATE = """
{top}
@triton.jit
def put(p, value):
    tl.store(p, value)

{decorator}
@triton.jit
def scale(x_ptr, out_ptr, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
{body}
    put(out_ptr + offsets, tl.load(x_ptr + offsets))

def wrapper(x, n):
{host}
    scale[grid](x, x, n, EVEN=True)
"""
CONSTEXPRS = ["BLOCK", "EVEN"]
ALL = ["x_ptr", "out_ptr", "n", *CONSTEXPRS]
FOR_GRID = [*CONSTEXPRS, "x_ptr", "out_ptr", "n"]


def text_with(top="", decorator="", body="", host="    grid = (1,)"):
    return IMPORTS + TEMPLATE.format(top=top, decorator=decorator, body=body, host=host)


@cache
def checked(text):
    return Session().check(text, races=False).report


def offers(**parts):
    """They are the same before the half-typed text has been checked, and after."""
    marked = text_with(**parts)
    text, before = marked.replace("§", ""), marked[: marked.index("§")].split("\n")
    place = len(before), len(before[-1]) + 1
    found = completions(Cursor(checked(text), *place))
    early = completions(EditedCursor(EditedFile(checked(text_with()), text), *place))
    assert {offer.label for offer in early} == {offer.label for offer in found}
    return found


def labels(**parts):
    return [offer.label for offer in offers(**parts)]


@pytest.mark.parametrize(
    ("decorator", "expected"),
    [
        ("@triton.autotune([], key=[§", ["n", *CONSTEXPRS]),
        ('@triton.autotune([triton.Config({"BLOCK": 4})], key=["§"])', ["n", "EVEN"]),
        ("@triton.autotune([], ['n', 'B§", CONSTEXPRS),
        ('@triton.autotune(\n    configs=[],\n    key=["§\n    restore_value=[],\n)', ["n", *CONSTEXPRS]),
        ("@triton.autotune([], [], restore_value=[§])", ["x_ptr", "out_ptr"]),
        ('@triton.autotune([], [], reset_to_zero=["§", "x_ptr"])', ["out_ptr"]),
        ("@triton.autotune(configs=[triton.Config({§", CONSTEXPRS),
        ('@triton.autotune(configs=[triton.Config({"BLOCK": 1, "§"})], key=[])', ["EVEN"]),
        ("@triton.autotune(configs=[triton.Config(dict(B§))], key=[])", CONSTEXPRS),
        ('@triton.autotune(configs=[triton.Config({"BLOCK": [§', []),
        ("@triton.heuristics({§})", CONSTEXPRS),
        ('@triton.heuristics({"EVEN": lambda a: a["§', ALL),
        ('@triton.autotune([], [], pre_hook=lambda given: given.get("§"))', ALL),
        ('@pytest.mark.parametrize("a", ["§"])', []),
    ],
)
def test_in_decorators(decorator, expected):
    assert labels(decorator=decorator) == expected


@pytest.mark.parametrize(
    ("top", "options", "expected"),
    [
        ('CONFIGS = [\n    triton.Config({"§\n]', "CONFIGS, []", CONSTEXPRS),
        ("def configs():\n    return [triton.Config({§", "configs(), []", CONSTEXPRS),
        (
            "def configs():\n    found = []\n    found.append(triton.Config({§}))\n    return found",
            "configs(), []",
            CONSTEXPRS,
        ),
        ('UNUSED = [triton.Config({"§"})]', "[], []", []),
        ("def hook(nargs):\n    nargs[§", "[triton.Config({}, pre_hook=hook)], []", ALL),
        ("def cut(cs, named):\n    if named['§\n        pass", "[], [], {'early_config_prune': cut}", ALL),
        ("def cut(cs, named):\n    cs[0].kwargs['§']", "[], [], {'early_config_prune': cut}", CONSTEXPRS),
        ("def cut(cs, named):\n    cs['§']", "[], [], {'early_config_prune': cut}", []),
        ("def unrelated(meta, args):\n    return meta['§']", "[], []", []),
    ],
)
def test_in_what_an_autotuner_uses(top, options, expected):
    assert labels(top=top, decorator=f"@triton.autotune({options})") == expected


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("    grid = lambda anything: (triton.cdiv(n, anything[§", FOR_GRID),
        ('    grid = lambda META: (triton.cdiv(n, META["BL§"]),)', FOR_GRID),
        ("    def grid(m):\n        return (m['§", FOR_GRID),
        ("    scale[lambda m: (m[§", FOR_GRID),
        ("    unused = lambda m: (triton.cdiv(n, m[§]),)", FOR_GRID),
        ("    x = 1 1\n    grid = lambda m: (m['§'],)", FOR_GRID),
        ("    sorted(x, key=lambda meta: meta['§'])", []),
        ("    print('§')", []),
        ("    x[§", []),
        ("    grid = lambda m: (m['a b§'],)", []),
    ],
)
def test_in_host_code(host, expected):
    assert labels(host=host) == expected


def test_quotes_are_added_only_where_they_are_missing():
    bare, quoted = (offers(decorator=f"@triton.heuristics({{{typed}§")[0] for typed in ("BL", "'BL"))
    assert (bare.typed, bare.inserted, quoted.typed, quoted.inserted) == ("BL", '"BLOCK"', "BL", "BLOCK")


@pytest.mark.parametrize(
    ("comment", "present", "absent"),
    [
        ("§", ["run", "ignore", "ignore-file"], []),
        ("run §", [*ALL, "grid", "seed", "reference", "rtol", "atol", "call", "num_warps"], ["fp16"]),
        ("run n=4, §, seed=1", ["x_ptr", "grid"], ["n", "seed"]),
        ("run x_ptr=§", ["fp16", "bf16", "int32"], ["n"]),
        ("run x_ptr=fp16[4, §", ["n", "BLOCK", "cdiv"], ["x_ptr", "seed", "auto"]),
        ("run x_ptr=fp16[n].strides(1).z§", ["zeros", "randint"], ["n"]),
        ("run grid=(§", ["n", "cdiv", "auto"], ["fp16"]),
        ("run reference=§", ["wrapper"], ["scale"]),
        ("run call=wrapper(x=fp16[4], §", ["n"], ["x", "x_ptr"]),
        ("run EVEN=§", ["True"], ["fp16"]),
        ("ignore[store-race, out-§", ["out-of-bounds"], ["store-race"]),
        ("ignore-file[§]", ["store-race"], []),
    ],
)
def test_in_our_comments(comment, present, absent):
    found = set(labels(decorator=f"# tile-lsp: {comment}"))
    assert found >= set(present) and found.isdisjoint(absent)


@pytest.mark.parametrize(
    "line", ["# see key=[§", "# tile-lsp: run n=1.§", "# tile-lsp: ignore[store-race] as §", "'# tile-lsp: §"]
)
def test_silence_in_other_text(line):
    assert labels(decorator=line) == []


def test_a_wrappers_comment_has_its_own_parameters():
    found = labels(top="# tile-lsp: run §\ndef test_scale(width):\n    pass")
    assert found[0] == "width" and "grid" not in found


@pytest.mark.parametrize("header", ["def scaled(self, width):", "@staticmethod\n    def scaled(width):"])
def test_a_method_s_comment_has_the_parameters_that_a_caller_gives(header):
    assert labels(top=f"class Layer:\n    # tile-lsp: run §\n    {header}\n        pass")[0] == "width"


@pytest.mark.parametrize(
    "body", ["    tl.arange(0, 3)  # tile-lsp: ignore[§", "    # tile-lsp: ignore[§]\n    tl.arange(0, 3)"]
)
def test_the_codes_of_the_statement_come_first(body):
    first, second, *_ = offers(body=body)
    (code,) = {
        finding.code for kernel in checked(text_with(body="    tl.arange(0, 3)")).kernels for finding in kernel.findings
    }
    assert first.label == code and first.detail and first.markdown.startswith("Reported here")
    assert not second.markdown.startswith("Reported here")


def test_every_method_of_a_run_comment_is_offered():
    assert set(METHODS) == set(run_comment._METHODS)
