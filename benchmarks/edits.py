"""Time a first check of a long file, and a check after an edit in one of its kernels. Prints milliseconds."""

import statistics
import time
from pathlib import Path

from tile_analysis.check.diagnostics import diagnostics
from tile_analysis.check.files import check_file
from tile_analysis.check.options import Options
from tile_analysis.index.project import Project
from tile_server.workspace.files import WorkspaceFiles

PATH = "/benchmark/kernels.py"
LINES, EDITS = 2000, 100


def long_file() -> str:
    """Copies of the matmul example's kernel and wrapper, each under its own name."""
    example = (Path(__file__).parent.parent / "examples" / "matmul.py").read_text()
    start = example.index("@triton.autotune")
    unit = example[start : example.index("if __name__")]
    return example[:start] + "".join(
        unit.replace("matmul", f"matmul{each}") for each in range(LINES // unit.count("\n") + 1)
    )


def main() -> None:
    files, text = WorkspaceFiles(), long_file()
    project = Project(files)

    def check(source: str) -> float:
        files.buffers, started = {PATH: source}, time.perf_counter()
        project.refresh()
        report = check_file(project, PATH, Options(9))
        assert report is not None
        diagnostics(report)
        return (time.perf_counter() - started) * 1000

    first = check(text)
    edits = sorted(check(text.replace("other=0.0", f"other={each}.5", 1)) for each in range(EDITS))
    print(f"{text.count(chr(10))} lines: first check {first:.0f}")
    print(f"after an edit: median {statistics.median(edits):.0f}, p95 {edits[EDITS * 95 // 100]:.0f}")


if __name__ == "__main__":
    main()
