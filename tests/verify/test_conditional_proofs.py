"""Proofs that need a line in the contract. Each has a twin with a slip, which no condition may excuse."""

import pytest

from tests.support.helpers import analyse, source
from tests.support.real_lines import block
from tile_analysis.check.summaries import summaries


def summary_of(text):
    return summaries(analyse(source(block(text))).report)[0]


def conditions(summary):
    return [requirement.condition for requirement in summary.requires]


@pytest.mark.parametrize(("group", "is_proved"), [("head // G", True), ("head // G + 1", False), ("head", False)])
def test_heads_in_groups(group, is_proved):
    summary = summary_of(f"""
        @triton.jit
        def spread(k, out, HQ, H, G):
            token, head = tl.program_id(0) // HQ, tl.program_id(0) % HQ
            tl.store(out + token * HQ + head, tl.load(k + token * H + {group}))

        def run(q, k):
            T, HQ = q.shape
            _, H = k.shape
            spread[(T * HQ,)](q.new_zeros(T, H), torch.empty(T, HQ), HQ, H, HQ // H)
        """)
    assert (summary.bounds == "proved") is is_proved
    assert ("q.shape[1] % k.shape[1] == 0" in conditions(summary)) is is_proved


SUBTILES = """
    @triton.jit
    def fill(out, n, CHUNK: tl.constexpr, PART: tl.constexpr):
        at = tl.program_id(0) * CHUNK + tl.program_id(1) * PART + tl.arange(0, PART)
        tl.store(out + at, at, mask={mask})

    def run(out, chunk_size):
        n = out.shape[0]
        fill[(triton.cdiv(n, chunk_size), triton.cdiv(chunk_size, 16))](out, n, chunk_size, 16)
    """


def test_a_chunk_that_is_cut_into_tiles_does_not_excuse_a_missing_mask():
    assert summary_of(SUBTILES.format(mask="None")).bounds != "proved"


@pytest.mark.parametrize(("column", "is_proved"), [("part * 16", True), ("part * 17", False)])
def test_blocks_on_the_diagonal(column, is_proved):
    summary = summary_of(f"""
        @triton.jit
        def diagonal(out):
            part = tl.program_id(0)
            rows, columns = part * 16 + tl.arange(0, 16), {column} + tl.arange(0, 16)
            tl.store(out + rows[:, None] * 64 + columns[None, :], part)

        def run():
            diagonal[(4,)](torch.empty(64, 64))
        """)
    assert ((summary.races, summary.bounds) == ("proved", "proved")) is is_proved


@pytest.mark.parametrize(
    ("last", "is_proved"),
    [("min((chunk + 1) * 64, length) - 1", True), ("min(chunk * 64, length) - 1", False), ("chunk * 64 + 63", False)],
)
def test_the_last_row_of_each_chunk_of_a_sequence(last, is_proved):
    summary = summary_of(f"""
        @triton.jit
        def last_gates(gates, out, bounds, H):
            sequence, head = tl.program_id(0) // H, tl.program_id(0) % H
            start = tl.load(bounds + sequence)
            length = tl.load(bounds + sequence + 1) - start
            total = 0.0
            for chunk in range(tl.cdiv(length, 64)):
                total += tl.load(gates + (start + {last}) * H + head)
            tl.store(out + tl.program_id(0), total)

        def run(gates, bounds):
            T, H = gates.shape
            count = (bounds.shape[0] - 1) * H
            last_gates[(count,)](gates.contiguous(), torch.empty(count), bounds, H)
        """)
    assert (summary.bounds == "proved") is is_proved


@pytest.mark.parametrize(("other", "is_proved"), [("0", True), ("-1", False)])
def test_an_index_whose_masked_lanes_are_padded(other, is_proved):
    summary = summary_of(f"""
        @triton.jit
        def gather(x, ids, out, n):
            at = tl.program_id(0) * 64 + tl.arange(0, 64)
            values = tl.load(x + tl.load(ids + at, mask=at < n, other={other}))
            tl.store(out + at, values, mask=at < n)

        def run(x, ids):
            n = ids.numel()
            gather[(triton.cdiv(n, 64),)](x, ids, torch.empty(n), n)
        """)
    assert (summary.bounds == "proved") is is_proved


