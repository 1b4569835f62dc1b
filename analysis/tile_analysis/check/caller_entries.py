"""The launches at which a caller's index tensor breaks the contract."""

from tile_analysis.check.judged_scenarios import first_configs
from tile_analysis.check.kernels import KernelReport, Scenario
from tile_analysis.verify.contracts.given_entries import StrayEntry, stray_entries


def strays_of_callers(kernel: KernelReport) -> list[tuple[Scenario, StrayEntry]]:
    """Each entry that a launch is known to pass, and that takes an access out of its tensor."""
    return [(scenario, stray) for scenario in first_configs(kernel) for stray in _strays_under(scenario)]


def _strays_under(scenario: Scenario) -> list[StrayEntry]:
    launch = scenario.launch
    if launch is None or scenario.may_be_pruned or not any(history.contents for history in launch.histories):
        return []
    return list(stray_entries(scenario.trace, lambda storage: launch.history_of(storage).contents))
