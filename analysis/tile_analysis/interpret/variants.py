"""Calls to a global that is one of several functions, by the machine or by Triton's version."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tile_analysis.index.objects import Variants
from tile_analysis.interpret.machine import CompilationEnds, Machine
from tile_analysis.model import algebra, dtypes
from tile_analysis.model.findings import Finding, Rejected, Severity
from tile_analysis.model.merging import merge
from tile_analysis.model.values import UNKNOWN, Tensor, Value, sources_of
from tile_analysis.ops.arguments import is_none


class _Outcome(NamedTuple):
    value: Value
    faults: list[Finding]
    touches_memory: bool


def call(machine: Machine, variants: Variants, call_one: Callable[[Value], Value]) -> Value:
    """Any of them may be the one, so a fault counts only if all have one."""
    outcomes = [_tried(machine, each, call_one) for each in variants.members]
    if any(each.touches_memory for each in outcomes):
        machine.unseen.append(machine.span)
    if all(each.faults for each in outcomes) and not variants.is_open:
        machine.findings += outcomes[0].faults
    # A stand-in that returns nothing is there for machines on which the call is never compiled.
    results = [each.value for each in outcomes if not each.faults and not is_none(each.value)]
    is_open = variants.is_open or UNKNOWN in results
    results = [each for each in results if each is not UNKNOWN]
    result = results[0] if results else UNKNOWN
    for other in results[1:]:
        result = merge(algebra.truth(machine.opaque().term), result, other)
    if not is_open:
        return result
    if not isinstance(result, Tensor) or not result.dtypes <= dtypes.SCALARS:
        return UNKNOWN
    # The one that we cannot see stands in for the others, so it gives their shape.
    machine.sources = sources_of(UNKNOWN)
    return machine.tensor(dtypes.SCALARS, result.shape)


def _tried(machine: Machine, function: Value, call_one: Callable[[Value], Value]) -> _Outcome:
    """Make the call, and take back all that it reports, records or presumes."""
    logs: tuple[list[Any], ...] = (machine.findings, machine.doubts, machine.accesses, machine.barriers)
    logs += (machine.asserted, machine.stated, machine.uses)
    lengths = [len(each) for each in logs]
    facts, span, sources, powers = machine.facts, machine.span, machine.sources, set(machine.powers_of_two)
    value: Value = UNKNOWN
    try:
        value = call_one(function)
    except Rejected as fault:
        machine.report(fault, span)
    except CompilationEnds:
        pass
    faults = [each for each in machine.findings[lengths[0] :] if each.severity is not Severity.HINT]
    touches_memory = [len(machine.accesses), len(machine.barriers)] != lengths[2:4]
    for log, length in zip(logs, lengths, strict=True):
        del log[length:]
    machine.facts, machine.span, machine.sources, machine.powers_of_two = facts, span, sources, powers
    return _Outcome(_without_reads(value) if touches_memory else value, faults, touches_memory)


def _without_reads(value: Value) -> Value:
    """What was read is no longer on record, so nothing may refer to it."""
    return Tensor(value.dtypes, value.shape, None, sources_of(UNKNOWN)) if isinstance(value, Tensor) else UNKNOWN
