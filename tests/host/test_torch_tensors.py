"""The dtype, sizes, strides and storage of tensor expressions in host code, against torch."""

from inspect import cleandoc
from itertools import product
from textwrap import dedent

import pytest

from tests.support.helpers import analyse, source
from tile_analysis.model import dtypes

torch = pytest.importorskip("torch")
IMPORTS = dedent("""\
    import functools, operator
    import torch.nn.functional as F
""")
KERNEL = IMPORTS + dedent("""\
    @triton.jit
    def k(p, q):
        x = tl.load(p)
""")
GIVEN = """
a = torch.ones(4, 1, 6, dtype=torch.float16)
b = torch.ones(3, 6)
i = torch.ones(6, dtype=torch.int32)
t = torch.ones(6, 4).t()
"""
EXPRESSIONS = """
a + b; a * a; t + t; t * 2; b - i; i / i; i // 2; i + 0.5; a > b; ~(a > 0); -i; (a > 0) & (b > 0); (a > 0) + 1; b ** 2
a.add(b); torch.mul(i, 3); torch.maximum(a, b); i.ge(2); torch.where(b > 0, a, 0); torch.where(i > 0, b, a)
b.cos(); F.silu(b); F.normalize(b, dim=-1); F.softmax(b, dim=1); b.round(); F.relu(b, inplace=True); b.clamp_min(0)
b @ b.t(); torch.matmul(a.float(), b.t()); b.flip(0); t.roll(1, 0); b.sort()[0]; torch.sort(b).indices; t.argsort()
b.repeat(2, 1, 3); F.pad(b, (1, 2)); F.pad(a, (0, 1, 2, 0)); b.masked_fill(b > 0, 1); b.unbind(1)[2]; b.cpu()
a[None]; a[:, None]; a[..., 1:4]; a[1, ..., None]; t[None, :, None]; a[..., 2]; a.squeeze(); a.squeeze(1); a.squeeze(0)
a.squeeze(dim=-2); a.flatten(1); a.flatten(0, 1); t.flatten(0); b.view_as(b.t()); i.expand_as(b); b.swapaxes(0, 1)
i.broadcast_to(2, 6); b.byte(); b.short(); torch.eye(3); torch.eye(2, 5); torch.linspace(0, 1, 7); torch.arange(2, 9)
torch.arange(1, 10, 4); torch.normal(0.0, 1.0, (2, 3)); torch.empty_strided((2, 3), (1, 2)); torch.FloatTensor(2, 3)
torch.LongTensor([1, 2, 3]); torch.ones(*map(int, b.shape)); torch.ones(list(reversed(a.shape)))
torch.ones(divmod(17, 5)); b.narrow(1, 2, 3); b.split(4, dim=1)[1]; b.split([1, 2])[1]; t.chunk(4, -1)[2]; b.chunk(2)[1]
torch.chunk(b, 2, dim=1)[0]; torch.ones(functools.reduce(operator.mul, b.shape, 2))
torch.outer(i, b[0]); i.outer(t[:, 0]); torch.ger(torch.arange(3), a[0, 0]); torch.outer(t[0], i.expand(6))
a[..., 1:4].topk(2).values; b.topk(k=3)[1]; torch.ones(8)[2:5]; torch.broadcast_to(i, b.shape)
a.view(torch.bfloat16); b.view(torch.int32)
torch.ones(b.shape.numel()); torch.ones(a.dtype.itemsize); torch.ones(1 + i.is_floating_point()); torch.ones(round(2.6))
torch.ones(1 + ((8, 6) >= (8, 0)), 1 + ((7, 9) > (8,)), 1 + ((8, 0) < (8, 0, 1)))
"""
DTYPES = ["bool", "uint8", "int8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


def assert_as_in_torch(expression, given):
    names = {"torch": torch}
    exec(IMPORTS + given, names)
    real = eval(expression, names)
    result = analyse(source(KERNEL) + f"{given}\nk[(1,)]({expression}, b)\n", races=False)
    assert result.faults == []
    ours, other = result.report.kernels[0].scenarios[0].trace.specialization.layouts
    assert result.types()["x"][0] == dtypes.named(str(real.dtype).removeprefix("torch.")).name, expression
    assert [size.value for size in ours.sizes] == list(real.shape), expression
    strides = zip(ours.strides, real.stride(), real.shape, strict=True)
    assert all(term.value in (None, stride) for term, stride, size in strides if size > 1), expression
    assert real.is_contiguous() or not ours.is_contiguous, expression
    if real.untyped_storage().data_ptr() == names["b"].untyped_storage().data_ptr():
        assert ours.storage.may_overlap(other.storage), expression
        assert ours.start.value in (None, real.storage_offset()), expression


@pytest.mark.parametrize("expression", [text.strip() for text in EXPRESSIONS.strip().replace("\n", ";").split(";")])
def test_an_expression_is_as_in_torch(expression):
    assert_as_in_torch(expression, GIVEN)


@pytest.mark.parametrize("left", DTYPES)
def test_promotion_is_as_in_torch(left):
    for right, sizes, sign in product(DTYPES, ["(2,)", "()"], "*/"):
        given = cleandoc(f"""
            a = torch.ones(2, dtype=torch.{left})
            b = torch.ones({sizes}, dtype=torch.{right})
        """)
        assert_as_in_torch(f"a {sign} b", given)
    for number in ("True", "2", "2.5"):
        assert_as_in_torch(f"{number} * b", f"b = torch.ones(2, dtype=torch.{left})")


def test_an_augmented_assignment_keeps_the_tensor():
    assert_as_in_torch(
        "a",
        cleandoc("""
            b = torch.ones(3, dtype=torch.float16)
            a = b
            a *= torch.ones(3)
        """),
    )
