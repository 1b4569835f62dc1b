"""Known findings, from a baseline or an earlier revision: leaving them out, and telling which no longer apply."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tile_analysis.check.routes import Occurrence
from tile_analysis.model.findings import Code, Severity
from tile_server.cli.baseline_file import Entry
from tile_server.cli.entry_paths import EntryPaths
from tile_server.cli.fingerprints import fingerprint_in
from tile_server.cli.tasks import FileTask, Identity, Outcome

Entries = Mapping[str, Entry]  # By key.
_LEAVE_A_FILE_UNCHECKED = (Code.UNREADABLE_FILE, Code.SYNTAX_ERROR, Code.LIMIT_EXCEEDED, Code.INTERNAL_ERROR)


def entries_of(outcomes: Sequence[Outcome], with_hints: bool) -> dict[str, Entry]:
    """The entries that would record these diagnostics, which have their identities. None makes another needless."""
    found = [
        (occurrence, outcome.identities[occurrence]) for outcome in outcomes for occurrence in outcome.all_occurrences
    ]
    entries: dict[str, Entry] = {}
    for occurrence, identity in sorted(found, key=lambda pair: len(pair[1].keys)):
        code, severity = str(occurrence.diagnostic.code), occurrence.diagnostic.severity
        if not _is_known(occurrence, identity, entries) and (with_hints or severity is not Severity.HINT):
            entries[identity.keys[-1]] = Entry(identity.path, identity.function, code, severity)
    return entries


def _is_known(occurrence: Occurrence, identity: Identity, known: Entries) -> bool:
    """Whether its route, or a beginning of it, is recorded. A finding that has become graver is new."""
    rank = occurrence.diagnostic.severity.rank
    return any(key in known and known[key].severity.rank <= rank for key in identity.keys)


def without_known(outcomes: Sequence[Outcome], known: Entries) -> list[Outcome]:
    """Leave out what is known. A fault with a new route beside known ones gets the message of the new one."""
    return [_new_part(outcome, known) for outcome in outcomes]


def _new_part(outcome: Outcome, known: Entries) -> Outcome:
    occurrences, setups = {}, {}
    for diagnostic in outcome.diagnostics:
        own = outcome.occurrences_of(diagnostic)
        new = [occurrence for occurrence in own if not _is_known(occurrence, outcome.identities[occurrence], known)]
        if not new:
            continue
        gravest = min((occurrence.diagnostic for occurrence in new), key=lambda found: found.severity.rank)
        shown = diagnostic if new == own else gravest
        occurrences[shown] = new
        if diagnostic in outcome.setups:
            setups[shown] = outcome.setups[diagnostic]
    return replace(outcome, diagnostics=list(occurrences), occurrences=occurrences, setups=setups)


def blamed_on_callers(outcomes: Sequence[Outcome]) -> set[str]:
    """The fingerprints of the faults that a wrapper's caller leads to. They may have more routes than were traced."""
    return {
        outcome.identities[occurrence].fingerprint
        for outcome in outcomes
        for occurrence in outcome.all_occurrences
        if occurrence.is_by_caller
    }


def outdated(
    known: Entries, outcomes: Sequence[Outcome], named: Sequence[str], paths: EntryPaths, with_hints: bool
) -> dict[str, Entry]:
    """The entries that this check would have found again if they still applied, and those of deleted files."""
    found = {key for outcome in outcomes for own in outcome.all_occurrences for key in outcome.identities[own].keys}
    partly_traced = blamed_on_callers(outcomes)
    checked: dict[str, FileTask] = {}
    for outcome in outcomes:
        causes = [own for own in outcome.all_occurrences if own.diagnostic.code in _LEAVE_A_FILE_UNCHECKED]
        if all(outcome.identities[cause].fingerprint in known for cause in causes):
            checked[paths.of_file(outcome.task.path)] = outcome.task
    folders = [os.path.join(os.path.abspath(path), "") for path in named if os.path.isdir(path)]
    gone = {}
    for key, entry in known.items():
        if key in found or fingerprint_in(key) in partly_traced:
            continue
        if task := checked.get(entry.path):
            is_looked_for = entry.code in task.settings.enabled and (with_hints or entry.severity is not Severity.HINT)
        else:
            is_looked_for = any(paths.is_deleted_from(folder, entry.path) for folder in folders)
        if is_looked_for:
            gone[key] = entry
    return gone
