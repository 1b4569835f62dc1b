"""Conditions that a wrapper leaves unsaid: on pages, tiles, tables, idle programs and split sums."""

import pytest

from tests.support.helpers import analyse, expect, source


def messages(text, code="unchecked-assumption"):
    return " ".join(diagnostic.message for diagnostic in analyse(source(text)).diagnostics if diagnostic.code == code)


@pytest.mark.parametrize(
    ("host", "is_hinted"),
    [
        ("pass", True),
        ("assert cache.is_contiguous()", False),
        ("assert cache.stride(0) == cache.shape[1] * cache.stride(1)", False),
    ],
)
def test_pages_are_taken_to_lie_side_by_side(host, is_hinted):
    found = messages(f"""
        @triton.jit
        def k(cache, table, out, row_stride, PAGE):
            token = tl.program_id(0)
            row = tl.load(table + token // PAGE) * PAGE + token % PAGE
            tl.store(out + token, tl.load(cache + row * row_stride))

        def host(cache, table, out):
            {host}
            k[(out.numel(),)](cache, table, out, cache.stride(1), cache.shape[1])
    """)
    assert ("`cache.stride(0) == cache.shape[1] * cache.stride(1)`" in found) == is_hinted


@pytest.mark.parametrize(("host", "is_hinted"), [("pass", True), ("x = x.contiguous()", False)])
def test_batch_and_head_are_taken_for_one_axis(host, is_hinted):
    found = messages(f"""
        @triton.jit
        def k(x, head_stride, stride):
            tl.store(x + tl.program_id(0) * head_stride + tl.arange(0, 64) * stride, 0)

        def host(x):
            {host}
            batch, heads, _ = x.shape
            k[(batch * heads,)](x, x.stride(1), x.stride(2))
    """)
    assert ("`x.is_contiguous()`" in found) == is_hinted


@pytest.mark.parametrize(("index", "is_hinted"), [("at", True), ("at // 64", False)])
def test_a_number_of_a_group_borrows_no_stride(index, is_hinted):
    found = messages(f"""
        @triton.jit
        def k(x, scales, stride):
            at = tl.program_id(0) * stride + tl.arange(0, 64)
            tl.store(x + at, tl.load(scales + {index}))

        def host(x, scales):
            k[(x.shape[0],)](x, scales, x.stride(0))
    """)
    assert ("scales.stride(0) == x.stride(0)" in found) == is_hinted


@pytest.mark.parametrize(("strides", "mark"), [("1, 0", ""), ("0, 1", "  # warning: stride-mismatch")])
def test_an_index_that_wraps_takes_the_stride_of_its_axis(strides, mark):
    expect(f"""
        @triton.jit
        def k(w, out, N, stride_k, stride_n):
            columns = (tl.program_id(0) * 32 + tl.arange(0, 32)) % N
            tile = tl.load(w + tl.arange(0, 16)[:, None] * stride_k + columns[None, :] * stride_n){mark}
            tl.store(out + tl.program_id(0), tl.max(tile))

        def host(w, out):
            N, _ = w.shape
            first, second = {strides}
            k[(triton.cdiv(N, 32),)](w, out, N, w.stride(first), w.stride(second))
    """)


@pytest.mark.parametrize(
    ("host", "launch", "condition"),
    [
        ("pass", "k[(triton.cdiv(n, 4),)](x, 4)", "n % 4 == 0"),
        ("pass", "k[(triton.cdiv(x.numel(), n),)](x, n)", "x.numel() % n == 0"),
        ("assert x.shape[1] == 8 * n", "k[(8,)](x, n)", "n == triton.next_power_of_2(n)"),
        ("pass", "k[(triton.cdiv(x.shape[0], triton.cdiv(x.shape[0], n)),)](x, 1)", "x.shape[0] > 0"),
        ("pass", "k[(n // (16 // x.shape[1]),)](x, 1)", "x.shape[1] <= 16"),
    ],
)
def test_a_tile_needs_something_of_a_size(host, launch, condition):
    text = f"""
        @triton.jit
        def k(x, B: tl.constexpr):
            tl.store(x + tl.program_id(0) * B + tl.arange(0, B), 0)

        def host(x, n: int):
            {host}
            ENSURE
            {launch}
    """
    assert f"`{condition}`" in messages(text.replace("ENSURE", "pass"))
    assert f"`{condition}`" not in messages(text.replace("ENSURE", f"assert {condition}"))


