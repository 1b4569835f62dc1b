"""Witnesses of two programs on one cell, and their messages."""

from dataclasses import replace

from tile_analysis.model import algebra
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.findings import Code, Finding, Note, Severity
from tile_analysis.model.terms import TRUE, Kind, Term, of_atom
from tile_analysis.model.values import PROGRAM_SOURCES
from tile_analysis.text.wording import listed
from tile_analysis.verify.inquiry import VERBS, Inquiry
from tile_analysis.verify.search import same_value
from tile_analysis.verify.search.collisions import Meeting, agree_on, agree_on_atoms, in_second, meetings
from tile_analysis.verify.search.witnesses import Witness
from tile_analysis.verify.smt import Solve


def race_between_programs(inquiry: Inquiry, first: Access, second: Access, solve: Solve) -> Finding | None:
    found = meetings(inquiry.sites, first, second)
    if not found or (first is not second and found[0].is_vague):
        return None
    unguarded = _under_no_common_lock(inquiry, found[0])
    if unguarded is None:
        return None
    if not all(each.witness(solve, each.in_two_programs(), unguarded, shrink=False) for each in found):
        return None
    meeting, apart = found[0], algebra.conjunction(found[0].in_two_programs(), unguarded)
    if first is second:
        finding = _store_with_itself(inquiry, meeting, apart, solve)
    else:
        finding = _two_accesses(meeting, witness) if (witness := meeting.witness(solve, apart)) else None
    if finding is None or (lock := inquiry.locks.mutex_of(first) or inquiry.locks.first_mutex) is None:
        return finding
    why = "they do not both hold the lock that is" if unguarded == TRUE else "they hold different locks,"
    return replace(finding, notes=(*finding.notes, Note(f"{why} taken at {{place}}", lock.span)))


def _under_no_common_lock(inquiry: Inquiry, meeting: Meeting) -> Term | None:
    """The condition under which nothing orders the two; None if we cannot tell."""
    locks, accesses = inquiry.locks, (meeting.first.access, meeting.second.access)
    if not locks.may_order(*accesses):
        return TRUE
    one, other = map(locks.mutex_of, accesses)
    if one is None or one is not other or one.offset is None or locks.has_waited(accesses[1]):
        return None
    lock = meeting.first.prepared(one.offset)
    if not inquiry.sites.is_exact(lock) or lock.mentions(Kind.OPAQUE, Kind.PARAMETER, Kind.CONSTEXPR):
        return None
    return algebra.negation(algebra.equal(lock, in_second(lock)))


def _store_with_itself(inquiry: Inquiry, meeting: Meeting, apart: Term, solve: Solve) -> Finding | None:
    site = meeting.first
    differing = []
    for inputs in (same_value.by_position(inquiry.sites, site), same_value.by_content(inquiry.sites, site)):
        if inputs is not None:
            differing.append(algebra.negation(agree_on(inputs)))
    witness = meeting.witness(solve, apart, *differing)
    is_same_value = witness is None and meeting.is_ruled_out
    if is_same_value:
        # Tiles that overlap are a slip in the indices, whatever they hold.
        lanes = agree_on_atoms(leaf for leaf in sorted(site.offset.leaves) if leaf.op == Kind.LANE)
        overlap = meeting.witness(solve, apart, algebra.negation(lanes))
        witness = overlap or meeting.witness(solve, apart)
    if witness is None:
        return None
    unequal = [each for each in PROGRAM_SOURCES if witness.value(agree_on_atoms([each])) != TRUE]
    ignored = [f"tl.program_id({each.name})" for each in unequal if each not in site.offset.leaves]
    is_aligned = (
        witness.value(
            agree_on_atoms(
                each for each in site.offset.leaves if each.op != Kind.PROGRAM and each.op in (Kind.LANE, Kind.PASS)
            )
        )
        == TRUE
    )
    is_partial = is_aligned and any(atom.args and of_atom(atom).mentions(Kind.PROGRAM) for atom in site.offset.atoms())
    advice = "make the address differ between them, or combine the values with tl.atomic_add"
    if len(ignored) == len(unequal) and is_aligned:
        cause = f"the address ignores {listed(ignored)}"
    elif is_partial:
        cause = "the address uses only part of the program id"
        advice = "check how the id is split; if they are meant to share the cell, use tl.atomic_add"
    else:
        cause = "their tiles overlap"
        advice = "step by the whole tile from one program to the next, or mask off the lanes that belong to a neighbour"
    is_harmless = is_same_value and cause != "their tiles overlap"
    notes = (Note("they write the same value"),) if is_same_value and not is_harmless else ()
    writers = f"programs {witness.program()} and {witness.program(True)}"
    message = f"{witness.given}{writers} both write {witness.cell(site)}: {cause}"
    return Finding(
        Code.STORE_RACE,
        Severity.HINT if is_harmless else Severity.WARNING,
        site.access.span,
        message,
        help="they write the same value, so one of them is enough" if is_harmless else advice,
        notes=notes,
        calls=site.access.calls,
    )


def other_access(first: Access, second: Access) -> tuple[Note, ...]:
    notes = [Note("the other access is at {place}", second.span)]
    if first.region != second.region:
        notes.append(Note(f"the launch passes the same memory for `{first.region}` and `{second.region}`"))
    return tuple(notes)


def _two_accesses(meeting: Meeting, witness: Witness) -> Finding:
    first, second = meeting.first.access, meeting.second.access
    message = (
        f"{witness.given}program {witness.program()} {VERBS[first.effect]} {witness.cell(meeting.first)} "
        f"while program {witness.program(True)} {VERBS[second.effect]} it"
    )
    effects, notes = {first.effect, second.effect}, other_access(first, second)
    advice = "programs run in no order, and a barrier does not give them one: "
    if effects == {Effect.ATOMIC, Effect.WRITE}:
        advice += "set the cell before the launch, or make both accesses atomic"
    elif Effect.ATOMIC in effects:
        advice += "use the value that the atomic returns, or move the plain access to another launch"
    else:
        advice += "write to another tensor, or in another launch"
    values = {each.value and each.value.term for each in (first, second)}
    if effects == {Effect.WRITE} and len(values) == 1 and (value := values.pop()) and value.value is not None:
        notes += (Note("they write the same value"),)
    code = Code.READ_WRITE_RACE if Effect.READ in effects else Code.STORE_RACE
    return Finding(code, Severity.WARNING, first.span, message, help=advice, notes=notes, calls=first.calls)
