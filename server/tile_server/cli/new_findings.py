"""`--baseline`, `--write-baseline` and `--since`: keeping only the findings that are new."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace

from tile_analysis.check.diagnostics import Diagnostic
from tile_analysis.check.routes import Occurrence
from tile_analysis.text.wording import counted
from tile_server.cli.baseline_file import read_baseline, read_to_replace, write_baseline
from tile_server.cli.baselines import Entries, blamed_on_callers, entries_of, outdated, without_known
from tile_server.cli.batch import roots_of
from tile_server.cli.entry_paths import EntryPaths
from tile_server.cli.fingerprints import Fingerprinter, fingerprint_in
from tile_server.cli.scope import Scope
from tile_server.cli.tasks import Outcome
from tile_server.cli.terminal import printable

_MOST_LISTED_ENTRIES = 20


class NewFindings:
    """Reads the baseline at once, so that a bad one ends the command before a long check."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._recorded: Entries = {}
        if arguments.write_baseline is not None:
            self._recorded = read_to_replace(arguments.write_baseline)
        elif arguments.baseline is not None:
            self._recorded = read_baseline(arguments.baseline)
        recorded_paths = [entry.path for entry in self._recorded.values()]
        baseline = arguments.write_baseline or arguments.baseline
        self._paths = EntryPaths(roots_of(arguments.paths), baseline, recorded_paths)

    def among(self, outcomes: Sequence[Outcome], scope: Scope) -> list[Outcome]:
        """The outcomes with their fingerprints, and without what is known."""
        arguments, identified = self._arguments, Fingerprinter(self._paths).identified(outcomes)
        gone = outdated(self._recorded, identified, arguments.paths, self._paths, arguments.hints)
        if arguments.write_baseline is not None:
            self._record(self._with_every_caller(identified, scope), gone)
        elif gone:
            self._tell_outdated(gone)
        new = without_known(identified, self._recorded)
        if scope.changes is None:
            return new
        # Hints that are not shown would only be counted, which is not worth a second check of their file.
        due = [outcome for outcome in new if arguments.hints or outcome.fault_count]
        earlier = Fingerprinter(self._paths, scope.changes.earlier_texts, scope.changes.renamed)
        return without_known(new, entries_of(earlier.identified(scope.earlier_outcomes(due)), with_hints=True))

    def _with_every_caller(self, outcomes: Sequence[Outcome], scope: Scope) -> list[Outcome]:
        """Add the routes from the callers that a kernel's file leaves untraced, and a check of theirs would find."""
        extended, fingerprints = list(outcomes), blamed_on_callers(outcomes)
        if fingerprints:
            for outcome in Fingerprinter(self._paths).identified(scope.outcomes_under_every_caller()):
                wanted = [own for own in outcome.all_occurrences if outcome.identities[own].fingerprint in fingerprints]
                occurrences: dict[Diagnostic, list[Occurrence]] = {}
                for occurrence in wanted:
                    occurrences.setdefault(occurrence.diagnostic, []).append(occurrence)
                extended.append(replace(outcome, diagnostics=list(occurrences), occurrences=occurrences))
        return extended

    def _record(self, outcomes: Sequence[Outcome], gone: Entries) -> None:
        """The entries that this check has not looked for stay. One for any launch gives way to those of the routes."""
        path, found = self._arguments.write_baseline, entries_of(outcomes, self._arguments.hints)
        old, still_found = self._recorded, entries_of(outcomes, with_hints=True)
        checked = {self._paths.of_file(outcome.task.path) for outcome in outcomes}
        replaced = {fingerprint_in(key) for key, entry in found.items() if entry.path in checked} - still_found.keys()
        dropped = replaced | gone.keys()
        kept = {key: still_found.get(key, entry) for key, entry in old.items() if key not in dropped}
        self._recorded = kept | found
        write_baseline(path, self._recorded)
        changes = (
            f" ({len(found.keys() - old.keys())} added, {len(old.keys() - self._recorded.keys())} removed)"
            if old
            else ""
        )
        print(printable(f"{path} records {counted(len(self._recorded), 'finding')}{changes}"), file=sys.stderr)

    def _tell_outdated(self, gone: Entries) -> None:
        verb = "applies" if len(gone) == 1 else "apply"
        heading = f"{counted(len(gone), 'entry', 'entries')} of {self._arguments.baseline} no longer {verb}"
        lines = [f"note: {heading}; --write-baseline removes such entries"]
        for entry in sorted(gone.values())[:_MOST_LISTED_ENTRIES]:
            lines.append(f"  {entry.path}: {entry.code}" + (f" in {entry.function}" if entry.function else ""))
        if len(gone) > _MOST_LISTED_ENTRIES:
            lines.append(f"  and {len(gone) - _MOST_LISTED_ENTRIES} more")
        print(*map(printable, lines), sep="\n", file=sys.stderr)
