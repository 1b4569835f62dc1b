"""Kernels with at most one slip each, whose verdicts and contracts are held against executions of drawn inputs.

In a template, `{a ~ b ~ c}` is `a` in the correct kernel, and `b` or `c` in one with a slip.
"""

import random
import re

import pytest

from tests.support.access_log import log_of, races
from tests.support.helpers import analyse, source
from tile_analysis.check.summaries import summaries

SLOT = re.compile(r"\{([^{}]*)\}")

GROUPED_HEADS = """
    @triton.jit
    def kernel(k, v, out, T, HQ, H, G):
        t, b, h = tl.program_id(0), tl.program_id(1) // HQ, tl.program_id(1) % HQ
        key = tl.load(k + (b * T + {t ~ t + 1}) * {H ~ HQ ~ G} + {h // G ~ h % G ~ (h + 1) // G})
        value = tl.load(v + (b * T + t) * H + {h // G ~ h ~ h // G + 1})
        tl.store(out + (b * T + t) * {HQ ~ H} + h, key * value)

    def run(q, k, v):
        B, T, HQ = q.shape
        H = k.shape[2]
        out = torch.empty_like({q ~ k})
        kernel[(T, B * HQ)](k, v, out, T, HQ, H, HQ // H)
"""
SUB_TILES = """
    @triton.jit
    def kernel(out, T, CHUNK: tl.constexpr, PART: tl.constexpr):
        chunk, part = tl.program_id(0), tl.program_id(1)
        t = chunk * CHUNK + {part ~ (part - 1)} * PART + tl.arange(0, PART)
        column = {part ~ (part + 1)} * PART + tl.arange(0, PART)
        tl.store(out + t[:, None] * CHUNK + column[None, :], 1.0, mask={t[:, None] < T ~ t[:, None] <= T ~ None})

    def run(x, chunk):
        T = x.shape[0]
        kernel[(triton.cdiv(T, chunk), triton.cdiv(chunk, 2))](torch.empty(T, chunk), T, chunk, 2)
"""
RAGGED_OFFSETS = """
    @triton.jit
    def kernel(x, starts, H):
        sequence, h = tl.program_id(0) // H, tl.program_id(0) % H
        start, end = tl.load(starts + sequence), tl.load(starts + sequence + 1)
        T = {end - start ~ end ~ end - start + 1}
        for chunk in range(tl.cdiv(T, 4)):
            t = chunk * 4 + tl.arange(0, 4)
            row = {start + t ~ start + t + 1 ~ start + t - 1 ~ end + t}
            tl.store(x + row * H + {h ~ h + 1}, 1.0, mask={t < T ~ t <= T ~ t < end})

    def run(x, starts):
        _, H = x.shape
        kernel[((starts.numel() - 1) * H,)](x, starts, H)
"""
COUNTED_SEGMENTS = """
    @triton.jit
    def kernel(x, starts, lengths):
        at = tl.arange(0, 8)
        start, length = tl.load(starts + tl.program_id(0)), tl.load(lengths + tl.program_id(0))
        tl.store(x + start + {at ~ at + 1 ~ at - 1}, 1.0, mask=at < length)

    def run(x, starts, lengths):
        kernel[(lengths.numel(),)](x, starts, lengths)
"""
PADDED_INDICES = """
    @triton.jit
    def kernel(x, ids, out, n, D):
        at, d = tl.program_id(0) * 4 + tl.arange(0, 4), tl.program_id(1)
        row = tl.load(ids + at, mask={at < n ~ at <= n}, other={0 ~ -1 ~ 1000})
        tl.store(out + at * D + d, tl.load(x + row * D + {d ~ d + 1}), mask={at < n ~ None})

    def run(x, ids):
        n, D = ids.numel(), x.shape[1]
        kernel[(triton.cdiv(n, 4), D)](x, ids, torch.empty(n, D), n, D)
"""
FIXED_WIDTH = """
    @triton.jit
    def kernel(x, out, n):
        row, at = tl.program_id(0), tl.arange(0, 8)
        values = tl.load(x + {row * n ~ row * 8 ~ (row + 1) * n} + at, mask={at < n ~ at <= n})
        values += tl.load(x + row * {n + at, mask=at < n ~ 8 + at})
        tl.store(out + row * 8 + at, values, mask=at < n)

    def run(x, out):
        kernel[(x.shape[0],)](x, out, x.shape[-1])
"""
PICKED_BY_A_FLAG = """
    @triton.jit
    def kernel(gate, out, D, PER_COLUMN: tl.constexpr):
        t, d = tl.program_id(0), tl.program_id(1)
        if PER_COLUMN:
            value = tl.load(gate + {t ~ (t + 1)} * D + d)
        else:
            value = tl.load(gate + t)
        tl.store(out + t * D + d, value)

    def run(x, gate, per_column):
        T, D = x.shape
        kernel[(T, D)](gate, torch.empty(T, D), D, per_column)
"""


