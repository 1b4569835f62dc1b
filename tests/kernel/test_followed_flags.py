"""Values that a constexpr flag gives two forms, and that the checks of memory still follow."""

import pytest

from tests.support.helpers import analyse, source
from tests.support.real_lines import block
from tile_analysis.check.summaries import summaries


def bounds(text):
    return summaries(analyse(source(block(text))).report)[0].bounds


@pytest.mark.parametrize(("divisor", "verdict"), [(64, "proved"), (32, "found")])
@pytest.mark.parametrize("load", ["tl.load(x + at, mask)", "tl.load(x + at, mask=None if EVEN else at < n)"])
def test_a_mask_that_is_none_for_round_sizes(load, divisor, verdict):
    text = f"""
        @triton.jit
        def copy(x, out, n, EVEN: tl.constexpr):
            at = tl.program_id(0) * 64 + tl.arange(0, 64)
            if EVEN:
                mask = None
            else:
                mask = at < n
            tl.store(out + at, {load}, mask=at < n)

        def run(x):
            n = x.numel()
            copy[(triton.cdiv(n, 64),)](x, torch.empty_like(x), n, n % {divisor} == 0)
        """
    assert bounds(text) == verdict


@pytest.mark.parametrize(("columns", "verdict"), [("columns < 40", "proved"), ("columns < 41", "found")])
def test_a_product_of_masks(columns, verdict):
    text = f"""
        @triton.jit
        def clear(out):
            rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 64)[None, :]
            tl.store(out + rows * 40 + columns, 0, mask=(rows < 20) * ({columns}))

        def run():
            clear[(1,)](torch.empty(20, 40))
        """
    assert bounds(text) == verdict


@pytest.mark.parametrize(("step", "is_proved"), [("64 if WIDE else 1", True), ("64 if WIDE else 2", False)])
def test_a_pointer_that_is_a_tile_or_a_scalar_in_a_loop(step, is_proved):
    text = f"""
        @triton.jit
        def total(x, out, n, WIDE: tl.constexpr):
            if WIDE:
                pointer = x + tl.arange(0, 64)
            else:
                pointer = x
            summed = 0.0
            for _ in range(n):
                if WIDE:
                    summed += tl.sum(tl.load(pointer))
                else:
                    summed += tl.load(pointer)
                pointer += {step}
            tl.store(out, summed)

        def run(n: int, wide: bool):
            total[(1,)](torch.zeros(n, 64 if wide else 1), torch.empty(1), n, wide)
        """
    assert (bounds(text) == "proved") is is_proved


@pytest.mark.parametrize(("again", "is_proved"), [("tl.arange(0, 64)", True), ("tl.arange(1, 65)", False)])
def test_offsets_that_a_loop_assigns_again(again, is_proved):
    text = f"""
        @triton.jit
        def clear(out, n):
            at = tl.arange(0, 64)
            for row in range(n):
                tl.store(out + row * 64 + at, 0)
                at = {again}

        def run(n: int):
            clear[(1,)](torch.empty(n, 64), n)
        """
    assert (bounds(text) == "proved") is is_proved


@pytest.mark.parametrize(("mask", "verdict"), [("at < n", "proved"), ("at <= n", "found")])
def test_an_output_like_a_tensor_that_may_have_been_copied(mask, verdict):
    text = f"""
        @triton.jit
        def clear(out, n):
            at = tl.program_id(0) * 64 + tl.arange(0, 64)
            tl.store(out + at, 0, mask={mask})

        def run(x):
            if not x.is_contiguous():
                x = x.contiguous()
            clear[(triton.cdiv(x.numel(), 64),)](torch.empty_like(x), x.numel())
        """
    assert bounds(text) == verdict
