"""Tile sizes that a wrapper picks by a test of the machine hide no fault."""

import pytest

from tests.support.helpers import expect, source

SPLIT_SUM = """
    from platforms import IS_LARGE, has_room

    @triton.jit
    def row_sums(x_ptr, out_ptr, width, BLOCK: tl.constexpr):
        row, columns = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + row * width + columns, mask=columns < width, other=0.0)
        tl.store(out_ptr + row, tl.sum(x)){marker}

    def sums(x, options):
        x = x.contiguous()
        rows, width = x.shape
        out = x.new_empty(rows)
        if {test}:
            block = triton.next_power_of_2(width)
        else:
            block = {fallback}
        row_sums[(rows, triton.cdiv(width, block))](x, out, width, block)
    """
CAPPED = "min(triton.next_power_of_2(width), 64)"


@pytest.mark.parametrize("test", ["IS_LARGE", "has_room('hopper')", "has_room(x.device.index)"])
def test_a_race_on_the_smaller_machine_is_shown_with_its_test(test):
    marker = f'  # warning: store-race "`{test}` false"'
    expect(source(SPLIT_SUM.format(test=test, fallback=CAPPED, marker=marker)))


def test_sizes_that_suit_each_machine_are_quiet():
    expect(source(SPLIT_SUM.format(test="IS_LARGE", fallback="2 * triton.next_power_of_2(width)", marker="")))


@pytest.mark.parametrize("test", ["has_room(width)", "options.is_wide"])
def test_a_test_that_may_follow_from_the_sizes_is_not_chosen(test):
    marker = '  # warning: store-race "in the kernel alone"'
    expect(source(SPLIT_SUM.format(test=test, fallback=CAPPED, marker=marker)))