@pytest.mark.parametrize(
    ("index", "mark"),
    [
        ("slot", '  # hint: unchecked-assumption "slots"'),
        ("slot, mask=slot >= 0, other=0", ""),
        ("slot + tl.where(slot < 0, 64, 0)", ""),
    ],
)
def test_a_table_that_one_kernel_tests_is_tested_by_all(index, mark):
    result = expect(f"""
        @triton.jit
        def write(slots, cache):
            slot = tl.load(slots + tl.program_id(0))
            if slot >= 0:
                tl.store(cache + slot, 1)

        @triton.jit
        def read(slots, cache, out):
            slot = tl.load(slots + tl.program_id(0))
            x = tl.load(cache + {index}){mark}
            tl.store(out + tl.program_id(0), x)
    """)
    assert len(result.codes("unchecked-assumption")) == bool(mark)


@pytest.mark.parametrize(
    ("factory", "programs", "mark"),
    [
        ("empty", "108", '  # warning: unwritten-output "has no work"'),
        ("zeros", "108", ""),
        ("empty", "triton.cdiv(n, each)", ""),
    ],
)
def test_a_program_with_no_work_leaves_its_partial_sum_unwritten(factory, programs, mark):
    expect(f"""
        @triton.jit
        def k(x, partial, n, each):
            start = tl.program_id(0) * each
            if start >= n:
                return
            total = 0.0
            for i in range(start, tl.minimum(start + each, n)):
                total += tl.load(x + i).to(tl.float32)
            tl.store(partial + tl.program_id(0), total){mark}

        def host(x):
            n = x.numel()
            each = triton.cdiv(n, 108)
            programs = {programs}
            partial = torch.{factory}(programs, device=x.device)
            k[(programs,)](x, partial, n, each)
            return partial.sum()
    """)


@pytest.mark.parametrize(("option", "mark"), [("", "  # warning: autotune-misuse"), (', reset_to_zero=["out"]', "")])
def test_a_store_on_the_path_with_one_split_resets_nothing(option, mark):
    expect(f"""
        @triton.autotune([triton.Config({{"B": 16}}), triton.Config({{"B": 32}})], key=[]{option})
        @triton.jit
        def k(x, out, SPLITS: tl.constexpr, B: tl.constexpr):
            total = tl.max(tl.load(x + tl.program_id(0) * B + tl.arange(0, B)))
            if SPLITS > 1:
                tl.atomic_add(out, total){mark}
            else:
                tl.store(out, total)

        def host(x, out, splits: int):
            k[(splits,)](x, out, SPLITS=splits)
    """)


@pytest.mark.parametrize(("axes", "grid", "is_hinted"), [((0, 1), "8, longest", True), ((1, 0), "longest, 8", False)])
def test_an_id_that_is_held_against_a_loaded_length_counts_tokens(axes, grid, is_hinted):
    text = f"""
        @triton.jit
        def k(starts, out):
            sequence, token = tl.program_id({axes[0]}), tl.program_id({axes[1]})
            at = tl.load(starts + sequence) + token
            if at < tl.load(starts + sequence + 1):
                tl.store(out + at, 0)

        def host(starts, out, longest):
            k[({grid})](starts, out)
    """
    assert bool(messages(text, "grid-limit")) == is_hinted


