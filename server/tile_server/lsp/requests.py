"""Hover, completion, hints, navigation and code actions on the wire. Each waits for types, never for the solver."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from tile_analysis.check.files import FileReport
from tile_analysis.ide import completion, navigation
from tile_analysis.ide.actions.action import Purpose
from tile_analysis.ide.actions.offered import offered
from tile_analysis.ide.cursor import Cursor, located
from tile_analysis.ide.hover import hover
from tile_analysis.ide.inlays import inlays
from tile_analysis.model.findings import failure_text
from tile_analysis.text.spans import Span
from tile_server.lsp.diagnostics import Publisher
from tile_server.lsp.documents import Document
from tile_server.lsp.lenses import shown_witnesses, witness_command
from tile_server.lsp.scheduler import Result, Scheduler

logger = logging.getLogger(__name__)
_KINDS = {
    completion.Sort.FUNCTION: types.CompletionItemKind.Function,
    completion.Sort.METHOD: types.CompletionItemKind.Method,
    completion.Sort.VALUE: types.CompletionItemKind.Value,
    completion.Sort.KEYWORD: types.CompletionItemKind.Property,
    completion.Sort.STRING: types.CompletionItemKind.EnumMember,
}


@dataclass(frozen=True)
class _Question:
    result: Result
    report: FileReport
    publisher: Publisher
    documents: Mapping[str, Document]
    client: types.ClientCapabilities
    may_run: bool

    def cursor(self, position: types.Position) -> Cursor:
        lines = self.result.document.lines
        line = lines[min(position.line, len(lines) - 1)]
        column = self.publisher.columns.characters(line, position.character)
        # The analysis does not count a byte-order mark.
        return Cursor(self.report, position.line + 1, max(column - line.startswith("\ufeff"), 0) + 1)

    def place(self, span: Span) -> types.Location:
        return self.publisher.place(located(self.report, span), self.result, self.documents)


def _markdown(text: str) -> types.MarkupContent | None:
    return types.MarkupContent(types.MarkupKind.Markdown, text) if text else None


def _hover(question: _Question, params: types.HoverParams) -> types.Hover | None:
    found = hover(question.cursor(params.position))
    return types.Hover(_markdown(found.markdown) or "", question.place(found.span).range) if found else None


def _complete(question: _Question, params: types.CompletionParams) -> list[types.CompletionItem]:
    cursor, end = question.cursor(params.position), params.position
    items = []
    for label, sort, detail, markdown in completion.completions(cursor):
        item = types.CompletionItem(label, kind=_KINDS[sort], detail=detail or None, documentation=_markdown(markdown))
        if sort is completion.Sort.STRING:
            # An editor would not take the dot of ".cg" for a part of the word.
            typed = cursor.before[max(map(cursor.before.rfind, "\"'")) + 1 :]
            start = types.Position(end.line, max(end.character - question.publisher.columns.units(typed), 0))
            item.text_edit = types.TextEdit(types.Range(start, end), label)
        items.append(item)
    return items


def _signature(question: _Question, params: types.SignatureHelpParams) -> types.SignatureHelp | None:
    found = completion.signature_help(question.cursor(params.position))
    if found is None:
        return None
    parameters = [types.ParameterInformation(each) for each in found.parameters]
    label = f"{found.name}({', '.join(found.parameters)})"
    active = len(parameters) if found.active is None else found.active
    return types.SignatureHelp([types.SignatureInformation(label, _markdown(found.markdown), parameters)], 0, active)


def _inlays(question: _Question, params: types.InlayHintParams) -> list[types.InlayHint]:
    hints = []
    for span, label, is_type in inlays(question.report, params.range.start.line + 1, params.range.end.line + 1):
        extent, kind = (
            question.place(span).range,
            types.InlayHintKind.Type if is_type else types.InlayHintKind.Parameter,
        )
        hints.append(types.InlayHint(extent.end if is_type else extent.start, label, kind))
    return hints


def _symbols(question: _Question, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    return [
        types.DocumentSymbol(
            each.definition.name,
            types.SymbolKind.Function,
            question.place(each.definition.chunk.span(each.definition.node)).range,
            question.place(each.definition.span).range,
            "Triton kernel" if each.is_entry_point else "Triton helper",
        )
        for each in question.report.own_kernels
    ]


def _definition(question: _Question, params: types.DefinitionParams) -> types.Location | None:
    span = navigation.definition(question.cursor(params.position))
    return question.place(span) if span else None


def _references(question: _Question, params: types.ReferenceParams) -> list[types.Location]:
    spans = navigation.references(question.cursor(params.position), params.context.include_declaration)
    return [question.place(each) for each in spans]


def _actions(question: _Question, params: types.CodeActionParams) -> list[types.CodeAction]:
    document, lines = question.result.document, (params.range.start.line + 1, params.range.end.line + 1)
    diagnostics = question.result.checked.diagnostics
    shown = [each for each in diagnostics if each.location.line <= lines[1] and lines[0] <= each.location.end_line]
    line_end = document.lines[0][len(document.lines[0].rstrip("\r\n")) :] or "\n"
    actions, purposes = [], _purposes(params.context.only)
    abilities = question.client.text_document and question.client.text_document.code_action
    for action, diagnostic in offered(question.cursor(params.range.start), purposes, shown, diagnostics):
        if action.obstacle:
            if abilities and abilities.disabled_support:
                disabled = types.CodeActionDisabled(action.obstacle)
                actions.append(types.CodeAction(action.title, action.purpose.value, disabled=disabled))
            continue
        edits = [
            types.TextEdit(question.place(span).range, text.replace("\n", line_end)) for span, text in action.edits
        ]
        fixed = [question.publisher.converted(diagnostic, question.result, question.documents)] if diagnostic else None
        edit = types.WorkspaceEdit({document.uri: edits})
        actions.append(types.CodeAction(action.title, action.purpose.value, fixed, action.is_safe or None, edit=edit))
    for found in shown_witnesses(question.result) if Purpose.FIX in purposes and question.may_run else ():
        if lines[0] <= found.line <= lines[1]:
            command = witness_command(document.uri, question.report, found)
            actions.append(types.CodeAction(command.title, Purpose.FIX.value, command=command))
    return actions


def _purposes(only: Sequence[types.CodeActionKind | str] | None) -> set[Purpose]:
    """Fixing the whole file is not for the menu of each line, so it has to be asked for."""
    if not only:
        return set(Purpose) - {Purpose.FIX_ALL}
    kinds = tuple(f"{getattr(each, 'value', each)}." for each in only)
    return {each for each in Purpose if f"{each}.".startswith(kinds)}


_Handler = Callable[[_Question, Any], object]
_REQUESTS: dict[str, tuple[_Handler, object]] = {
    types.TEXT_DOCUMENT_HOVER: (_hover, None),
    types.TEXT_DOCUMENT_COMPLETION: (_complete, types.CompletionOptions([".", '"', "'"])),
    types.TEXT_DOCUMENT_SIGNATURE_HELP: (_signature, types.SignatureHelpOptions(["(", ","])),
    types.TEXT_DOCUMENT_INLAY_HINT: (_inlays, None),
    types.TEXT_DOCUMENT_DOCUMENT_SYMBOL: (_symbols, None),
    types.TEXT_DOCUMENT_DEFINITION: (_definition, None),
    types.TEXT_DOCUMENT_REFERENCES: (_references, None),
    types.TEXT_DOCUMENT_CODE_ACTION: (_actions, types.CodeActionOptions([each.value for each in Purpose])),
}


def register(
    server: LanguageServer, scheduler: Scheduler, publisher: Publisher, is_trusted: Callable[[], bool]
) -> None:
    def add(method: str, handler: _Handler, options: object) -> None:
        @server.feature(method, options)
        async def answer(params: Any) -> object:
            uri = params.text_document.uri
            document, result = scheduler.documents.get(uri), await scheduler.result(uri, solved=False)
            # After an edit, the position belongs to an older text.
            if result is None or result.document is not document or result.checked.report is None:
                return None
            try:
                report, client = result.checked.report, server.client_capabilities
                question = _Question(result, report, publisher, dict(scheduler.documents), client, is_trusted())
                # Some actions take a second to work out.
                is_slow = method == types.TEXT_DOCUMENT_CODE_ACTION
                return await asyncio.to_thread(handler, question, params) if is_slow else handler(question, params)
            except Exception as failure:
                logger.error("%s failed: %s", method, failure_text(failure))
                return None

    for method, (handler, options) in _REQUESTS.items():
        add(method, handler, options)
