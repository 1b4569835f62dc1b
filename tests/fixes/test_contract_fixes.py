"""The actions that make a wrapper ensure its kernel's contract, over stdio."""

import pytest

from tests.support.code_actions import URI, actions_in, applied, codes_in, serving
from tests.support.helpers import analyse, source
from tile_analysis.check.summaries import summaries

SCALE = source("""
    @triton.jit
    def k(x_ptr, gain_ptr, out_ptr, width, B: tl.constexpr):
        row, at = tl.program_id(0).to(tl.int64), tl.arange(0, B)
        x = tl.load(x_ptr + row * width + at, mask=at < width)
        if gain_ptr is not None:
            x *= tl.load(gain_ptr + at, mask=at < width)
        tl.store(out_ptr + row * width + at, x, mask=at < width)

    def scale(x, gain=None):
        '''Scale each row.'''
        rows, width = x.shape
        out = torch.empty(rows, width)
        k[(rows,)](§x, gain, out, width, triton.next_power_of_2(width))
        return out
""")
GRID = source("""
    @triton.jit
    def k(x_ptr):
        tl.store(x_ptr + tl.program_id(1).to(tl.int64) * tl.num_programs(0) + tl.program_id(axis=0), 0)

    def clear(x):
        assert x.is_contiguous() and x.shape[1] == 2
        grid = lambda meta: (2, x.shape[0])
        §k[grid](x)
""")


@pytest.fixture(scope="module")
def editor():
    yield from serving("3.9")


def unchecked(text):
    return [found.condition for found in summaries(analyse(text).report)[0].requires if found.status != "ensured"]


def lens_title(editor, text):
    editor.open(URI, text)
    editor.idle()
    lenses = editor.request("textDocument/codeLens", {"textDocument": {"uri": URI}})["result"]
    return next(lens["command"]["title"] for lens in lenses if lens["command"]["command"] == "tile-lsp.verdicts")


def test_the_asserts_ensure_every_condition(editor):
    before = SCALE.replace("§", "")
    assert lens_title(editor, before) == f"race-free, in bounds ({len(unchecked(before))} unchecked conditions)"
    after = applied(editor, SCALE, "Assert what the kernel needs")
    assert "    assert x.is_contiguous()\n" in after and "    assert gain is None or gain.numel() >= width\n" in after
    assert unchecked(after) == []
    assert lens_title(editor, after) == "race-free, in bounds"


@pytest.mark.parametrize("argument", ["x.add_(1)", "x.float()"])
def test_an_assert_does_not_evaluate_an_argument_s_call_again(editor, argument):
    after = applied(editor, SCALE.replace("§x,", f"§{argument},"), "Assert what the kernel needs")
    assert after.count(argument) == 1 and "assert gain is None or" in after


def test_an_input_is_made_contiguous_before_it_is_looked_at(editor):
    after = applied(editor, SCALE, "Make `x` contiguous")
    assert "row.'''\n    x = x.contiguous()\n    rows, width" in after
    assert "unchecked-assumption" not in codes_in(editor, after)


def test_an_output_is_never_copied(editor):
    in_place = SCALE.replace("tl.store(out_ptr", "tl.store(x_ptr")
    assert actions_in(editor, in_place, "Assert") and not actions_in(editor, in_place, "Make")


def test_the_row_stride_is_passed(editor):
    after = applied(editor, SCALE, "Pass the row stride")
    assert "def k(x_ptr, x_row_stride, gain_ptr" in after and "(x, x.stride(0), gain" in after
    assert "x_ptr + row * x_row_stride" in after and "out_ptr + row * width" in after
    assert codes_in(editor, after) == set()


def test_a_grid_axis_is_moved(editor):
    after = applied(editor, GRID, "Exchange the grid's axes 0 and 1")
    assert "(x.shape[0], 2)" in after
    assert "tl.program_id(0).to(tl.int64) * tl.num_programs(1) + tl.program_id(axis=1)" in after
    assert codes_in(editor, after) == set()


def test_hover_and_a_click_on_the_lens_list_the_conditions(editor):
    text = SCALE.replace("§", "")
    editor.open(URI, text)
    editor.idle()
    at_name = {"textDocument": {"uri": URI}, "position": {"line": 5, "character": 4}}
    assert (
        "`x.is_contiguous()`: unchecked" in editor.request("textDocument/hover", at_name)["result"]["contents"]["value"]
    )
    command = {"command": "tile-lsp.verdicts", "arguments": [{"uri": URI, "kernel": "k"}]}
    editor.request("workspace/executeCommand", command)
    assert "Unchecked conditions:\n    x.is_contiguous()\n" in editor.sent("window/showMessage")[-1]["message"]
