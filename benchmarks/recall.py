"""Replay commits that fixed a kernel bug, and count those that `tile-lsp check` reports beforehand.

    python benchmarks/recall.py benchmarks/fixes.jsonl CLONES [--only TEXT...]

Each line of the file has a `repo` on GitHub, a `commit`, the bug's `class`, and its `places` in the parent commit.
Those in fixes.jsonl are model-labelled. CLONES has a git clone of each repository, in a folder named OWNER+NAME.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

_CHECK = ("-P", "-m", "tile_server", "check", "--hints", "--no-cache", "--format", "json", "--triton-version", "any")
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@", re.MULTILINE)
# For each code, the classes of bug that it may be about. One that is not listed is about compiling.
_CLASSES_BY_CODE = {
    "advance-underflow": "bounds layout",
    "autotune-misuse": "autotune compile",
    "deprecated-api": "autotune compile",
    "discarded-result": "",
    "grid-limit": "grid-limit",
    "internal-error": "",
    "launch-mismatch": "autotune compile launch-args",
    "limit-exceeded": "",
    "low-precision": "logic numeric",
    "missing-barrier": "bounds layout race",
    "negative-division": "logic numeric",
    "non-finite": "logic numeric",
    "offset-overflow": "overflow",
    "out-of-bounds": "bounds layout race",
    "outside-subset": "",
    "padding-value": "logic numeric undefined",
    "read-write-race": "bounds layout race",
    "recompiles": "autotune",
    "redundant-barrier": "",
    "region-type": "",
    "resource-limit": "compile resource",
    "shape-mismatch": "compile layout",
    "store-race": "bounds layout race unwritten",
    "stride-mismatch": "bounds layout logic race",
    "suspicious-expression": "logic",
    "swapped-arguments": "launch-args layout logic",
    "unchecked-assumption": "bounds compile launch-args layout",
    "undefined-lanes": "undefined",
    "uninitialized-read": "bounds logic unwritten",
    "unreadable-file": "",
    "unused-suppression": "",
    "unused-value": "logic unwritten",
    "unwritten-output": "bounds logic unwritten",
}


class Place(NamedTuple):
    """Some lines of a file."""

    path: str
    first: int
    last: int

    def is_touched_by(self, finding: dict[str, Any]) -> bool:
        ends = (finding, *finding["related"])
        return any(
            end["path"] == self.path and end["line"] <= self.last and end["end_line"] >= self.first for end in ends
        )


def git(clone: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", clone, *arguments], capture_output=True, check=True).stdout


def after_fix(clone: Path, commit: str, place: Place) -> Place:
    """The same lines once the commit is made, with all that it puts in place of any of them."""
    first, last = place.first, place.last
    diff = git(clone, "diff", "--unified=0", f"{commit}^", commit, "--", place.path).decode(errors="replace")
    for start, removed, added in _HUNK.findall(diff):
        growth = int(added or 1) - int(removed or 1)
        begin = int(start) + (removed == "0")  # An insertion is numbered by the line before it.
        end = begin + int(removed or 1)
        if end <= place.first:
            first += growth
        elif begin < place.first:
            first -= place.first - begin
        if begin <= place.last:
            last += growth + max(end - 1 - place.last, 0)
    return Place(place.path, first, last)


def fitting_findings(clone: Path, revision: str, places: list[Place], bug_class: str) -> list[dict[str, Any]]:
    """What a check of that revision reports at the places, of the codes that suit the bug."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=git(clone, "archive", revision, "--", "*.py"), check=True)
        Path(folder, "pyproject.toml").touch()
        paths = sorted({place.path for place in places if Path(folder, place.path).exists()})
        if not paths:
            return []
        checked = subprocess.run([sys.executable, *_CHECK, *paths], cwd=folder, stdout=subprocess.PIPE, check=False)
    return [
        finding
        for finding in json.loads(checked.stdout)
        if bug_class in _CLASSES_BY_CODE.get(finding["code"], "compile").split()
        and any(place.is_touched_by(finding) for place in places)
    ]


def outcome_of(fix: dict[str, Any], clones: Path) -> str:
    """`warned` if the commit takes away a fitting warning or error, else `hinted` if it takes away any finding."""
    clone, commit = clones / fix["repo"].replace("/", "+"), fix["commit"]
    places = [Place(place["path"], *place["lines"]) for place in fix["places"]]
    before = fitting_findings(clone, f"{commit}^", places, fix["class"])
    if not before:
        return "missed"
    after = fitting_findings(clone, commit, [after_fix(clone, commit, place) for place in places], fix["class"])
    if _codes(before, with_hints=False) - _codes(after, with_hints=False):
        return "warned"
    return "hinted" if _codes(before, with_hints=True) - _codes(after, with_hints=True) else "missed"


def _codes(findings: list[dict[str, Any]], with_hints: bool) -> Counter[str]:
    return Counter(finding["code"] for finding in findings if with_hints or finding["severity"] != "hint")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("fixes", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="the lines that have one of these texts")
    arguments = parser.parse_args()
    counts = Counter[str]()
    for line in arguments.fixes.read_text().splitlines():
        if any(text in line for text in arguments.only):
            fix = json.loads(line)
            outcome = outcome_of(fix, arguments.clones)
            counts[outcome] += 1
            print(outcome, fix["class"], fix["repo"], fix["commit"][:8], flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
