"""The lenses' commands. Only these ever execute the user's code, and never in an untrusted workspace."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer

from tile_analysis.check.files import FileReport
from tile_analysis.model.findings import failure_text
from tile_server.lsp.configuration import Configuration
from tile_server.lsp.diagnostics import Publisher
from tile_server.lsp.documents import Document, path_of
from tile_server.lsp.lenses import COMPILE, RUN, VERDICTS, lenses, verdict_reasons
from tile_server.lsp.progress import progress
from tile_server.lsp.scheduler import Result, Scheduler
from tile_server.lsp.showing import ReportViewer
from tile_server.run.job.messages import Fault, Refusal, Report, blank_report
from tile_server.run.job.text import with_text
from tile_server.run.orders import DEVICES, Order, chosen_kernel, request_for
from tile_server.run.process import Cancelled, Job
from tile_server.workspace.environment import gpu_name, installed_minor, interpreter_for
from tile_server.workspace.files import Unreadable, WorkspaceFiles, read_source
from tile_server.workspace.settings import Settings

logger = logging.getLogger(__name__)
STATUS = "tile-lsp/status"
_UNTRUSTED = (
    "This workspace is not trusted, so none of its code is run. Trust it in the editor to run and compile kernels."
)
_ARGUMENT_TYPES = {"uri": str, "kernel": str, "line": int, "witness": int, "device": str}
_FIRST_LENS_SECONDS = 1.0  # A client that can be told to ask again waits this long for the verdicts.


def _order(kind: str, arguments: object) -> tuple[str, Order]:
    given = arguments[0] if isinstance(arguments, list | tuple) and len(arguments) == 1 else None
    if not isinstance(given, Mapping) or given.get("uri") is None:
        raise Refusal("The command takes one argument: {uri, kernel?, line?, witness?, device?}.")
    values = {name: given[name] for name in _ARGUMENT_TYPES if given.get(name) is not None}
    for name, value in values.items():
        if type(value) is not _ARGUMENT_TYPES[name] or (name == "device" and value not in DEVICES):
            wanted = (
                "auto, gpu or cpu" if name == "device" else "a string" if _ARGUMENT_TYPES[name] is str else "a line"
            )
            raise Refusal(f"The command's `{name}` must be {wanted}.")
    return values.pop("uri"), Order(kind, **values)


def _with_their_cause(report: Report) -> list[Fault]:
    """A diagnostic is read apart from the report, which alone shows the inputs."""
    is_chosen = any(each["origin"] == "chosen" for each in report["inputs"])
    note = f"\nnote: some inputs were chosen; `{report['comment']}` changes them" if is_chosen else ""
    return [{**each, "message": each["message"] + note} for each in report["faults"]]


class Commands:
    def __init__(
        self, server: LanguageServer, scheduler: Scheduler, configuration: Configuration, publisher: Publisher
    ) -> None:
        self._server, self._scheduler, self._configuration, self._publisher = (
            server,
            scheduler,
            configuration,
            publisher,
        )
        self._viewer = ReportViewer(server)
        self._threads = ThreadPoolExecutor(16, "runs")
        self._jobs: set[Job] = set()
        self._lenses: dict[str, tuple[Document, list[types.CodeLens]]] = {}  # As last sent.
        self.is_trusted, self.client_shows_reports, self.client_refreshes = True, False, False
        self._register()

    def _register(self) -> None:
        server = self._server
        # pygls's own handler hides the progress token, and a cancelled command keeps running under it.
        del server.protocol.fm.builtin_features[types.WORKSPACE_EXECUTE_COMMAND]
        for name in (RUN, COMPILE, VERDICTS):
            server.command(name)(lambda: None)  # So that it is among the capabilities.

        @server.feature(types.WORKSPACE_EXECUTE_COMMAND)
        async def execute(params: types.ExecuteCommandParams) -> Report | None:
            return await self._execute(params)

        @server.feature(types.TEXT_DOCUMENT_CODE_LENS, types.CodeLensOptions(resolve_provider=False))
        async def code_lens(params: types.CodeLensParams) -> list[types.CodeLens]:
            return await self._answer_lenses(params.text_document.uri)

        @server.feature(STATUS)
        async def status(params: Any) -> dict[str, str | None]:
            await self._scheduler.settled()
            uri = params.get("uri") if isinstance(params, Mapping) else getattr(params, "uri", None)
            return self._status(path_of(uri) if isinstance(uri, str) else "")

    def close(self) -> None:
        for job in list(self._jobs):
            job.kill()
        self._viewer.close()

    def _settings(self, path: str) -> Settings:
        return self._configuration.for_path(path, self._scheduler.roots)

    def _status(self, path: str) -> dict[str, str | None]:
        settings = self._settings(path)
        minor, runner = settings.options.minor, settings.runner
        installed = installed_minor(runner.folder, runner.python)
        return {
            "installedTriton": None if installed is None else f"3.{installed}",
            "tritonVersion": "any" if minor is None else f"3.{minor}",
            "python": interpreter_for(runner.folder, runner.python),
            "device": "remote" if runner.prefix else gpu_name() or "interpreter",
        }

    def _lenses_of(self, result: Result) -> list[types.CodeLens]:
        has_gpu = self._settings(result.document.path).runner.prefix or gpu_name()
        title = "Run (needs a trusted workspace)" if not self.is_trusted else "Run" if has_gpu else "Run (interpreter)"
        return list(lenses(result, result.checked.report, title, self.is_trusted)) if result.checked.report else []

    async def _answer_lenses(self, uri: str) -> list[types.CodeLens]:
        if self.client_refreshes:
            await self._scheduler.result(uri, solved=False)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._scheduler.result(uri, solved=True), _FIRST_LENS_SECONDS)
        result = await self._scheduler.result(uri, solved=not self.client_refreshes)
        self._lenses = {each: sent for each, sent in self._lenses.items() if each in self._scheduler.documents}
        if result is None:
            return []
        self._lenses[uri] = result.document, self._lenses_of(result)
        return self._lenses[uri][1]

    def on_result(self, result: Result) -> None:
        """After an edit of its own a client asks by itself. It cannot know of the solver, or of other files."""
        document, sent = self._lenses.get(result.document.uri, (None, None))
        is_final = self.client_refreshes and document is result.document and not result.checked.is_unsolved
        if is_final and sent != self._lenses_of(result):
            del self._lenses[result.document.uri]
            self._server.workspace_code_lens_refresh(None)

    async def _execute(self, params: types.ExecuteCommandParams) -> Report | None:
        if params.command not in (RUN, COMPILE, VERDICTS):
            raise JsonRpcInvalidParams(f"there is no command {params.command!r}")
        order, path = Order("compile" if params.command == COMPILE else "run"), None
        try:
            uri, order = _order(order.kind, params.arguments)
            path = path_of(uri)
            if params.command == VERDICTS:
                await self._show_verdicts(uri, order)
                return None
            if not self.is_trusted:
                raise Refusal(_UNTRUSTED)
            title = f"{'Running' if order.kind == 'run' else 'Compiling'} {order.kernel or 'the kernel'}"
            async with progress(self._server, params.work_done_token, title) as on_stage:
                report = await self._run(uri, order, on_stage)
        except Refusal as refusal:
            report = with_text(blank_report(order.kind, order.kernel, path, str(refusal)))
        except Exception as failure:
            logger.exception("%s failed", params.command)
            message = f"tile-lsp failed ({failure_text(failure)}). Please report it."
            report = with_text(blank_report(order.kind, order.kernel, path, message))
        if not self.client_shows_reports or params.command == VERDICTS:
            self._viewer.show(report)
        return report

    async def _checked(self, uri: str, solved: bool) -> tuple[FileReport, WorkspaceFiles, Document | None]:
        """Of the editor's text; of the disk's if the file is not open."""
        scheduler, path = self._scheduler, path_of(uri)
        await scheduler.settled()
        result, files = await scheduler.result(uri, solved), WorkspaceFiles(scheduler.roots)
        files.buffers = {each.path: each.text for each in scheduler.documents.values()}
        if result:
            checked = result.checked
        else:
            try:
                files.buffers = {**files.buffers, path: read_source(path)}
            except Unreadable as reason:
                raise Refusal(f"{path} is not open, and cannot be read: {reason}.") from None
            checked = await scheduler.analyst.check(path, files.buffers, scheduler.roots, self._settings(path))
            if solved and checked.report:
                checked = await scheduler.analyst.solve(checked.report, self._settings(path), lambda: True)
        if checked.report is None:
            raise Refusal(f"{os.path.basename(path)} is excluded, is too large, or has no kernel.")
        return checked.report, files, result.document if result else None

    async def _show_verdicts(self, uri: str, order: Order) -> None:
        report, *_ = await self._checked(uri, solved=True)
        text = verdict_reasons(report, chosen_kernel(report, order)[0])
        self._server.window_show_message(types.ShowMessageParams(types.MessageType.Info, text))

    async def _run(self, uri: str, order: Order, on_stage: Callable[[str], object]) -> Report:
        checked, files, document = await self._checked(uri, solved=order.witness is not None)
        settings, loop = self._settings(checked.module.path), asyncio.get_running_loop()
        if settings.runner.fault:
            raise Refusal(f"Nothing was run, because of {settings.runner.fault}.")
        request = await loop.run_in_executor(self._threads, request_for, checked, files, order, settings)
        job = Job(request, settings.runner, on_stage)
        self._jobs.add(job)
        running = loop.run_in_executor(self._threads, job.run)
        running.add_done_callback(lambda _: self._jobs.discard(job))
        try:
            report = await asyncio.shield(running)
        except asyncio.CancelledError:
            job.cancel()
            with contextlib.suppress(Cancelled):
                await running  # So that the answer means that the job is gone.
            raise
        except Cancelled:
            raise asyncio.CancelledError from None
        if document and report["configs"]:
            self._publisher.on_compiled(document, request["line"], _with_their_cause(report), self._scheduler)
        return report
