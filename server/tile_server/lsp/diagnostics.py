"""Diagnostics on the wire, pushed or pulled."""

import asyncio
import contextlib
from collections.abc import Mapping

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path

from tile_analysis.check.diagnostics import Diagnostic
from tile_analysis.model.findings import Code, Severity
from tile_analysis.text.spans import Location
from tile_server.lsp.documents import Document
from tile_server.lsp.positions import Columns, split_lines
from tile_server.lsp.scheduler import Result, Scheduler

_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}
# A document's first pull waits this long for the solver, which saves the client a second one.
_FIRST_PULL_SECONDS = 1.0


class Publisher:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self.columns = Columns("utf-16")
        self.client_pulls = False
        self.client_refreshes = False
        self._shown: dict[str, tuple[Document, list[types.Diagnostic]]] = {}

    def on_result(self, result: Result, open_documents: Mapping[str, Document]) -> None:
        document, items = result.document, self._converted(result, open_documents)
        shown_document, shown_items = self._shown.get(document.uri, (None, None))
        if not self.client_pulls:
            if shown_document is not document or shown_items != items:
                self._shown[document.uri] = document, items
                self._server.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(document.uri, items, document.version)
                )
        # After an edit of its own a client pulls by itself. It cannot know of the solver, or of other files.
        elif self.client_refreshes and shown_document is document and shown_items != items:
            self._shown[document.uri] = document, items
            self._server.workspace_diagnostic_refresh(None)

    def on_close(self, uri: str) -> None:
        self._shown.pop(uri, None)
        if not self.client_pulls:
            self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    async def pull(self, scheduler: Scheduler, uri: str) -> types.RelatedFullDocumentDiagnosticReport:
        can_follow_up = self.client_pulls and self.client_refreshes
        if can_follow_up and uri not in self._shown:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(scheduler.result(uri, solved=True), _FIRST_PULL_SECONDS)
        result = await scheduler.result(uri, solved=not can_follow_up)
        items = self._converted(result, scheduler.documents) if result else []
        if result and self.client_pulls:
            self._shown[uri] = result.document, items
        return types.RelatedFullDocumentDiagnosticReport(items)

    def _converted(self, result: Result, open_documents: Mapping[str, Document]) -> list[types.Diagnostic]:
        return [self.converted(each, result, open_documents) for each in result.checked.diagnostics]

    def place(self, location: Location, result: Result, open_documents: Mapping[str, Document]) -> types.Location:
        document = result.document
        if location.path == document.path:
            return types.Location(document.uri, self.columns.range_of(location, document.lines))
        known = (each.uri for each in open_documents.values() if each.path == location.path)
        lines = split_lines(result.checked.texts.get(location.path, ""))
        uri = next(known, None) or from_fs_path(location.path) or location.path
        return types.Location(uri, self.columns.range_of(location, lines))

    def converted(
        self, diagnostic: Diagnostic, result: Result, open_documents: Mapping[str, Document]
    ) -> types.Diagnostic:
        related = [
            types.DiagnosticRelatedInformation(self.place(at, result, open_documents), text)
            for at, text in diagnostic.related
        ]
        return types.Diagnostic(
            range=self.place(diagnostic.location, result, open_documents).range,
            message=diagnostic.message,
            severity=_SEVERITIES[diagnostic.severity],
            code=str(diagnostic.code),
            source="tile-lsp",
            tags=[types.DiagnosticTag.Deprecated] if diagnostic.code is Code.DEPRECATED_API else None,
            related_information=related or None,
        )
