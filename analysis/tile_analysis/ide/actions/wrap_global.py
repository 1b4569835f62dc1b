"""`N = 16` into `N = tl.constexpr(16)`. Host code that reads it gets `N.value`."""

import ast
from collections.abc import Iterator

from tile_analysis.check.files import FileReport
from tile_analysis.ide.actions.action import Action, Purpose, end_of, spelling, start_of, wrapped
from tile_analysis.ide.cursor import Cursor
from tile_analysis.model.findings import Cure, Finding
from tile_analysis.syntax.chunks import Chunk
from tile_analysis.syntax.respelling import Respelling
from tile_analysis.syntax.trees import names_bound_by, parse
from tile_analysis.text.edits import Edit

_MUTABLE = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    name, module = finding.subject_of(Cure.WRAP_GLOBAL), cursor.report.module
    constexpr = name and spelling(cursor, "constexpr")
    if not name or not constexpr or len(bindings := module.bindings.get(name, ())) != 1 or name in module.volatile:
        return
    chunk, statement = bindings[0].owner.chunk, bindings[0].statement
    if not isinstance(statement, ast.Assign | ast.AnnAssign) or names_bound_by(statement) != [name]:
        return
    target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
    if statement.value is None or isinstance(statement.value, _MUTABLE) or not isinstance(target, ast.Name):
        return
    importers = module.bindings.get(constexpr.partition(".")[0], ())
    if not any(module.first_lines[each.owner.chunk] < module.first_lines[chunk] for each in importers):
        return
    mentions = [(where, node) for where, node in _host_mentions(cursor.report, name) if node is not target]
    reads = [where.span(node) for where, node in mentions if isinstance(getattr(node, "ctx", None), ast.Load)]
    is_exported = sum(isinstance(node, ast.Constant) for _, node in mentions)
    # What is left binds the name anew, as a lambda or a comprehension may.
    if len(reads) + is_exported < len(mentions) or any(each.text != name for each in reads):
        return
    edits = [*_wrapping(chunk, statement, statement.value, constexpr), *(Edit(end_of(x), ".value") for x in reads)]
    title = f"Make `{name}` a constexpr" + f", and read `{name}.value` in host code" * bool(reads)
    yield Action(title, Purpose.FIX, edits, is_safe=not mentions)


def _host_mentions(report: FileReport, name: str) -> Iterator[tuple[Chunk, ast.AST]]:
    """Outside the bodies of kernels and of functions that have a local of that name, and in `__all__`."""
    hiding = [each for each in report.module.definitions if name in each.local_bindings]
    inside = {node for each in (*hiding, *(kernel.definition for kernel in report.own_kernels)) for node in each.nodes}
    inside.update(node for each in hiding for node in ast.walk(each.node.args) if isinstance(node, ast.arg))
    for chunk in (index.chunk for index in report.module.indexes if name in index.chunk.text):
        for statement in chunk.statements:
            field = "value" if "__all__" in names_bound_by(statement) else "id"
            for node in ast.walk(statement):
                is_named = getattr(node, field, None) == name or (isinstance(node, ast.arg) and node.arg == name)
                if is_named and node not in inside:
                    yield chunk, node


def _wrapping(chunk: Chunk, statement: ast.stmt, value: ast.expr, constexpr: str) -> list[Edit]:
    span = chunk.span(value)
    edits = wrapped(span, constexpr)
    match parse(Respelling(f"[{span.text}]").text).body[0]:
        case ast.Expr(value=ast.List(elts=[ast.Tuple()])):
            pass
        case _ if isinstance(value, ast.Tuple):  # It has no brackets of its own.
            edits = [Edit(start_of(span), f"{constexpr}(("), Edit(end_of(span), "))")]
    if isinstance(statement, ast.AnnAssign):
        target = chunk.span(statement.target)
        annotation = chunk.span(statement.annotation)._replace(line=target.end_line, column=target.end_column)
        edits += [Edit(annotation, "")] * (annotation.text.count("(") == annotation.text.count(")"))
    return edits
