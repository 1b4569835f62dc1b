"""An index tensor whose numbers the code shows, one of which is outside the tensor that it indexes."""

from collections.abc import Iterator

from tile_analysis.check.caller_entries import strays_of_callers
from tile_analysis.check.kernels import KernelReport
from tile_analysis.model.findings import Finding, Severity
from tile_analysis.rules.out_of_bounds import OUT_OF_BOUNDS
from tile_analysis.text.wording import counted


def entries_out_of_range(kernel: KernelReport) -> Iterator[Finding]:
    """A finding for each such access, under the call that passes the numbers."""
    for scenario, stray in strays_of_callers(kernel):
        access, holds = stray.access, "may hold" if stray.is_drawn else "holds"
        message = (
            f"`{stray.table}` {holds} {stray.entry}, and then this {access.effect.verb} "
            f"{access.region}[{stray.offset}], but the tensor spans {counted(stray.length, 'element')}"
        )
        advice = "keep the entries in range, or mask those that are not"
        finding = Finding(
            OUT_OF_BOUNDS, Severity.WARNING, access.span, message, help=advice, calls=access.calls, cause=stray.table
        )
        yield scenario.explained(finding)
