"""The manual's links lead somewhere, it names every flag and setting, and its first page does as it says."""

import json
import re

import pytest

from tests.support.helpers import ROOT, run
from tests.support.jobs import report_of
from tile_server.workspace.setting_values import PARSERS

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```|`[^`\n]*`(?!\])", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\(((?:[\w./-]+\.(?:md|png))?)(?:#([\w-]+))?\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken


def test_each_flag_and_setting_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES[2:])
    helps = "".join(run(command, "--help").stdout for command in ("check", "inspect", "run", "compile", "migrate"))
    flags = set(re.findall(r"^  (--[a-z-]+)", helps, re.MULTILINE))
    assert len(flags) > 30 and not [flag for flag in flags if flag not in manual]
    settings = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert not [name for name in PARSERS if f"`{name}`" not in settings]


def first_kernel():
    """The first page's file as it starts, and with its mask."""
    page = (ROOT / "docs/first-kernel.md").read_text(encoding="utf-8")
    faulty, mended_store = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    return faulty, re.sub(r"tl\.store.*\n", mended_store, faulty)


def test_the_first_kernel_has_its_warnings_and_its_contract(tmp_path):
    faulty, masked = first_kernel()
    path = tmp_path / "softmax.py"
    path.write_text(faulty)
    rows = json.loads(run("check", "--format", "json", path).stdout)
    assert {(row["line"], row["code"]) for row in rows} == {(12, "store-race"), (12, "out-of-bounds")}
    path.write_text(masked)
    (kernel,) = json.loads(run("inspect", "--format", "json", path).stdout)
    assert (kernel["races"], kernel["bounds"]) == ("proved", "proved")
    assert kernel["requires"] == [{"condition": "x.is_contiguous()", "status": "unchecked"}]


def test_the_first_kernel_s_sweep_fails_on_a_strided_input_until_that_is_made_contiguous():
    masked = first_kernel()[1].replace("8, 1024", "2, 8")  # The same cases, with fewer programs.
    strided = report_of(masked, sweeps=True)
    assert [fault["kind"] for fault in strided["faults"]] == ["difference"] and ".strides(" in strided["comment"]
    dense = report_of(masked.replace("    rows, n =", "    x = x.contiguous()\n    rows, n ="), sweeps=True)
    assert dense["ok"] and dense["sweep"]["tried"] > 1, dense["text"]


@pytest.mark.parametrize(("size", "width", "hints"), [("1024", 16, []), ("1001", 4, ["slow-access"] * 2)])
def test_the_first_kernel_s_accesses_narrow_at_a_ragged_size(size, width, hints):
    report = report_of(first_kernel()[1].replace("1024", size), kind="compile")
    facts = report["configs"][0]["facts"]
    assert [(fact["op"], fact["vector_bytes"]) for fact in facts] == [("load", width), ("store", width)]
    assert [hint["code"] for hint in report["hints"]] == hints
