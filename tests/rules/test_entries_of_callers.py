"""The numbers that a test puts into an index tensor, against the tensor that they index."""

import pytest

from tests.support.helpers import analyse, source
from tests.support.real_lines import block
from tile_analysis.check.summaries import summaries

GATHER = """
    @triton.jit
    def gather(x, ids, out, n, rows):
        at = tl.program_id(0) * 64 + tl.arange(0, 64)
        row = tl.load(ids + at, mask=at < n, other=0)
        tl.store(out + at, tl.load(x + row * 4, mask={mask}), mask=at < n)

    def run(x, ids):
        out = torch.empty(ids.numel())
        gather[(triton.cdiv(ids.numel(), 64),)](x, ids, out, ids.numel(), x.shape[0])
        return out

    def test_gather():
        ids = {ids}
        {then}
        run(torch.randn(100, 4), ids)
    """


def checked(ids, mask="at < n", then="pass"):
    return analyse(source(block(GATHER.format(ids=ids, mask=mask, then=then))))


@pytest.mark.parametrize(
    ("ids", "words"),
    [
        ("torch.randint(0, 101, (256,))", "`ids` may hold 100, and then this reads x[400]"),
        ("torch.randint(-1, 100, (256,))", "`ids` may hold -1, and then this reads x[-4]"),
        ("torch.randperm(128)", "`ids` may hold 127"),
        ("torch.arange(1, 101)", "`ids` holds 100"),
        ("torch.tensor([0, 100, 5])", "`ids` holds 100"),
        ("torch.full((8,), -1)", "`ids` holds -1"),
    ],
)
def test_an_entry_out_of_range(ids, words):
    result = checked(ids)
    (fault,) = result.faults
    assert (fault.code, fault.severity) == ("out-of-bounds", "warning")
    assert words in fault.message
    summary = summaries(result.report)[0]
    assert summary.bounds == "found"
    assert "broken" in {requirement.status for requirement in summary.requires}


@pytest.mark.parametrize(
    "ids", ["torch.randint(0, 100, (256,))", "torch.randperm(100)", "torch.arange(100)", "torch.tensor([0, 99])"]
)
def test_entries_in_range(ids):
    result = checked(ids)
    assert result.faults == []
    assert summaries(result.report)[0].bounds == "proved"


def test_entries_that_the_kernel_masks():
    assert checked("torch.randint(-1, 200, (256,))", mask="(at < n) & (row >= 0) & (row < rows)").faults == []


@pytest.mark.parametrize(
    "then", ["ids.clamp_(0, 99)", "ids[ids > 99] = 0", "ids %= 100", "ids = ids % 100", "mend(ids)"]
)
def test_entries_that_are_changed_before_the_call(then):
    assert checked("torch.randint(0, 200, (256,))", then=then).faults == []
