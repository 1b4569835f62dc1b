"""An index tensor that one kernel of a file tests for a negative entry, and that another uses as it is."""

from collections.abc import Iterator

from tile_analysis.check.files import FileReport
from tile_analysis.check.kernels import KernelReport
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.rules.out_of_bounds.untested_entries import tested_tables, uses_without_test
from tile_analysis.rules.unchecked_assumption import UNCHECKED_ASSUMPTION
from tile_analysis.text.memos import once_per_object
from tile_analysis.text.spans import Span


def untested_beside_tested(report: FileReport, found: list[Finding]) -> Iterator[Finding]:
    """A hint for each such kernel and table. Parameters of one name are taken to be one table."""
    kernels = [kernel for kernel in report.own_kernels if kernel.is_entry_point and kernel.scenarios]
    tests = {table: span for kernel in reversed(kernels) for table, span in _tests_of(kernel).items()}
    for kernel in kernels if tests else ():
        untested = tests.keys() - _tests_of(kernel).keys()
        for access, table in uses_without_test(kernel.scenarios[0].trace):
            if table in untested and access.span.fragment.path == report.module.path:
                untested.remove(table)
                yield Finding(
                    UNCHECKED_ASSUMPTION,
                    Severity.HINT,
                    access.span,
                    f"this needs `{table}` to have no negative entry, but another kernel expects one there",
                    label=f"otherwise it {access.effect.verb} before the start of {access.region}",
                    help="skip a negative entry here too",
                    notes=(Note("the other kernel looks out for one at {place}", tests[table]),),
                    calls=access.calls,
                )


@once_per_object
def _tests_of(kernel: KernelReport) -> dict[str, Span]:
    return {table: span for scenario in kernel.scenarios for table, span in tested_tables(scenario.trace).items()}
