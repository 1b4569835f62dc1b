"""What `check --fix` and `check --diff` do with the fixed texts."""

import sys
from collections.abc import Iterator, Sequence

from tile_analysis.text.wording import counted
from tile_server.cli.batch import Fixed, Job, Outcome
from tile_server.cli.errors import CannotRun
from tile_server.cli.terminal import printable
from tile_server.workspace.links import identity_of
from tile_server.workspace.rewriting import diff, encoded_like, rewrite_source


def _changes(outcomes: Sequence[Outcome]) -> Iterator[tuple[Job, Fixed]]:
    """Once for each file, however many links lead to it."""
    by_file = {identity_of(each.job.path): (each.job, each.fixed) for each in outcomes if each.fixed}
    return iter(by_file.values())


def tell_withheld(outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        if outcome.has_withheld_fixes:
            message = f"tile-lsp: {outcome.job.shown} is not fixed: {outcome.job.write_obstacle}"
            print(printable(message), file=sys.stderr)


def _tell(verb: str, fixes: Sequence[Fixed]) -> None:
    mended = counted(sum(each.mended for each in fixes), "diagnostic")
    sys.stdout.flush()
    print(f"{verb} {mended} in {counted(len(fixes), 'file')}", file=sys.stderr)


def print_diffs(outcomes: Sequence[Outcome]) -> int:
    changes = list(_changes(outcomes))
    for job, fixed in changes:
        try:
            patch = diff(job.shown, fixed.old, fixed.new, job.data)
        except OSError as failure:
            raise CannotRun(f"{job.shown} has no diff: {failure.strerror or failure}") from None
        sys.stdout.buffer.write(patch)
    _tell("would fix", [fixed for _, fixed in changes])
    return int(bool(changes))


def write(outcomes: Sequence[Outcome]) -> bool:
    """Whether every file could be written. Standard input goes to standard output, fixed or not."""
    for outcome in outcomes:
        if outcome.job.data is not None:
            _pass_on(outcome.job.data, outcome.fixed)
    changes, written = list(_changes(outcomes)), []
    for job, fixed in changes:
        try:
            if job.data is None:
                rewrite_source(job.path, fixed.old, fixed.new)
            written.append(fixed)
        except OSError as failure:
            print(f"tile-lsp: {job.shown} is not fixed: {failure.strerror or failure}", file=sys.stderr)
    if written:
        _tell("fixed", written)
    return len(written) == len(changes)


def _pass_on(data: bytes, fixed: Fixed | None) -> None:
    try:
        data = encoded_like(data, fixed.old, fixed.new) if fixed else data
    except OSError as failure:
        raise CannotRun(f"standard input is not fixed: {failure}") from None
    sys.stdout.buffer.write(data)
    # Past the limit on a file's size, the rest has not been read yet.
    sys.stdout.buffer.writelines(sys.stdin.buffer)
