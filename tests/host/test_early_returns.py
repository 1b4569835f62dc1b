"""What a wrapper's early `return` establishes, however long its test is."""

import pytest

from tests.support.helpers import analyse, source
from tile_analysis.check.summaries import summaries

_UNKNOWN_CALLS = "not on_gpu() or torch.is_grad_enabled() or torch.compiler.is_compiling()"


@pytest.mark.parametrize("others", [1, 20])
@pytest.mark.parametrize(("last", "status"), [("not x.is_contiguous()", "ensured"), ("x.ndim == 0", "unchecked")])
def test_a_chain_of_reasons_to_return(others, last, status):
    mismatches = " or ".join(f"options.first_size_{at} != options.second_size_{at}" for at in range(others))
    text = source(f"""
        @triton.jit
        def k(x, n):
            at = tl.program_id(0) * 64 + tl.arange(0, 64)
            tl.store(x + at, 1, mask=at < n)

        def run(x, options):
            if {_UNKNOWN_CALLS} or {mismatches} or {last}:
                return
            k[(triton.cdiv(x.numel(), 64),)](x, x.numel())
    """)
    statuses = {own.condition: own.status for own in summaries(analyse(text).report)[0].requires}
    assert statuses["x.is_contiguous()"] == status


@pytest.mark.parametrize("form", ["if not ({}): raise ValueError", "assert {}"])
def test_every_check_of_a_long_chain_binds_a_witness(form):
    sizes = [f"{name}.shape[{axis}] > {axis}" for name in "xy" for axis in range(4)]
    flags = [f"{name}.is_contiguous() and {name}.dtype in (torch.float16, torch.bfloat16)" for name in "xyzw"]
    chain = " and ".join(["x.ndim == 4", "y.ndim == 4", *sizes, "x.shape[3] == 128", *flags, "x.shape == y.shape"])
    text = source(f"""
        @triton.jit
        def kernel(x_ptr, out_ptr, n):
            at = tl.program_id(0) * 64 + tl.arange(0, 64)
            tl.store(out_ptr + at, tl.load(x_ptr + at, mask=at < n), mask=at < n)

        def run(x, y, z, w):
            {form.format(chain)}
            kernel[(triton.cdiv(x.numel(), 64),)](x, torch.empty_like(y), x.numel())
        """)
    (summary,) = summaries(analyse(text).report)
    assert summary.bounds == "proved"
    assert not [need.condition for need in summary.requires if "y." in need.condition and need.status != "ensured"]
