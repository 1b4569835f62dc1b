"""One check under several Triton versions or targets: their diagnostics merged, each saying where it holds."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tile_analysis.check.diagnostics import Diagnostic
from tile_analysis.check.routes import Occurrence
from tile_analysis.text.wording import listed
from tile_server.cli.tasks import Outcome, Setup, TaskMaker


class _Holding(NamedTuple):
    """A diagnostic and its occurrences, each with the setups under which it holds."""

    diagnostic: Diagnostic
    setups: list[Setup]
    occurrences: dict[Occurrence, list[Setup]]


def makers_for(arguments: argparse.Namespace) -> list[TaskMaker]:
    """One for each version with each target."""
    versions, targets = _each_of(arguments.triton_version), _each_of(arguments.target)
    return [TaskMaker(arguments, triton_version=version, target=target) for version in versions for target in targets]


def _each_of(flags: list[str] | None) -> list[str | None]:
    """The values of a flag that may be repeated, or list several with commas. None leaves it to the settings."""
    values = [value.strip() for flag in flags or () for value in flag.split(",")]
    return [*dict.fromkeys(filter(None, values))] or [None]


def merged(runs: Sequence[Sequence[Outcome]]) -> list[Outcome]:
    """One outcome for each file, from the outcomes of the same files under each setup."""
    return list(runs[0]) if len(runs) == 1 else [_merged_file(outcomes) for outcomes in zip(*runs, strict=True)]


def _merged_file(outcomes: Sequence[Outcome]) -> Outcome:
    everywhere = list(dict.fromkeys(map(_setup_of, outcomes)))
    found: dict[object, _Holding] = {}
    for outcome in outcomes:
        for diagnostic in outcome.diagnostics:
            key = diagnostic.location, diagnostic.code, diagnostic.severity, diagnostic.headline
            holding = found.setdefault(key, _Holding(diagnostic, setups=[], occurrences={}))
            if _setup_of(outcome) not in holding.setups:
                holding.setups.append(_setup_of(outcome))
            for occurrence in outcome.occurrences_of(diagnostic):
                holding.occurrences.setdefault(occurrence, []).append(_setup_of(outcome))
    setups, occurrences = {}, {}
    for holding in sorted(found.values(), key=lambda holding: (holding.diagnostic.location, holding.diagnostic.code)):
        diagnostic = _with_setups(holding.diagnostic, holding.setups, everywhere)
        setups[diagnostic] = holding.setups
        occurrences[diagnostic] = [
            replace(occurrence, diagnostic=_with_setups(occurrence.diagnostic, own_setups, everywhere))
            for occurrence, own_setups in holding.occurrences.items()
        ]
    return replace(
        next((outcome for outcome in outcomes if outcome.diagnostics), outcomes[0]),
        diagnostics=list(setups),
        lines={number: line for outcome in outcomes for number, line in outcome.lines.items()},
        setups=setups,
        occurrences=occurrences,
    )


def _with_setups(diagnostic: Diagnostic, holding: list[Setup], everywhere: list[Setup]) -> Diagnostic:
    return replace(diagnostic, notes=(*diagnostic.notes, _where_it_holds(holding, everywhere)))


def _setup_of(outcome: Outcome) -> Setup:
    options = outcome.task.settings.options
    return Setup("any" if options.minor is None else f"3.{options.minor}", options.target)


def _where_it_holds(holding: list[Setup], everywhere: list[Setup]) -> str:
    """Such as "only with Triton 3.9". What is the same in all setups is not named."""
    has_versions = len({setup.triton_version for setup in everywhere}) > 1
    has_targets = len({setup.target for setup in everywhere}) > 1
    versions_by_targets: dict[str, list[str]] = {}
    for version in dict.fromkeys(setup.triton_version for setup in holding):
        targets = listed(setup.target for setup in holding if setup.triton_version == version)
        versions_by_targets.setdefault(targets, []).append(version)
    parts = []
    for targets, versions in versions_by_targets.items():
        words = [f"with Triton {listed(versions)}"] if has_versions or not has_targets else []
        parts.append(" ".join([*words, f"on {targets}"] if has_targets else words))
    return ("only " if len(holding) < len(everywhere) else "") + "; ".join(parts)
