"""Importing the user's file from the text in the request, with no launch on the way."""

import __future__

import ast
import contextlib
import copy
import importlib
import linecache
import ntpath
import os
import posixpath
import sys
from collections.abc import Iterator, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

import torch
import triton

from tile_server.run.job.import_failures import ImportFailures, Mishap
from tile_server.run.job.jit_functions import def_line, layers_of
from tile_server.run.job.messages import Refusal, Request
from tile_server.run.job.needs import code_of, environment_settings, names_read, only_needed
from tile_server.run.job.patching import replaced
from tile_server.run.job.toplevel import (
    is_decorated_as_jit,
    remove_imports,
    statements_defining,
    statements_to_run,
)

_SCRIPT = "kernel_file"  # With a number, the name of a module that lies in no package.


def _reset_torch() -> None:
    """What a file may have set. The data is made on the CPU, and a reference must be more exact than the kernel."""
    torch.set_default_device(None)
    torch.set_default_dtype(torch.float32)
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False


def _failure_of(statement: ast.stmt, module: ModuleType) -> BaseException | None:
    """Execute a top-level statement, and return what it raises."""
    is_postponed = vars(module).get("annotations") is __future__.annotations
    flags = __future__.annotations.compiler_flag if is_postponed else 0
    try:
        exec(compile(ast.Module([statement], []), str(module.__file__), "exec", flags, dont_inherit=True), vars(module))
    except (Exception, SystemExit) as failure:
        return failure
    return None


