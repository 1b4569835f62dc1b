"""Starting a job in a process group of its own, following it, and really ending it."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from typing import IO

from tile_server.run.bundle import bundled
from tile_server.run.job.messages import EVENT_MARK, EVENTS_FLAG, Report, Request, blank_report
from tile_server.run.job.text import with_text
from tile_server.workspace.environment import interpreter_for
from tile_server.workspace.settings import Runner

_POLL_SECONDS, _GRACE_SECONDS = 0.05, 1.0
_KEPT_ERROR_BYTES, _SHOWN_ERROR_LINES = 16_000, 8
_NOT_FOUND = (126, 127)  # What shells, `env` and `docker exec` exit with if there is no such program.
_PYTHON = re.compile(r"python[\d.]*(?:\.exe)?")


class Cancelled(Exception):
    """The job has been ended on request."""


class Job:
    """`run` blocks, and `cancel` may come from any thread."""

    def __init__(self, request: Request, runner: Runner, on_stage: Callable[[str], object]) -> None:
        self._request, self._runner, self._on_stage = request, runner, on_stage
        self._is_cancelled = False
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._begin()

    def _begin(self) -> None:
        self._stage, self._errors = "starting Python", b""
        self._line: int | None = None
        self._report: Report | None = None
        self._is_unfit = self._has_spoken = False

    def cancel(self) -> None:
        self._is_cancelled = True

    def kill(self) -> None:
        """At once, for a caller that is about to exit."""
        self.cancel()
        with self._lock:
            if self._process:
                _signal_group(self._process, is_final=True)

    def _commands(self) -> list[list[str]]:
        """Behind a prefix, the local interpreter's path may mean nothing, so the usual names follow it."""
        prefix, local = list(self._runner.prefix), interpreter_for(self._runner.folder, self._runner.python)
        if prefix and _PYTHON.fullmatch(os.path.basename(prefix[-1])):
            return [prefix]
        return [[*prefix, each] for each in ((local, "python3", "python") if prefix else (local,))]

    def run(self) -> Report:
        script, deadline = bundled(self._request).encode(), time.monotonic() + self._runner.timeout
        failures: list[Report] = []
        for command in self._commands():
            self._begin()
            try:
                status = self._attempt([*command, "-", EVENTS_FLAG], script, deadline)
            except OSError as failure:
                setting = "run-prefix" if self._runner.prefix else "python"
                return self._failed(
                    f"`{command[0]}` cannot be started: {failure.strerror}. Check the `{setting}` setting."
                )
            report = self._report or self._failed(self._why_no_report(command, status))
            if status is None or not (self._is_unfit or not self._has_spoken) or status == 255:
                return report
            failures.insert(len(failures) if status in _NOT_FOUND else 0, report)
        return failures[0]

    def _attempt(self, command: Sequence[str], script: bytes, deadline: float) -> int | None:
        """The exit status, or None if the time ran out."""
        folder, pipe = os.path.dirname(self._request["path"]), subprocess.PIPE
        with self._lock:
            if self._is_cancelled:
                raise Cancelled
            process = self._process = subprocess.Popen(
                command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=folder if os.path.isdir(folder) else None,
                start_new_session=True,
            )
        threads = [
            threading.Thread(target=target, args=arguments, daemon=True)
            for target, arguments in (
                (_feed, (process.stdin, script)),
                (self._read_events, (process.stdout,)),
                (self._read_errors, (process.stderr,)),
            )
        ]
        try:
            for thread in threads:
                thread.start()
            while (
                not (self._is_cancelled or self._report or process.poll() is not None) and time.monotonic() < deadline
            ):
                time.sleep(_POLL_SECONDS)
            status = process.poll()
        finally:
            self._end(process)
        for thread in threads:
            thread.join(_GRACE_SECONDS)
        if self._is_cancelled:
            raise Cancelled
        return 0 if self._report else status

    def _end(self, process: "subprocess.Popen[bytes]") -> None:
        """A prefix such as `srun` passes a request to stop on to its job. What the job started goes in any case."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS if self._report else 0)
        _signal_group(process, is_final=False)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        with self._lock:
            _signal_group(process, is_final=True)
            self._process = None
        process.wait()

    def _read_events(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                with contextlib.suppress(ValueError):
                    if line.startswith(EVENT_MARK.encode()):
                        self._take(json.loads(line[len(EVENT_MARK) :]))

    def _take(self, event: dict[str, object]) -> None:
        self._has_spoken, self._is_unfit = True, self._is_unfit or "unfit" in event
        match event:
            case {"stage": str(stage)}:
                self._stage, self._line = stage, None
                self._on_stage(stage)
            case {"line": int(line)}:
                self._line = line
            case {"report": dict(report)}:
                self._report = report  # type: ignore[assignment]

    def _read_errors(self, stream: IO[bytes]) -> None:
        with stream:
            while data := os.read(stream.fileno(), _KEPT_ERROR_BYTES):
                self._errors = (self._errors + data)[-_KEPT_ERROR_BYTES:]

    def _failed(self, message: str) -> Report:
        request = self._request
        report = blank_report(request["kind"], request["kernel"], request["path"], message)
        report["inputs"], report["comment"] = request["plan"]["inputs"], request["plan"]["comment"]
        report["notes"] += request["notes"]
        return with_text(report)

    def _why_no_report(self, command: list[str], status: int | None) -> str:
        errors = self._errors.decode(errors="replace")
        traced = re.search(rf'File "{re.escape(self._request["path"])}", line (\d+)', errors)
        line = traced[1] if traced else self._line
        doing = self._stage + (f", at line {line}" if line else "")
        if status is None:
            is_running = self._stage.startswith(("running", "tracing", "timing"))
            advice = "Look for a loop that does not end, give smaller inputs, or raise" if is_running else "Raise"
            advice += " `run-timeout`."
            if "interpreter" in doing:
                advice += " The interpreter runs one program at a time, so none can wait for a later one."
            return f"It timed out after {self._runner.timeout:g} seconds, while {doing}. {advice}"
        # What follows the first of these is a dump of every thread.
        said = [each for each in errors.partition("Fatal Python error")[0].splitlines() if each.strip()]
        tail = "".join(f"\n  {each[:300]}" for each in said[-_SHOWN_ERROR_LINES:])
        if not self._has_spoken:
            setting = "run-prefix" if self._runner.prefix else "python"
            return (
                f"`{shlex.join(command)}` ended with status {status} before the job began. Check the `{setting}` "
                f"setting: it must lead to Python 3.10 or newer, with standard input passed on.{tail}"
            )
        number = -status if status < 0 else status - 128
        if number == getattr(signal, "SIGKILL", None):
            return f"The process was killed while {doing}, perhaps for lack of memory. Try smaller inputs.{tail}"
        how = (
            f"crashed with {signal.Signals(number).name}"
            if number in list(signal.Signals)
            else f"ended with status {status}"
        )
        return f"The process {how} while {doing}. `tile-lsp run --emit JOB.py` writes a script that repeats this.{tail}"


def _feed(stream: IO[bytes], script: bytes) -> None:
    with contextlib.suppress(OSError), stream:
        stream.write(script)


def _signal_group(process: "subprocess.Popen[bytes]", is_final: bool) -> None:
    with contextlib.suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL if is_final else signal.SIGTERM)
        else:
            process.kill()
