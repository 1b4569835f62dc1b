"""What a wrapper allows and its kernel cannot take: dtypes, sizes, grids, devices and fresh memory."""

import pytest

from tests.support.compilers import compile_all, require, source_of
from tests.support.helpers import analyse, source
from tests.support.real_lines import snippet


def found(body, launch, code, before="pass", parameters="", decorator="", **options):
    """The diagnostics of one code, for a kernel over a contiguous matrix."""
    text = source(f"""
{decorator}
@triton.jit
def k(x_ptr, out_ptr, n, B: tl.constexpr{parameters}):
    at = tl.program_id(0).to(tl.int64) * B + tl.arange(0, B)
    {body}

def run(x, other=None):
    assert x.is_contiguous()
    rows, width = x.shape
    n = x.numel()
    out = torch.empty_like(x)
    {before}
    {launch}
    return out
""")
    result = analyse(text, **options)
    assert not result.codes("syntax-error", "internal-error")
    return [
        f"{diagnostic.severity}: {diagnostic.message}" for diagnostic in result.diagnostics if diagnostic.code == code
    ]


COPY = "tl.store(out_ptr + at, tl.load(x_ptr + at, mask=at < n), mask=at < n)"
EXP = COPY.replace("tl.load(x_ptr + at, mask=at < n)", "tl.exp(tl.load(x_ptr + at, mask=at < n))")
USUAL = "k[(triton.cdiv(n, 64),)](x, out, n, 64)"
HINT = "unchecked-assumption"


@pytest.mark.parametrize(
    ("body", "launch", "words", "cure"),
    [
        (EXP, USUAL, "x.dtype in (torch.float32, torch.float64)", "assert x.dtype == torch.float32"),
        (COPY, "k[(rows,)](x, out, n, width)", "width == triton.next_power_of_2(width)", "assert width in (64, 128)"),
        (f"at = tl.arange(0, B); {COPY}", "k[(1,)](x, out, n, 64)", "n <= 64", "assert n <= 64"),
        ("tl.store(x_ptr + at, 0)", "k[(n // 64,)](x, out, n, 64)", "n % 64 == 0", "assert n % 128 == 0"),
        (COPY, "k[(triton.cdiv(n, 64), other // triton.cdiv(rows, 8))](x, out, n, 64)", "> 0`", "assert rows > 0"),
    ],
)
def test_a_condition_that_bites_is_a_hint_until_it_is_asserted(body, launch, words, cure):
    (hint,) = found(body, launch, HINT)
    assert hint.startswith("hint") and words in hint
    assert found(body, launch, HINT, before=cure) == []


WHOLE_TILES = """
    at = tl.arange(0, B)
    for tile in range(n // B):
        tl.store(x_ptr + tile * B + at, 0)
"""
CHUNK_STATES = """
    for token in range(0, n, 4):
        tl.store(x_ptr + (tl.program_id(0) * tl.cdiv(n, 4) + token // 4) * B + tl.arange(0, B), 0)
"""


@pytest.mark.parametrize(
    ("body", "launch", "expected"),
    [
        (snippet(WHOLE_TILES), "k[(1,)](x, out, n, 64)", 1),
        (snippet(WHOLE_TILES) + "\ntl.store(x_ptr + n // B * B + at, 0, mask=at < n % B)", "k[(1,)](x, out, n, 64)", 0),
        (snippet(CHUNK_STATES), "k[(rows,)](other, out, width, 64)", 0),
        (snippet(CHUNK_STATES), "k[(rows,)](other, out, width, other.shape[-1])", 0),
    ],
)
def test_a_size_need_not_divide_where_the_kernel_allows_for_the_rest(body, launch, expected):
    assert sum("== 0" in hint for hint in found(body.replace("\n", "\n    "), launch, HINT)) == expected


def test_the_compiler_agrees_about_those():
    require(9)
    verdicts = compile_all(9, [source_of(body) for body in ("y = tl.exp(xh)", "y = tl.arange(0, 80)", "y = tl.exp(x)")])
    assert [bool(verdict["error"]) for verdict in verdicts] == [True, True, False]


@pytest.mark.parametrize(
    ("grid", "before", "expected"),
    [
        ("(2, rows)", "pass", "hint"),
        ("(2, rows)", "assert rows < 60_000", None),
        ("(rows, 2)", "pass", None),
        ("(2, triton.cdiv(rows, 64))", "pass", None),
        ("(2, 65_535)", "pass", None),
        ("(2, 1, 65_536)", "pass", "error"),
    ],
)
def test_the_later_axes_of_a_grid(grid, before, expected):
    messages = found("pass", f"k[{grid}](x, out, n, 64)", "grid-limit", before)
    assert [message.partition(":")[0] for message in messages] == ([expected] if expected else [])


def test_amd_has_no_such_limit():
    assert found("pass", "k[(2, 70_000)](x, out, n, 64)", "grid-limit", target="hip:gfx942") == []


@pytest.mark.parametrize(
    ("tile", "expected"),
    [
        ("triton.next_power_of_2(n)", 1),
        ("triton.next_power_of_2(rows)", 1),
        ("triton.next_power_of_2(width)", 0),
        ("min(triton.next_power_of_2(n), 4096)", 0),
    ],
)
def test_a_tile_that_grows_with_the_input(tile, expected):
    assert len(found(COPY, f"k[(1,)](x, out, n, {tile})", "resource-limit")) == expected


