"""What identifies a diagnostic after its lines have moved, its file has been reformatted, or on another machine.

A *fingerprint* is a hash of: the file's path in its project; the function; the code; the words of the statement; and
how many earlier faults have all those in common. The message and the columns are left out, since a release may
change them, and since the message names lines and sizes. A fault that shows at a launch in another file has the
fingerprint of its own place, so that it does not matter which of the two files is checked.

A fault that only some launches lead to is recorded once for each route (`check/routes.py`). Such a *key* is the
fingerprint, a dash, and a hash of the route's statements, each told apart in the same way.

Users store fingerprints in baselines. Any change here, in `statement_words` or in `entry_paths` needs a new version of
that format, and a migration.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from tile_analysis.check.diagnostics import Diagnostic
from tile_analysis.check.routes import Occurrence
from tile_analysis.db.modules import Module
from tile_analysis.text.spans import Location
from tile_server.cli.entry_paths import EntryPaths
from tile_server.cli.statement_words import statement_at
from tile_server.cli.tasks import Identity, Outcome
from tile_server.workspace.files import WorkspaceFiles
from tile_server.workspace.projects import search_area


class _Traits(NamedTuple):
    """What is hashed, in this order."""

    path: str
    function: str
    code: str
    words: str


class _Fault(NamedTuple):
    """One fault, under however many launches, versions and targets it shows, each with a message of its own."""

    place: Location
    rank: int  # Among the several things that a rule may say at one place.


class Fingerprinter:
    """Gives the diagnostics of one check their identities."""

    def __init__(
        self, paths: EntryPaths, texts: Mapping[str, str] | None = None, renamed: Mapping[str, str] | None = None
    ) -> None:
        """For an earlier revision, `texts` stand in for files, and `renamed` gives each old path its new one."""
        self._paths, self._files = paths, WorkspaceFiles(paths.roots)
        self._texts, self._renamed = dict(texts or {}), renamed or {}
        self._modules: dict[str, Module] = {}

    def identified(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """The outcomes, each with the identities of its occurrences."""
        self._texts |= {outcome.task.path: outcome.text or "" for outcome in outcomes if outcome.diagnostics}
        alike: dict[_Traits, dict[_Fault, list[Occurrence]]] = {}
        for outcome in outcomes:
            for diagnostic in outcome.diagnostics:
                rank = _rank_at_its_place(diagnostic, outcome)
                for occurrence in outcome.occurrences_of(diagnostic):
                    fault = _Fault(self._place_of_fault(occurrence.diagnostic), rank)
                    faults = alike.setdefault(self._traits(fault.place, diagnostic.code), {})
                    faults.setdefault(fault, []).append(occurrence)
        identities = {}
        for traits, faults in alike.items():
            for earlier_faults, fault in enumerate(sorted(faults)):
                fingerprint = _hash([*traits, str(earlier_faults)])
                for occurrence, keys in self._route_keys(fingerprint, fault.place, faults[fault]).items():
                    identities[occurrence] = Identity((fingerprint, *keys), path=traits.path, function=traits.function)
        return [replace(outcome, identities=identities) for outcome in outcomes]

    def _route_keys(
        self, fingerprint: str, fault: Location, occurrences: Sequence[Occurrence]
    ) -> dict[Occurrence, list[str]]:
        """For each occurrence of one fault, the keys of its route as far as each place in the fault's project."""
        routes = {}
        for occurrence in occurrences:
            routes[occurrence] = [
                place for place in occurrence.route if place != fault and self._share_project(place, fault)
            ]
        words_by_place: dict[Location, list[str]] = {}
        seen: Counter[_Traits] = Counter()
        for place in sorted({place for route in routes.values() for place in route}):
            traits = self._traits(place, code="")
            words_by_place[place] = [*traits, str(seen[traits])]
            seen[traits] += 1
        keys = {}
        for occurrence, route in routes.items():
            beginnings = accumulate(words_by_place[place] for place in route)
            keys[occurrence] = [f"{fingerprint}-{_hash(words)}" for words in beginnings]
        return keys

    def _place_of_fault(self, diagnostic: Diagnostic) -> Location:
        """Its other end, unless that lies in another project, such as an installed package."""
        own, other = diagnostic.location, diagnostic.other_end
        return other if other and self._share_project(own, other) else own

    def _share_project(self, one: Location, other: Location) -> bool:
        roots = self._files.roots
        return search_area(one.path, roots).folder == search_area(other.path, roots).folder

    def _traits(self, place: Location, code: str) -> _Traits:
        if place.path not in self._modules:
            text = self._texts[place.path] if place.path in self._texts else self._files.read(place.path)
            self._modules[place.path] = Module("", text or "")
        statement = statement_at(self._modules[place.path], place)
        path = self._paths.of_file(self._renamed.get(place.path, place.path))
        return _Traits(path=path, function=statement.function, code=code, words=statement.words)


def fingerprint_in(key: str) -> str:
    """The fingerprint with which a baseline's key starts."""
    return key.partition("-")[0]


def _hash(words: Sequence[str]) -> str:
    return hashlib.sha256("\0".join(words).encode(errors="replace")).hexdigest()[:20]


def _rank_at_its_place(diagnostic: Diagnostic, outcome: Outcome) -> int:
    """How many messages of its code stand before it at its place, under one version and target."""
    setups = set(outcome.setups.get(diagnostic, ()))
    earlier_headlines = set()
    for other in outcome.diagnostics:
        if other.location != diagnostic.location or other.code != diagnostic.code:
            continue
        holds_together = not setups or not setups.isdisjoint(outcome.setups[other])
        if holds_together and other.headline < diagnostic.headline:
            earlier_headlines.add(other.headline)
    return len(earlier_headlines)
