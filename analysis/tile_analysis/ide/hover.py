"""Hover on an op, on a value, and on a kernel's name."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from tile_analysis.check.diagnostics import kernel_findings, note_text
from tile_analysis.check.files import FileReport
from tile_analysis.check.kernels import KernelReport, Run
from tile_analysis.check.memory import SOLVED_CODES, verdicts
from tile_analysis.ide.cursor import Cursor, located, values_of
from tile_analysis.ide.markdown import block, bullets, code, prose
from tile_analysis.ide.navigation import kernel_named_at
from tile_analysis.ide.op_pages import meaning, op_page
from tile_analysis.ide.types import agreed_type
from tile_analysis.interpret.calls import op_called
from tile_analysis.model import dtypes
from tile_analysis.model.findings import Note, Severity
from tile_analysis.model.folding import SIGNS
from tile_analysis.model.marks import Base
from tile_analysis.model.terms import TRUE
from tile_analysis.model.values import UNKNOWN, Const, External, Symbolic, Tensor, TypeValue, Value, Window
from tile_analysis.ops import api
from tile_analysis.ops.meanings import MEANINGS
from tile_analysis.text.spans import Span, covers
from tile_analysis.text.wording import counted, listed, shortened


class Hover(NamedTuple):
    span: Span
    markdown: str


def hover(cursor: Cursor) -> Hover | None:
    chunk = cursor.span.fragment
    if named := kernel_named_at(cursor):
        return _hover(named[1], list(_of_kernel(cursor.report, named[0])))
    node = next((each for each in cursor.nodes if isinstance(each, ast.expr | ast.arg | ast.stmt)), None)
    if cursor.kernel is None or node is None:
        return None
    # The `:` and the `None` of `x[:, None]` belong to the op.
    indexed = next((each for each in cursor.nodes if isinstance(each, ast.Subscript)), None)
    if indexed and covers(chunk.span(indexed.slice), cursor.span) and not isinstance(node, ast.Name):
        node = indexed
    return _hover(chunk.span(node), _of_op(cursor, node) or _of_operator(cursor, node) or _of_value(cursor, node))


def _hover(span: Span, parts: list[str]) -> Hover | None:
    return Hover(span, "\n\n".join(filter(None, parts))) if parts else None


def _type_of(cursor: Cursor, node: ast.AST) -> str:
    values = [value for _, value in values_of(cursor.runs, node)]
    described = {each.describe() for each in values if each is not UNKNOWN and not isinstance(each, Tensor)}
    return agreed_type(values) or (
        described.pop() if len(described) == 1 else "a constexpr" if described else "unknown"
    )


def _this_use(cursor: Cursor, operands: list[tuple[str, ast.expr]], result: ast.AST | None) -> str:
    source = cursor.span.fragment.source
    rows = [f"{code(name or shortened(source(each), 40))}: {code(_type_of(cursor, each))}" for name, each in operands]
    if result is not None and (given := _type_of(cursor, result)) != "unknown":
        rows.append(f"gives {code(given)}")
    return bullets(rows, 12)


def _of_op(cursor: Cursor, node: ast.AST) -> list[str]:
    value = cursor.value_of(node)
    name = op_called(value) if value else None
    if isinstance(value, TypeValue) and isinstance(node, ast.Attribute) and node.attr in MEANINGS:
        owner = cursor.value_of(node.value)
        name = node.attr if isinstance(owner, External) and api.is_namespace(owner.path) else None
    if name is None or not meaning(name):
        return []
    signature, *rest = op_page(name, cursor.dialect)
    call = next((each for each in cursor.nodes if isinstance(each, ast.Call) and each.func is node), None)
    if call is None:
        return [signature, *rest]
    receiver = [node.value] if isinstance(node, ast.Attribute) and not isinstance(value, External) else []
    operands = [
        *(("", each) for each in (*receiver, *call.args)),
        *((each.arg or "", each.value) for each in call.keywords),
    ]
    return [signature, _this_use(cursor, operands, call), *_of_access(cursor, cursor.span.fragment.span(call)), *rest]


def _of_access(cursor: Cursor, span: Span) -> Iterator[str]:
    # The pass with no launch speaks in the kernel's own names.
    made = [each for run in reversed(cursor.runs) for each in run.trace.accesses if each.span == span]
    access = next((each for each in made if each.region and each.offset is not None), None)
    if access is not None:
        rows = [f"**Address:** {code(f'{access.region}[{shortened(str(access.offset), 300)}]')}"]
        rows.append(f"**Mask:** {'none' if access.mask == TRUE else code(shortened(str(access.mask), 300))}")
        yield "  \n".join(rows)
    if made and cursor.kernel:
        report = cursor.report
        found = (each for kernel in report.kernels for each in kernel_findings(report, kernel))
        faults = [each for each in found if each.span == span and each.code in SOLVED_CODES]
        rows = [f"{code(each.code)}: {prose(each.message)}" for each in faults if each.severity is not Severity.HINT]
        yield bullets(list(dict.fromkeys(rows))) or "  \n".join(_verdict_rows(report, cursor.kernel, " in this kernel"))


def _of_operator(cursor: Cursor, node: ast.AST) -> list[str]:
    match node:
        case ast.BinOp():
            sign, operands = SIGNS[type(node.op)], [node.left, node.right]
        case ast.AugAssign():
            sign, operands = SIGNS[type(node.op)], [node.target, node.value]
        case ast.Compare():
            sign, operands = SIGNS[type(node.ops[0])], [node.left, *node.comparators]
        case ast.BoolOp():
            sign, operands = SIGNS[type(node.op)], node.values
        case ast.UnaryOp():
            sign, operands = "neg" if isinstance(node.op, ast.USub) else SIGNS[type(node.op)], [node.operand]
        case ast.Subscript():
            sign, operands = "[]", [node.value]
        case _:
            return []
    if sign not in MEANINGS or not any(isinstance(cursor.value_of(each), Tensor) for each in operands):
        return []
    result = node.target if isinstance(node, ast.AugAssign) else node
    title = {"neg": "-x", "[]": "x[:, None]", "~": "~x", "not": "not x"}.get(sign, f"x {sign} y")
    return [block(title), _this_use(cursor, [("", each) for each in operands], result), MEANINGS[sign]]


def _of_value(cursor: Cursor, node: ast.AST) -> list[str]:
    found = list(values_of(cursor.runs, node)) if isinstance(node, ast.Name | ast.arg) else []
    if not any(isinstance(value, Tensor | Window | Const | Symbolic) for _, value in found):
        return []
    name = node.id if isinstance(node, ast.Name) else getattr(node, "arg", "")
    is_constexpr = all(isinstance(value, Const | Symbolic) for _, value in found)
    parts = [block(f"{name}: {'constexpr' if is_constexpr else _type_of(cursor, node)}")]
    pointers = [each for _, each in found if isinstance(each, Window) or _is_pointer(each)]
    if regions := sorted(
        {each.region for value in pointers for each in getattr(value, "sources", ()) if isinstance(each, Base)}
        & _regions(cursor)
    ):
        parts.append(f"Points into {listed(map(code, regions), 'or')}.")
    origins: dict[str, list[str]] = {}
    for run, value in found:
        if text := _concrete(value):
            origins.setdefault(text, []).extend(_origin(cursor.report, run))
    rows = [code(text) + (f" under {listed(dict.fromkeys(each))}" if each else "") for text, each in origins.items()]
    return [*parts, bullets(rows)]


def _is_pointer(value: Value) -> bool:
    return isinstance(value, Tensor) and not value.dtypes <= dtypes.SCALARS


def _regions(cursor: Cursor) -> set[str]:
    """An argument of unknown type is a pointer only if something is accessed through it."""
    return {each.region for run in cursor.runs for each in run.trace.accesses if each.region}


def _concrete(value: Value) -> str:
    """What a launch makes of it, where that is more than its type says."""
    if isinstance(value, Const):
        return shortened(repr(value.value))
    if isinstance(value, Symbolic):
        return shortened(str(value.term)) if value.term != value.spelling and "?" not in str(value.term) else ""
    shape = value.shape if isinstance(value, Tensor) else value.block if isinstance(value, Window) else None
    if not shape or all(size.term == size.spelling for size in shape) or any("?" in str(size.term) for size in shape):
        return ""
    return f"[{', '.join(shortened(str(size.term), 40) for size in shape)}]"


def _origin(report: FileReport, run: Run) -> list[str]:
    config = run.case and run.case.config and run.case.config.span
    span, what = (config, "config") if config else (run.launch and run.launch.site, "launch")
    return [prose(note_text(report, Note(f"the {what} at {{place}}", span)))] if span else []


def _verdict_rows(report: FileReport, kernel: KernelReport, scope: str = "") -> Iterator[str]:
    for name, verdict in zip(("Races", "Bounds"), verdicts(kernel), strict=True):
        reason = f" ({prose(note_text(report, verdict.reason))})" if verdict.reason else ""
        outcome = {"proved": "none, proved" if name == "Races" else "proved"}.get(verdict.outcome, verdict.outcome)
        yield f"**{name}{scope}:** {outcome}{reason}"


def _of_kernel(report: FileReport, kernel: KernelReport) -> Iterator[str]:
    definition = kernel.definition
    yield block(f"{'kernel' if kernel.is_entry_point else 'helper'} {definition.name}")
    lines = [located(report, each).line for each in kernel.sites]
    yield (
        f"Launched at {'line' if len(lines) == 1 else 'lines'} {listed(lines)}." if lines else "No launch is in sight."
    )
    if kernel.runs:
        trace = kernel.runs[0].trace
        rows = []
        for phase in range(len(trace.barriers) + 1):
            touched = dict.fromkeys(
                f"{each.effect} {code(each.region or '?')}" for each in trace.accesses if each.phase == phase
            )
            rows.append(", ".join(touched) or "nothing")
        yield f"**{counted(len(rows), 'phase')}:**\n{bullets(rows)}"
    yield "  \n".join(_verdict_rows(report, kernel))
    assumptions = list(dict.fromkeys(text for each in verdicts(kernel) for text in each.assumptions))
    if assumptions:
        yield f"**The proofs assume that:**\n{bullets(list(map(prose, assumptions)), 12)}"