class Sources(MetaPathFinder, Loader):
    """Serves the request's files to `import`, whether or not they are on this machine's disk."""

    def __init__(self, request: Request) -> None:
        self._request, self._lines = request, request["sources"]
        self._paths = ntpath if request["separator"] == "\\" else posixpath  # As the client spells them.
        self.failures = ImportFailures(request["path"])
        self.dropped_decorators: dict[str, list[str]] = {}  # By the kernel's name.
        self.modules: list[ModuleType] = []
        for path, lines in self._lines.items():
            # Triton reads a kernel's source through this cache. An entry with no time is never taken for stale.
            linecache.cache[path] = (sum(map(len, lines)), None, lines, path)
        sys.meta_path.insert(0, self)
        sys.path[:0] = request["search_path"]
        sys.argv[:] = [request["path"]]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        for folder in self._request["search_path"] if path is None else path:
            stem = self._paths.join(folder, name.rpartition(".")[2])
            for file, inner in ((self._paths.join(stem, "__init__.py"), [stem]), (f"{stem}.py", None)):
                if file in self._lines:
                    return self._spec(name, file, inner)
            if not self._paths.isdir(stem) and any(path.startswith(stem + self._paths.sep) for path in self._lines):
                namespace = ModuleSpec(name, None, is_package=True)
                namespace.submodule_search_locations = [stem]
                return namespace
        return None

    def _spec(self, name: str, file: str, inner: list[str] | None) -> ModuleSpec:
        spec = ModuleSpec(name, self, origin=file)
        spec.submodule_search_locations, spec.has_location = inner, True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        path, request = str(module.__file__), self._request
        self.modules.append(module)
        statements, skipped = statements_to_run(self._tree(path))
        self.failures.lost_names |= skipped
        if path == request["script"]:
            line = request["kernel_line"] if path == request["kernel_path"] else None
            plans = [*request["plans"], *request["gpu_plans"], *request["variations"]]
            wanted = set[str]().union(*(names_read(tree) for plan in plans for tree in code_of(plan)))
            statements, unneeded = only_needed(statements, line or 0, wanted)
            self.failures.lost_names |= unneeded
        self._execute(statements, module)

    def set_environment(self) -> None:
        """Make the files' plain settings of `os.environ` now. CUDA reads them once, when it is first asked anything."""
        for path in self._request["modules"]:
            with contextlib.suppress(SyntaxError):
                for statement in environment_settings(self._tree(path)):
                    with contextlib.suppress(Exception):
                        exec(compile(ast.Module([statement], []), path, "exec"), {"os": os, "environ": os.environ})

    def _tree(self, path: str) -> ast.Module:
        tree = ast.parse("".join(self._lines[path]), path)
        self.failures.lost_names |= remove_imports(tree, self._request["skipped_imports"][path])
        return tree

    def _execute(self, statements: list[ast.stmt], module: ModuleType) -> None:
        path = str(module.__file__)
        for statement in statements:
            if failure := _failure_of(statement, module):
                self.failures.mishaps.append(Mishap(path, statement, failure))
                if isinstance(statement, ast.FunctionDef) and is_decorated_as_jit(statement):
                    self._define_with_fewer_decorators(statement, module)

    def _define_with_fewer_decorators(self, kernel: ast.FunctionDef, module: ModuleType) -> None:
        """Define a kernel without the decorators that fail. They may come from code that needs a GPU."""
        kept: list[ast.expr] = []
        for decorator in reversed(kernel.decorator_list):
            attempt = copy.copy(kernel)
            attempt.decorator_list = [decorator, *kept]
            if _failure_of(attempt, module) is None:
                kept = attempt.decorator_list
            elif not kept:
                return
            else:
                self.dropped_decorators.setdefault(kernel.name, []).append(
                    ast.unparse(getattr(decorator, "func", decorator))
                )

    @contextlib.contextmanager
    def _importing(self) -> Iterator[None]:
        triton.knobs.runtime.interpret = False  # It wins over the environment, which the file may set.
        with contextlib.ExitStack() as stack:
            # For a launch that the text did not show.
            for launcher in (triton.JITFunction, triton.runtime.Autotuner):
                stack.enter_context(replaced(launcher, "run", lambda *arguments, **keywords: None))
            yield
        _reset_torch()

    def module(self, path: str) -> ModuleType:
        """One of the request's `modules`, imported."""
        if module := self._already_imported(path):
            return module
        with self._importing():
            return self._imported(path)

    def _already_imported(self, path: str) -> ModuleType | None:
        return next((module for module in self.modules if module.__file__ == path), None)

    def _imported(self, path: str) -> ModuleType:
        try:
            self._tree(path)
        except SyntaxError as failure:
            raise Refusal(f"Python cannot read line {failure.lineno}: {failure.msg}. Mend that first.") from None
        if name := self._request["modules"][path]:
            with contextlib.suppress(ImportError, SyntaxError):
                importlib.import_module(name)
        if module := self._already_imported(path):
            return module
        spec = self._spec(f"{_SCRIPT}_{len(self.modules)}", path, None)
        module = sys.modules[spec.name] = module_from_spec(spec)
        self.exec_module(module)
        return module

    def is_the_kernel(self, function: Any) -> bool:
        """Whether a jit function is the one that the request is for."""
        place = self._request["kernel_path"], self._request["kernel_line"]
        return (function.fn.__code__.co_filename, def_line(function)) == place

    def kernel(self) -> tuple[ModuleType, list[Any]]:
        """The kernel's module, and its layers."""
        path, line = str(self._request["kernel_path"]), self._request["kernel_line"] or 0
        module = self.module(path)
        if not self._layers_in(module):
            with self._importing():
                self._execute(statements_defining(self._tree(path), line), module)
        if layers := self._layers_in(module):
            return module, layers
        name = str(self._request["kernel"])
        why = self.failures.blame(name) or "a decorator hides its jit function"
        raise Refusal(f"`{name}` could not be defined: {why}.")

    def globals_of_kernel(self) -> dict[str, Any]:
        """Those of the kernel's file, in which its run comment stands."""
        return vars(self.module(str(self._request["kernel_path"])))

    def _layers_in(self, module: ModuleType) -> list[Any]:
        stacks = filter(None, map(layers_of, list(vars(module).values())))
        return max([layers for layers in stacks if self.is_the_kernel(layers[-1])], key=len, default=[])

    def jit_functions(self) -> list[Any]:
        """Those among the globals of the files that have been imported."""
        stacks = (layers_of(member) for module in self.modules for member in list(vars(module).values()))
        return [layers[-1] for layers in stacks if layers]
