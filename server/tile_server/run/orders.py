"""What the user asks for, into a request that holds all that the job needs."""

import ast
import os
from collections.abc import Iterator
from dataclasses import dataclass

from tile_analysis.check.files import FileReport
from tile_analysis.check.kernels import KernelReport
from tile_analysis.model.findings import Finding, failure_text
from tile_analysis.plan.planner import plans_for
from tile_analysis.plan.wishes import CannotPlan
from tile_analysis.plan.witnesses import witnessed
from tile_analysis.syntax.trees import first_line, inner_statements, parse
from tile_analysis.text.normalize import normalize
from tile_analysis.text.wording import did_you_mean, listed
from tile_server.run.job.messages import Refusal, Request
from tile_server.workspace.files import WorkspaceFiles, ancestors
from tile_server.workspace.settings import Settings

DEVICES = ("auto", "gpu", "cpu")
_MOST_SOURCES, _MOST_SOURCE_BYTES = 100, 2_000_000


@dataclass(frozen=True)
class Order:
    kind: str  # "run" or "compile"
    kernel: str | None = None
    line: int | None = None
    witness: int | None = None  # The line of the warning.
    device: str = "auto"


def line_of(report: FileReport, kernel: KernelReport) -> int:
    return report.first_lines[kernel.definition.chunk] + kernel.definition.node.lineno - 1


def _distance(report: FileReport, kernel: KernelReport, line: int) -> int:
    node, offset = kernel.definition.node, report.first_lines[kernel.definition.chunk] - 1
    return max(offset + first_line(node) - line, line - offset - (node.end_lineno or node.lineno), 0)


def chosen_kernel(report: FileReport, order: Order) -> tuple[KernelReport, Finding | None]:
    if order.witness is not None:
        for each in witnessed(report):
            if each.line == order.witness:
                return each.kernel, each.finding
        raise Refusal(f"There is no warning of a race or a stray access with a witness at line {order.witness}.")
    kernels = [each for each in report.own_kernels if each.is_entry_point]
    names = list(dict.fromkeys(each.definition.name for each in kernels))
    if order.kernel is not None:
        kernels = [each for each in report.own_kernels if each.definition.name == order.kernel]
        if not kernels:
            advice = did_you_mean(order.kernel, names) or f"it has {listed(f'`{each}`' for each in names) or 'none'}."
            raise Refusal(f"The file defines no kernel `{order.kernel}`; {advice}")
    elif not kernels:
        raise Refusal("The file defines no kernel.")
    elif order.line is None and len(names) > 1:
        raise Refusal(f"The file has several kernels, so name one: {listed(names, 'or')}.")
    # Of two with one name, the later replaces the earlier.
    return min(reversed(kernels), key=lambda each: _distance(report, each, order.line) if order.line else 0), None


def _imports(text: str) -> Iterator[tuple[str, int]]:
    """Each module that may be imported, with the packages above it."""
    try:
        nodes = parse(text).body
    except (SyntaxError, ValueError, RecursionError):
        return
    for statement in nodes:
        nodes += inner_statements(statement)
    for node in (each for each in nodes if isinstance(each, ast.Import | ast.ImportFrom)):
        above = (node.module or "").split(".") if isinstance(node, ast.ImportFrom) and node.module else []
        for alias in node.names:
            parts, level = [*above, *alias.name.split(".")], getattr(node, "level", 0)
            yield from ((".".join(parts[:end]), level) for end in range(0 if level else 1, len(parts) + 1))


def _sources(files: WorkspaceFiles, path: str, text: str, packages: list[str]) -> tuple[dict[str, list[str]], set[str]]:
    """Each file's lines, and the folders in which absolute imports find them.

    The nearest imports come first. Beyond the limits, a file has to be on the disk of the machine that runs the job.
    """
    texts, waiting, folders = {path: normalize(text)}, [path], set[str]()
    found = [os.path.join(each, "__init__.py") for each in packages]
    while waiting and len(texts) < _MOST_SOURCES:
        importer = waiting.pop(0)
        for module, level in dict.fromkeys(_imports(texts[importer])):
            if imported := files.resolve(importer, module, level):
                found.append(imported)
                if not level:
                    folders.add(list(ancestors(imported))[module.count(".") + imported.endswith("__init__.py")])
        while found and len(texts) < _MOST_SOURCES and sum(map(len, texts.values())) < _MOST_SOURCE_BYTES:
            if (each := found.pop(0)) not in texts and (read := files.read(each)) is not None:
                texts[each] = normalize(read)
                waiting.append(each)
    lines = {name: [f"{line}\n" for line in each.removesuffix("\n").split("\n")] for name, each in texts.items()}
    return lines, folders


def request_for(report: FileReport, files: WorkspaceFiles, order: Order, settings: Settings) -> Request:
    """Reads files and runs nothing."""
    kernel, finding = chosen_kernel(report, order)
    try:
        plans = plans_for(report, kernel.definition, finding)
    except CannotPlan as reason:
        raise Refusal(str(reason)) from None
    except Exception as failure:
        raise Refusal(f"tile-lsp failed to derive the inputs ({failure_text(failure)}). Please report it.") from None
    path, packages = report.module.path, list[str]()
    for folder in ancestors(path) if os.path.isabs(path) and path.endswith(".py") else ():
        if not os.path.isfile(os.path.join(folder, "__init__.py")):
            break
        packages.append(folder)
    sources, folders = _sources(files, path, report.module.text, packages)
    searched = list(dict.fromkeys(files.search_path(path, 0)))
    dotted = os.path.relpath(path, os.path.dirname(packages[-1]))[:-3].replace(os.sep, ".") if packages else None
    return Request(
        kind=order.kind,
        kernel=kernel.definition.name,
        line=line_of(report, kernel),
        path=path,
        module=dotted and dotted.removesuffix(".__init__"),
        search_path=[each for each in searched if each == searched[0] or each in folders or each in files.roots],
        device=order.device,
        target=settings.options.target,
        timeout=settings.runner.timeout,
        plan=plans.anywhere if order.kind == "run" else plans.on_gpu or plans.anywhere,
        gpu_plan=plans.on_gpu if order.kind == "run" else None,
        sources=sources,
    )