def ones(*sizes):
    return f"torch.ones({sizes})"


def for_grouped_heads(choose):
    B, T, H, G = (choose.randint(1, most) for most in (2, 2, 3, 3))
    return {"q": ones(B, T, H * G), "k": ones(B, T, H), "v": ones(B, T, H)}


def for_sub_tiles(choose):
    return {"x": ones(choose.randint(1, 11)), "chunk": str(choose.choice([2, 4, 8]))}


def segments(choose):
    lengths = [choose.randint(1, 6), choose.randint(0, 6), choose.randint(1, 6)]
    return [sum(lengths[:count]) for count in range(4)], lengths


def for_ragged_offsets(choose):
    starts, _ = segments(choose)
    return {"x": ones(starts[-1], choose.randint(1, 2)), "starts": f"torch.tensor({starts})"}


def for_counted_segments(choose):
    starts, lengths = segments(choose)
    given = starts[: choose.choice([3, 4])]
    return {"x": ones(starts[-1]), "starts": f"torch.tensor({given})", "lengths": f"torch.tensor({lengths})"}


def for_padded_indices(choose):
    rows = choose.randint(1, 4)
    ids = [rows - 1, *choose.choices(range(rows), k=choose.randint(0, 6))]
    return {"x": ones(rows, choose.randint(1, 3)), "ids": f"torch.tensor({ids})"}


def for_fixed_width(choose):
    rows = choose.randint(2, 3)
    return {"x": ones(rows, choose.randint(2, 8)), "out": ones(rows, 8)}


def for_a_flag(choose):
    T, D, per_column = choose.randint(1, 3), choose.randint(2, 3), choose.random() < 0.5
    return {"x": ones(T, D), "gate": ones(T, D) if per_column else ones(T), "per_column": str(per_column)}


KINDS = {
    "grouped heads": (GROUPED_HEADS, for_grouped_heads),
    "sub-tiles": (SUB_TILES, for_sub_tiles),
    "ragged offsets": (RAGGED_OFFSETS, for_ragged_offsets),
    "counted segments": (COUNTED_SEGMENTS, for_counted_segments),
    "padded indices": (PADDED_INDICES, for_padded_indices),
    "fixed width": (FIXED_WIDTH, for_fixed_width),
    "picked by a flag": (PICKED_BY_A_FLAG, for_a_flag),
}


def correct(template):
    return SLOT.sub(lambda slot: slot[1].split(" ~ ")[0], template)


def with_one_slip(template):
    for slot in SLOT.finditer(template):
        for slip in slot[1].split(" ~ ")[1:]:
            yield correct(template[: slot.start()] + slip + template[slot.end() :])


def summary_of(text):
    return summaries(analyse(source(text)).report)[0]


def faults_of(text, inputs):
    """Those of `races` and `bounds` on which an execution fails."""
    touches = log_of(f"{source(text)}\ndef launch():\n    run({', '.join(inputs.values())})\n", {})
    failed = {"races": next(races(touches), None), "bounds": any(touch.is_stray for touch in touches)}
    return {question for question, fault in failed.items() if fault}


def unmet_conditions(summary, inputs):
    modules = {name: pytest.importorskip(name) for name in ("torch", "triton")}
    arguments = {name: eval(expression, modules) for name, expression in inputs.items()}
    conditions = [requirement.condition for requirement in summary.requires]
    # The limit of 32 bits may be on the wrapper's own `out`, which is no argument.
    return [own for own in conditions if "2**31" not in own and not eval(own, modules | arguments)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_correct_kernel_is_proved_and_ordinary_inputs_meet_its_contract(kind):
    (template, inputs_for), choose = KINDS[kind], random.Random(0)
    text = correct(template)
    summary = summary_of(text)
    assert (summary.races, summary.bounds) == ("proved", "proved")
    for _ in range(6):
        inputs = inputs_for(choose)
        assert not unmet_conditions(summary, inputs), inputs
        assert not faults_of(text, inputs), inputs


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_proved_of_a_slip_holds_for_ordinary_inputs(kind):
    """Those meet the contract of the correct kernel, so a condition that they break only excuses the slip."""
    pytest.importorskip("triton")
    (template, inputs_for), choose = KINDS[kind], random.Random(0)
    for text in with_one_slip(template):
        summary = summary_of(text)
        proved = {question for question in ("races", "bounds") if getattr(summary, question) == "proved"}
        seen = set()
        for _ in range(4):
            seen |= faults_of(text, inputs_for(choose))
        assert seen, f"no input shows the slip in {text}"
        assert not seen & proved, f"{text}\nis excused by {[own.condition for own in summary.requires]}"
