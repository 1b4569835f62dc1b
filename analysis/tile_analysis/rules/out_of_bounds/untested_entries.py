"""An entry of an index tensor that the kernel tests for a negative value such as `-1`, and also uses as it is."""

from collections.abc import Iterator
from typing import NamedTuple

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.model.values import Const, Tensor
from tile_analysis.rules.out_of_bounds import OUT_OF_BOUNDS
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import Load
from tile_analysis.symbolic.operations import Op
from tile_analysis.symbolic.terms import FALSE, TRUE, Atom, Term, constant, of_atom
from tile_analysis.text.memos import once_per_object
from tile_analysis.text.spans import Span
from tile_analysis.verify.aliasing import reached
from tile_analysis.verify.prove.polynomials import coefficient, split_multiples
from tile_analysis.verify.trace_terms import closed


class _Test(NamedTuple):
    """A place that shows that an index tensor may hold a negative entry."""

    number: int
    span: Span
    guard: Term


def untested_entries(trace: Trace) -> Iterator[Finding]:
    accesses, tested = _indirect_accesses(trace), _skipped_entries(trace)
    compared = dict(_compared_entries(trace)) if accesses else {}
    for access in accesses if tested or compared else ():
        if _may_test_data(access):
            continue
        for entry in _entries(access):
            test = tested.get(entry.region) or compared.get(entry)
            if test and test.guard in (access.guard, TRUE) and not _is_made_up_for(access, entry, test.number):
                yield _finding(access, entry, test)
                break


@once_per_object
def tested_tables(trace: Trace) -> dict[str, Span]:
    """The index tensors in which the kernel expects a negative entry, each with a place that shows it."""
    compared = {entry.region: test.span for entry, test in _compared_entries(trace)}
    return compared | {table: test.span for table, test in _skipped_entries(trace).items()}


@once_per_object
def uses_without_test(trace: Trace) -> list[tuple[Access, str]]:
    """Each access that an entry of -1 takes outside, with the index tensor that the entry is from."""
    accesses = (access for access in _indirect_accesses(trace) if not _may_test_data(access))
    return [
        (access, entry.region)
        for access in accesses
        for entry in _entries(access)
        if not _is_made_up_for(access, entry, -1)
    ]


def _indirect_accesses(trace: Trace) -> list[Access]:
    return [access for access in reached(trace) if access.offset and access.offset.mentions(Op.DATA)]


def _may_test_data(access: Access) -> bool:
    """Whether loaded data decides if it is made, or picks a part of its address as `tl.where(i < 0, i + n, i)` does."""
    conditions = (access.guard, access.mask, access.path, *(loop.running for loop in access.loops))
    choices = access.offset.walk(Op.SELECT) if access.offset else ()
    return any(condition.mentions(Op.DATA) for condition in (*conditions, *(choice.args[0] for choice in choices)))


def _skipped_entries(trace: Trace) -> dict[str, _Test]:
    """The index tensors for whose entry -1 some access is skipped."""
    tested: dict[str, _Test] = {}
    for access in _indirect_accesses(trace):
        for entry in _entries(access):
            if entry.padding != -1 and _skips_minus_one(access, entry):
                tested.setdefault(entry.region, _Test(-1, access.span, access.guard))
    return tested


def _compared_entries(trace: Trace) -> Iterator[tuple[Load, _Test]]:
    """Each entry that is compared with a negative number, as a label is with the one that is ignored."""
    for event in trace.events:
        if event.op not in ("==", "!=") or not isinstance(event.operands[0], Tensor):
            continue
        entry, number = event.operands[0].term, event.operands[1]
        if entry is None or not (isinstance(number, Const) and isinstance(number.value, int) and number.value < 0):
            continue
        atom = closed(trace, entry).atom
        if isinstance(atom, Load) and atom.padding != number.value:
            yield atom, _Test(number.value, event.span, event.guard)


def _is_made_up_for(access: Access, entry: Load, number: int) -> bool:
    """Whether the address adds as many rows again, as in a table whose first row is for the entry -1."""
    assert access.offset is not None
    rows, _ = split_multiples(access.offset, coefficient(access.offset, entry))
    return rows.offset + number >= 0


def _entries(access: Access) -> list[Load]:
    """The loaded integers that the address scales by a stride."""
    assert access.offset is not None
    offset = access.offset
    return [
        atom
        for atom in dict.fromkeys(offset.atoms)
        if isinstance(atom, Load) and coefficient(offset, atom).parts[0][1] > 0
    ]


def _skips_minus_one(access: Access, entry: Atom) -> bool:
    """Whether a condition of the access fails if the entry is -1, and holds if it is 0."""
    for member in algebra.operands(algebra.conjunction(access.mask, access.path)):
        if _at(member, entry, -1) == FALSE and _at(member, entry, 0) == TRUE:
            return True
    return False


def _at(term: Term, entry: Atom, number: int) -> Term:
    def replace(atom: Atom) -> Term:
        if atom is entry:
            return constant(number)
        if atom.is_condition:
            return algebra.rebuild(atom, [_at(argument, entry, number) for argument in atom.args])
        return of_atom(atom)

    return algebra.map_atoms(term, replace)


def _finding(access: Access, entry: Load, test: _Test) -> Finding:
    verb = access.effect.verb
    return Finding(
        OUT_OF_BOUNDS,
        Severity.WARNING,
        access.span,
        f"with a {test.number} in `{entry.region}`, this {verb} before the start of {access.region}",
        help="mask it where the entry is negative",
        notes=(Note("such an entry is expected at {place}", test.span),),
        calls=access.calls,
        cause=entry.region,
    )