@pytest.mark.parametrize(("target", "expected"), [("cuda:86", 1), ("cuda:90", 0)])
def test_a_dot_that_cannot_fit_in_shared_memory(target, expected):
    body = snippet("""
        square = tl.arange(0, 128)[:, None] * 256 + tl.arange(0, 256)[None, :]
        y = tl.dot(tl.zeros((16, 128), tl.float32), tl.load(x_ptr + square))
    """).replace("\n", "\n    ")
    assert len(found(body, USUAL, "resource-limit", "x = x.float()", target=target)) == expected


@pytest.mark.parametrize(
    ("body", "launch", "after", "expected"),
    [
        (COPY, USUAL, "", 0),
        (COPY, "k[(n // 64,)](x, out, n, 64)", "", 1),
        (COPY, "k[(n // 64,)](x, out, n, 64)", "; out.view(-1)[n // 64 * 64 :] = 0", 0),
        (COPY, "assert n % 64 == 0; k[(n // 64,)](x, out, n, 64)", "", 0),
        (COPY, "out.zero_(); k[(n // 64,)](x, out, n, 64)", "", 0),
        (COPY.replace("out_ptr", "x_ptr"), USUAL, "", 1),
    ],
)
def test_an_output_that_is_left_unwritten(body, launch, after, expected):
    assert len(found(body, launch + after.replace("; ", "\n    "), "unwritten-output")) == expected


@pytest.mark.parametrize(
    ("body", "before", "expected"),
    [
        ("tl.atomic_add(out_ptr + at, 1.0, mask=at < n)", "pass", 1),
        ("tl.atomic_add(out_ptr + at, 1.0, mask=at < n)", "out.zero_()", 0),
        ("tl.atomic_add(out_ptr + at, 1.0, mask=at < n)", "out = torch.zeros_like(x)", 0),
        ("tl.store(out_ptr + at, tl.load(out_ptr + at, mask=at < n) + 1, mask=at < n)", "pass", 1),
        (f"{COPY}; y = tl.load(out_ptr + at, mask=at < n)", "pass", 0),
    ],
)
def test_a_use_of_fresh_memory(body, before, expected):
    assert len(found(body, USUAL, "uninitialized-read", before)) == expected


@pytest.mark.parametrize(
    ("count", "expected"), [("n", 1), ("width", 0), ("triton.next_power_of_2(n)", 0), ("n % 64 == 0", 0)]
)
def test_a_constexpr_that_follows_the_input(count, expected):
    launch = f"k[(triton.cdiv(n, 64),)](x, out, n, 64, {count})"
    assert len(found(COPY, launch, "recompiles", parameters=", N: tl.constexpr")) == expected


def test_a_buffer_on_the_default_gpu():
    buffer = 'spare = torch.empty(n, device="cuda")'
    launch = "k[(triton.cdiv(n, 64),)](x, spare, n, 64)"
    assert [message[:4] for message in found(COPY, launch, HINT, buffer)] == ["hint"]
    assert len(found(COPY, launch, "launch-mismatch", f"{buffer}; more = torch.empty(n, device=x.device)")) == 1
    assert found(COPY, launch, HINT, buffer.replace('"cuda"', "x.device")) == []


def test_an_argument_that_is_none_by_default():
    launch = "k[(triton.cdiv(n, 64),)](other, out, n, 64)"
    assert "None by default" in found(COPY, launch, "launch-mismatch")[0]
    assert found(COPY, launch, "launch-mismatch", "assert other is not None") == []
    assert found(f"if x_ptr is not None: {COPY}", launch, "launch-mismatch") == []


def test_an_option_in_a_config_s_dict_is_ignored():
    tuned = '@triton.autotune([triton.Config({"B": 64, "num_warps": 8})], key=[])'
    (warning,) = found(COPY, "k[(triton.cdiv(n, 64),)](x, out, n)", "autotune-misuse", decorator=tuned)
    assert "runs with num_warps=4" in warning
    triton = pytest.importorskip("triton")
    assert triton.Config({"num_warps": 8}).all_kwargs()["num_warps"] == 4


@pytest.mark.parametrize(("width", "expected"), [(250, 1), (256, 0)])
def test_a_descriptor_s_stride(width, expected):
    result = analyse(
        source(f"""
        @triton.jit
        def k(x_ptr, M, N):
            rows = tl.make_tensor_descriptor(x_ptr, [M, N], [N, 1], [16, 16])
            rows.store([0, 0], rows.load([0, 0]))

        triton.set_allocator(allocate)
        k[(1,)](torch.ones(64, {width}).half(), 64, {width})
    """)
    )
    assert len(result.codes("descriptor-misuse")) == expected


@pytest.mark.parametrize(("before", "count"), [("pass", 1), ("triton.set_allocator(other)", 0), ("import setup", 0)])
def test_a_descriptor_that_the_kernel_makes_needs_an_allocator(before, count):
    body = "tl.make_tensor_descriptor(x_ptr, [n], [1], [B]).load([0])"
    hints = found(body, USUAL, "descriptor-misuse", before=before)
    assert [hint.startswith("hint") and "allocator" in hint for hint in hints] == [True] * count


def test_a_size_of_one_has_no_cast_method():
    (warning,) = found(f"n = n.to(tl.int64); {COPY}", USUAL, "launch-mismatch")
    assert warning.startswith("warning: with ") and "=1, Triton makes a constexpr" in warning
    assert found(f"n = n.to(tl.int64); {COPY}", USUAL, "launch-mismatch", before="assert n > 1") == []
    assert found(f"n = tl.cast(n, tl.int64); {COPY}", USUAL, "launch-mismatch") == []