@pytest.mark.parametrize(
    ("columns", "largest", "mark"),
    [
        ("C", "tl.max(x, 1)", '  # warning: shape-mismatch "for each row"'),
        ("R", "tl.max(x, 1) * 2", "  # hint: shape-mismatch"),
        ("C", "tl.max(x, 1)[:, None]", ""),
        ("C", "tl.max(x, 0)", ""),
    ],
)
def test_a_value_for_each_row_is_not_broadcast_along_the_columns(columns, largest, mark):
    expect(f"""
        @triton.jit
        def k(p, R: tl.constexpr, C: tl.constexpr):
            at = tl.arange(0, R)[:, None] * {columns} + tl.arange(0, {columns})
            x = tl.load(p + at)
            tl.store(p + at, x - {largest}){mark}

        k[(1,)](torch.empty(16, 16), 16, 16)
    """)


@pytest.mark.parametrize(("last", "mark"), [(8, ""), (4, "  # warning: shape-mismatch")])
def test_a_tile_that_is_cut_twice_is_taken_to_be_large_enough(last, mark):
    expect(f"""
        @triton.jit
        def k(K: tl.constexpr):
            x = tl.reshape(tl.arange(0, K // 32), (K // 32 // 8, {last})){mark}
    """)


@pytest.mark.parametrize(
    ("arguments", "is_hinted"),
    [("seed, at", True), ("seed, row * B + at", False), ("tl.load(seeds + row), at", False)],
)
def test_each_program_needs_random_numbers_of_its_own(arguments, is_hinted):
    text = f"""
        @triton.jit
        def k(out, seeds, seed, B: tl.constexpr):
            row, at = tl.program_id(0), tl.arange(0, B)
            tl.store(out + row * B + at, tl.rand({arguments}))
    """
    assert bool(messages(text, "suspicious-expression")) == is_hinted


def test_each_remedy_has_a_hint_of_its_own():
    text = """
        @triton.jit
        def k(x, counts, E: tl.constexpr):
            tl.store(x + tl.program_id(0) * 64 + tl.arange(0, 64), tl.max(tl.load(counts + tl.arange(0, E))))

        def host(x, counts):
            assert x.is_contiguous()
            k[(x.numel() // 64,)](x, counts, counts.shape[0])
    """
    assert len(analyse(source(text)).codes("unchecked-assumption")) == 2


@pytest.mark.parametrize(("stride", "is_hinted"), [("tl.where(is_q, q_stride, k_stride)", False), ("q_stride", True)])
def test_a_pointer_and_its_stride_may_be_picked_together(stride, is_hinted):
    found = messages(f"""
        @triton.jit
        def k(q, key, q_stride, k_stride):
            is_q = tl.program_id(1) == 0
            tl.store(tl.where(is_q, q, key) + tl.program_id(0) * {stride}, 0)

        def host(q, key):
            k[(q.shape[0], 2)](q, key, q.stride(0), 0 if {is_hinted} else key.stride(0))
    """)
    assert ("key.stride(0) ==" in found) == is_hinted


@pytest.mark.parametrize(("step", "mark"), [("at * 2 + stride", ""), ("at + n", "  # warning: stride-mismatch")])
def test_a_stride_may_be_in_a_part_of_the_address_that_is_lost(step, mark):
    expect(f"""
        @triton.jit
        def k(x, out, stride, n):
            at, total = 0, 0.0
            for _ in range(4):
                total += tl.load(x + at + tl.program_id(0)).to(tl.float32){mark}
                at = {step}
            tl.store(out + tl.program_id(0), total)

        def host(x, out):
            _, n = x.shape
            k[(n,)](x, out, x.stride(0), n)
    """)


def test_rows_are_not_crossed_with_a_tensor_that_is_not_passed():
    result = expect("""
        @triton.jit
        def k(v, o, V):
            at = tl.arange(0, 64)
            tl.store(o + tl.program_id(0) * V + at, tl.load(v + tl.program_id(0) * V + at, mask=at < V), mask=at < V)

        def host(x, other, a, b):
            v = other if a and b else torch.empty_like(x)
            k[(4,)](v, x, v.shape[-1])
    """)
    assert result.report.kernels[0].launches