@pytest.mark.parametrize(("first", "is_proved"), [("tl.store(totals, 0)", True), ("pass", False)])
def test_running_totals_after_a_zero(first, is_proved):
    summary = summary_of(f"""
        @triton.jit
        def offsets(lengths, totals, n, BLOCK: tl.constexpr):
            at = tl.arange(0, BLOCK)
            {first}
            tl.store(totals + 1 + at, tl.cumsum(tl.load(lengths + at, mask=at < n, other=0), 0), mask=at < n)

        def run(lengths, totals):
            n = lengths.numel()
            offsets[(1,)](lengths, totals, n, triton.next_power_of_2(n))
        """)
    assert (summary.bounds == "proved") is is_proved
    assert ("totals.numel() >= lengths.numel() + 1" in conditions(summary)) is is_proved


@pytest.mark.parametrize(("count", "is_proved"), [("heads", True), ("triton.cdiv(cache.shape[1], 64)", False)])
def test_whole_tiles_in_a_strided_row(count, is_proved):
    summary = summary_of(f"""
        @triton.jit
        def clear(cache, stride):
            tl.store(cache + tl.program_id(0) * stride + tl.program_id(1) * 64 + tl.arange(0, 64), 0)

        def run(cache, heads):
            clear[(cache.shape[0], {count})](cache, cache.stride(0))
        """)
    assert (summary.races == "proved") is is_proved


@pytest.mark.parametrize(("test", "is_proved"), [("<", True), ("<=", False)])
def test_segments_whose_length_is_worked_out(test, is_proved):
    summary = summary_of(f"""
        @triton.jit
        def windows(out, starts, positions, WINDOW: tl.constexpr):
            row = tl.program_id(0)
            at, length = tl.arange(0, 128), min(tl.load(positions + row) + 1, WINDOW)
            tl.store(out + tl.load(starts + row) + at, row, mask=at {test} length)

        def run(out, starts, positions):
            windows[(positions.numel(),)](out, starts, positions, 100)
        """)
    assert (summary.races == "proved") is is_proved


def test_a_table_of_pairs_has_two_columns():
    summary = summary_of("""
        @triton.jit
        def move(x, out, pairs):
            source, target = tl.load(pairs + 2 * tl.program_id(0)), tl.load(pairs + 2 * tl.program_id(0) + 1)
            tl.store(out + target, tl.load(x + source))

        def run(x, out, pairs):
            move[(pairs.shape[0],)](x, out, pairs)
        """)
    assert summary.bounds == "proved"
    assert "pairs.numel() >= 2 * pairs.shape[0]" in conditions(summary)


def test_a_vector_is_not_taken_for_pairs():
    summary = summary_of("""
        @triton.jit
        def every_other(x, out):
            tl.store(out + tl.program_id(0), tl.load(x + 2 * tl.program_id(0)))

        def run(x):
            every_other[(x.shape[0],)](x, torch.empty(x.shape[0]))
        """)
    assert summary.bounds != "proved"


def test_a_fixed_column_needs_rows_that_wide():
    summary = summary_of("""
        @triton.jit
        def heights(points, out, width):
            tl.store(out + tl.program_id(0), tl.load(points + tl.program_id(0) * width + 2))

        def run(points):
            n, width = points.shape
            heights[(n,)](points.contiguous(), torch.empty(n), width)
        """)
    assert summary.bounds == "found" or "points.shape[1] >= 3" in conditions(summary)


@pytest.mark.parametrize(("stop", "is_proved"), [("tl.cdiv(n, 64) - 1", True), ("tl.cdiv(n, 64)", False)])
def test_whole_tiles_before_a_masked_last_one(stop, is_proved):
    summary = summary_of(f"""
        @triton.jit
        def total(x, out, n):
            at, row = tl.arange(0, 64), x + tl.program_id(0) * n
            summed = tl.zeros([64], tl.float32)
            for tile in range({stop}):
                summed += tl.load(row + tile * 64 + at)
            for tile in range(tl.cdiv(n, 64) - 1, tl.cdiv(n, 64)):
                summed += tl.load(row + tile * 64 + at, mask=tile * 64 + at < n, other=0.0)
            tl.store(out + tl.program_id(0), tl.sum(summed))

        def run(x, like):
            rows, n = like.shape
            total[(rows,)](x, torch.empty(rows), n)
        """)
    assert (summary.bounds == "proved") is is_proved


