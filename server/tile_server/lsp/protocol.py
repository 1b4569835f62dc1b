"""pygls's protocol, with an answer for every request, and with notebooks but without its document store."""

import json
import logging
from collections.abc import Generator
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import LanguageServerProtocol, lsp_method

from tile_analysis.model.findings import failure_text
from tile_server.lsp.leniency import tolerated
from tile_server.lsp.notebooks.bridge import SYNC, Bridge
from tile_server.lsp.positions import Columns

logger = logging.getLogger(__name__)
_NOTIFICATIONS = {method for method, (_, answer, *_) in types.METHOD_TO_TYPES.items() if answer is None} - {types.EXIT}


class Protocol(LanguageServerProtocol):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._is_initialized = False
        self._notebooks = Bridge(Columns("utf-16"))
        # Its store takes form feed and U+2028 for line ends, so later edits would land on the wrong line.
        for method in (types.TEXT_DOCUMENT_DID_OPEN, types.TEXT_DOCUMENT_DID_CHANGE, types.TEXT_DOCUMENT_DID_CLOSE):
            del self.fm.builtin_features[method]

    @property
    def was_shut_down(self) -> bool:
        return self._shutdown

    @lsp_method(types.INITIALIZE)
    def lsp_initialize(self, params: types.InitializeParams) -> Generator[Any, Any, types.InitializeResult]:
        result: types.InitializeResult = yield from super().lsp_initialize(params)
        # A client that is offered both shows every diagnostic twice.
        if not pulls_diagnostics(params.capabilities):
            result.capabilities.diagnostic_provider = None
        if params.capabilities.notebook_document:
            result.capabilities.notebook_document_sync = SYNC
        encoding = result.capabilities.position_encoding or "utf-16"
        self._notebooks = Bridge(Columns(getattr(encoding, "value", encoding)))
        self._is_initialized = True
        return result

    def receive(self, body: bytes) -> None:
        try:
            data = json.loads(body)
        except (ValueError, RecursionError) as failure:
            self._refuse(None, types.ErrorCodes.ParseError, f"the message is not JSON: {failure}")
            return
        if not _is_json_rpc(data):
            request = data.get("id") if isinstance(data, dict) else None
            request = request if type(request) in (int, str) else None
            self._refuse(request, types.ErrorCodes.InvalidRequest, "the message is not JSON-RPC 2.0")
            return
        method = data.get("method")
        fault = self._fault_of_timing(method) or self._fault_in_handling(method, data)
        if fault and method is not None and "id" in data:
            self._refuse(data["id"], *fault)
        elif fault:
            logger.warning("dropped a message: %s", fault[1])

    def _fault_in_handling(self, method: str | None, data: dict[str, Any]) -> tuple[int, str] | None:
        # pygls would handle it as a notification, and never answer.
        if "id" in data and method in _NOTIFICATIONS:
            return types.ErrorCodes.InvalidRequest, f"{method} is a notification, and takes no id"
        try:
            if method is not None:
                # pygls needs the key for any method that it does not know.
                data = {**data, "params": tolerated(method, data.get("params"), self._are_capabilities)}
            self._dispatch(data)
        except JsonRpcException:
            self._give_up_on_edited(data)
            return types.ErrorCodes.InvalidParams, f"the parameters of {method or 'an answer'} are not valid"
        except Exception as failure:
            return types.ErrorCodes.InternalError, f"{method or 'an answer'} failed: {failure_text(failure)}"
        return None

    def _are_capabilities(self, value: object) -> bool:
        try:
            self._converter.structure(value, types.ClientCapabilities)
        except Exception:
            return False
        return True

    def _give_up_on_edited(self, data: dict[str, Any]) -> None:
        """After a lost edit, our text is not the editor's, and each diagnostic could be a false one."""
        match data:
            case {"method": types.TEXT_DOCUMENT_DID_CHANGE, "params": {"textDocument": {"uri": str(uri)}}}:
                self._dispatch(
                    {**data, "method": types.TEXT_DOCUMENT_DID_CLOSE, "params": {"textDocument": {"uri": uri}}}
                )
                text = f"tile-lsp: an edit to {uri} could not be read, so it is not checked until it is opened again"
                self.notify(types.WINDOW_SHOW_MESSAGE, types.ShowMessageParams(types.MessageType.Warning, text))

    def _dispatch(self, data: dict[str, Any]) -> None:
        if "method" in data and "id" in data:
            data = self._notebooks.asking(data)
        message = self.structure_message(data)
        if "id" in data or not data.get("method", "").startswith("notebookDocument/"):
            self.handle_message(message)
        elif synced := self._notebooks.synced(message.params):
            self.handle_message(self.structure_message(synced))
            if synced["method"] == types.TEXT_DOCUMENT_DID_CHANGE:
                self._refresh_other_cells()

    def _refresh_other_cells(self) -> None:
        """A client asks again only for the cell that changed, but a launch there decides what a kernel's cell shows."""
        client = self.client_capabilities.workspace or types.WorkspaceClientCapabilities()
        if client.code_lens and client.code_lens.refresh_support:
            self.send_request(types.WORKSPACE_CODE_LENS_REFRESH)
        if client.inlay_hint and client.inlay_hint.refresh_support:
            self.send_request(types.WORKSPACE_INLAY_HINT_REFRESH)

    def as_json(self, value: object) -> Any:
        return self._converter.unstructure(value)

    def notify_in_json(self, method: str, **params: object) -> None:
        self._send_data({"jsonrpc": self.VERSION, "method": method, "params": params})

    def _send_data(self, data: Any) -> None:
        if self._notebooks.is_idle:
            super()._send_data(data)
            return
        for each in self._notebooks.telling(json.loads(json.dumps(data, default=self._serialize_message))):
            super()._send_data(each)

    def _fault_of_timing(self, method: str | None) -> tuple[int, str] | None:
        if method in (None, types.EXIT):
            return None
        if self._shutdown:
            return types.ErrorCodes.InvalidRequest, "the server has been shut down"
        if method == types.INITIALIZE:
            return (
                (types.ErrorCodes.InvalidRequest, "the server is already initialized") if self._is_initialized else None
            )
        return None if self._is_initialized else (types.ErrorCodes.ServerNotInitialized, "send `initialize` first")

    def _refuse(self, request: object, code: int, message: str) -> None:
        self._send_data({"jsonrpc": self.VERSION, "id": request, "error": {"code": int(code), "message": message}})


def _is_json_rpc(data: Any) -> bool:
    if not isinstance(data, dict) or data.get("jsonrpc") != Protocol.VERSION:
        return False
    if "method" not in data:
        return True  # An answer is never answered.
    is_named = isinstance(data["method"], str) and type(data.get("id", 0)) in (int, str)
    return is_named and data.keys().isdisjoint(("result", "error"))


def pulls_diagnostics(capabilities: types.ClientCapabilities) -> bool:
    return capabilities.text_document is not None and capabilities.text_document.diagnostic is not None
