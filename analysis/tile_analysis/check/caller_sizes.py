"""Holding each caller's own sizes against those that its wrapper's proof needs."""

from tile_analysis.check.judged_scenarios import launched_scenarios
from tile_analysis.check.judgements import judgements_of
from tile_analysis.check.kernels import KernelReport, Scenario
from tile_analysis.launch.records import Role
from tile_analysis.model.findings import Note
from tile_analysis.model.needs import Need, Topic
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.terms import ZERO, Term, of_atom
from tile_analysis.verify.contracts.naming import passed_as, passed_terms


def caller_with_other_sizes(kernel: KernelReport) -> Note | None:
    """A call under which a size that the contract asks for surely falls short, so that the proof says nothing of it."""
    scenarios = launched_scenarios(kernel)
    for example in scenarios:
        if example.role is not Role.EXAMPLE or example.launch is None or not example.launch.callers:
            continue
        for main in scenarios:
            is_general = main.role is Role.MAIN and main.launch and main.launch.site == example.launch.site
            if is_general and _config_of(main) == _config_of(example) and _falls_short(main, example):
                return Note("a call whose sizes do not meet the contract, at {place}", example.launch.callers[-1])
    return None


def _config_of(scenario: Scenario) -> Note | None:
    return scenario.case.config if scenario.case else None


def _falls_short(main: Scenario, example: Scenario) -> bool:
    verdicts = (judgement.verdict for judgement in judgements_of(main.trace).values())
    needs = [need for verdict in verdicts if verdict for need in verdict.needs if need.topic is Topic.SIZE]
    if not needs:
        return False
    theirs = passed_terms(example.trace.specialization)
    values = {leaf: theirs[key] for leaf, key in passed_as(main.trace.specialization).items() if key in theirs}
    facts = Facts.of(example.trace.conditions)
    for need in needs:
        needed = _condition_of(need)
        if all(leaf in values for leaf in needed.leaves):
            condition = algebra.substitute(needed, values)
            sizes = algebra.conjunction(*[algebra.less(ZERO, of_atom(leaf)) for leaf in sorted(condition.leaves)])
            is_made = any(access.span == need.span for access in example.trace.accesses)
            if is_made and facts.assume(sizes).decide(condition) is False:
                return True
    return False


def _condition_of(need: Need) -> Term:
    """A need on sizes is either one condition, or a size and the extent that it must reach."""
    if len(need.terms) == 1:
        return need.terms[0]
    size, extent = need.terms
    return algebra.at_most(extent, size)