def test_an_agreement_that_the_proof_does_without_is_no_condition():
    summary = summary_of("""
        @triton.jit
        def spread(k, out, HQ, H, G, n, size):
            token, head = tl.program_id(0) // HQ, tl.program_id(0) % HQ
            if token < n // size:
                tl.store(out + token * HQ + head, tl.load(k + token * H + head // G))

        def run(q, k, n, size):
            T, HQ = q.shape
            _, H = k.shape
            spread[(T * HQ,)](q.new_zeros(T, H), torch.empty(T, HQ), HQ, H, HQ // H, n, size)
        """)
    assert summary.bounds == "proved"
    assert [own for own in conditions(summary) if "%" in own] == ["q.shape[1] % k.shape[1] == 0"]


@pytest.mark.parametrize(("stop", "is_proved"), [("n - 63", True), ("n", False), ("n + 1", False)])
def test_no_width_excuses_an_unmasked_last_tile_in_a_strided_row(stop, is_proved):
    summary = summary_of(f"""
        @triton.jit
        def clear(x, stride, n):
            for start in range(0, {stop}, 64):
                tl.store(x + tl.program_id(0) * stride + start + tl.arange(0, 64), 0.0)

        def run(x, n):
            clear[(x.shape[0],)](x, x.stride(0), n)
        """)
    assert (summary.bounds == "proved") is is_proved


@pytest.mark.parametrize(("model", "is_proved"), [("x", True), ("x[:, :2]", False)])
def test_a_size_that_the_wrapper_cuts_is_not_up_to_its_caller(model, is_proved):
    summary = summary_of(f"""
        @triton.jit
        def fill(out, stride, n, BLOCK: tl.constexpr):
            at = tl.arange(0, BLOCK)
            tl.store(out + tl.program_id(0) * stride + at, 1.0, mask=at < n)

        def run(x):
            rows, n = x.shape
            out = torch.empty_like({model})
            fill[(rows,)](out, out.stride(0), n, triton.next_power_of_2(n))
        """)
    assert (summary.bounds == "proved") is is_proved


@pytest.mark.parametrize("row", ["head * total + start + t", "(start + sequence + t) * H + head"])
def test_other_layouts_of_a_ragged_batch_do_not_leave_its_segments(row):
    summary = summary_of(f"""
        @triton.jit
        def clear(x, starts, total, H):
            sequence, head = tl.program_id(0), tl.program_id(1)
            start, end = tl.load(starts + sequence), tl.load(starts + sequence + 1)
            for t in range(end - start):
                tl.store(x + {row}, 0.0)

        def run(x, starts, like):
            H, total = like.shape
            clear[(starts.numel() - 1, H)](x, starts, total, H)
        """)
    assert summary.bounds == "proved"


def test_what_both_ways_of_a_flag_need_is_one_condition():
    summary = summary_of("""
        @triton.jit
        def clear(state, K, V, TRANSPOSED: tl.constexpr):
            k, v = tl.program_id(0), tl.program_id(1)
            if TRANSPOSED:
                tl.store(state + v * K + k, 0.0)
            else:
                tl.store(state + k * V + v, 0.0)

        def run(state, like, transposed):
            K, V = like.shape
            clear[(K, V)](state, K, V, transposed)
        """)
    (on_size,) = [own for own in conditions(summary) if "like" in own and "state" in own]
    assert on_size.endswith("state.numel() >= like.shape[0] * like.shape[1]")


@pytest.mark.parametrize(("first", "row", "is_proved"), [(1, "i", True), (1, "i - 1", True), (0, "i - 1", False)])
def test_the_state_of_the_chunk_before(first, row, is_proved):
    summary = summary_of(f"""
        @triton.jit
        def clear(states, bounds, firsts, size, D):
            sequence, d = tl.program_id(0), tl.program_id(1)
            start = tl.load(firsts + sequence)
            length = tl.load(bounds + sequence + 1) - tl.load(bounds + sequence)
            for i in range({first}, tl.cdiv(length, size)):
                tl.store(states + (start + {row}) * D + d, 0.0)

        def run(states, bounds, firsts, size):
            _, D = states.shape
            clear[(bounds.numel() - 1, D)](states, bounds, firsts, size, D)
        """)
    assert (summary.bounds == "proved") is is_proved
