"""`n` into `n: tl.constexpr` for a parameter, and `N = 16` into `N = tl.constexpr(16)` for a global."""

import ast
from collections.abc import Iterator

from tile_analysis.check.kernels import KernelReport
from tile_analysis.ide.actions.action import Action, Purpose, end_of, spelling, wrapped
from tile_analysis.ide.cursor import Cursor
from tile_analysis.model.findings import Code, Cure, Finding
from tile_analysis.text.edits import Edit
from tile_analysis.text.spans import covers


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    constexpr = spelling(cursor, "constexpr") if finding.code is Code.NOT_CONSTEXPR else None
    if constexpr is None or cursor.kernel is None:
        return
    definition, span = cursor.kernel.definition, finding.span.fragment.span
    used = {each.id for each in definition.nodes if isinstance(each, ast.Name) and covers(finding.span, span(each))}
    if finding.subject_of(Cure.ANNOTATE) is not None:
        bare = [each for each in definition.node.args.args if each.arg in used and each.annotation is None]
        annotated = {each.arg for each in definition.node.args.args if each.annotation}
        # Beside any other local name, it is not certain which one is at fault.
        if bare and (used & definition.local_bindings.keys()) - annotated == {bare[0].arg}:
            edit = Edit(end_of(span(bare[0])), f": {constexpr}")
            title = f"Annotate `{bare[0].arg}` as a constexpr"
            yield Action(title, Purpose.FIX, [edit], is_safe=_is_always_compiled(cursor.kernel, finding))
    if name := finding.subject_of(Cure.WRAP_GLOBAL):
        yield from _wrap_global(cursor, name, constexpr)


def _is_always_compiled(kernel: KernelReport, finding: Finding) -> bool:
    """A launch that skips the fault works today, and a constexpr would divide and promote differently in it."""
    general = kernel.symbolic.findings if kernel.symbolic else ()
    has_early_return = any(isinstance(each, ast.Return) for each in kernel.definition.nodes)
    is_unguarded = any(each.span == finding.span and not each.notes for each in general)
    return kernel.is_entry_point and is_unguarded and not has_early_return


def _wrap_global(cursor: Cursor, name: str, constexpr: str) -> Iterator[Action]:
    chunks = [index.chunk for index in cursor.report.module.indexes]
    outside = [
        (chunk, statement, node)
        for chunk in chunks
        for statement in chunk.statements
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and node.id == name
        if not any(each.definition.contains(chunk.span(node)) for each in cursor.report.own_kernels)
    ]
    # Host code that reads the name would get a constexpr in place of its number.
    if len(outside) != 1:
        return
    chunk, statement, node = outside[0]
    is_imported = not any(
        (alias.asname or alias.name.partition(".")[0]) == constexpr.partition(".")[0]
        for later in chunks[chunks.index(chunk) :]
        for each in later.statements
        if isinstance(each, ast.Import | ast.ImportFrom)
        for alias in each.names
    )
    if not is_imported or not isinstance(statement, ast.Assign) or statement.targets != [node]:
        return
    if not isinstance(statement.value, ast.Tuple):
        yield Action(
            f"Make `{name}` a constexpr", Purpose.FIX, wrapped(chunk.span(statement.value), constexpr), is_safe=True
        )
