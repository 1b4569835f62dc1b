"""References to a jit function, and the calls to and from any function."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from tile_analysis.db.definitions import ChunkIndex, Definition
from tile_analysis.db.project import Project
from tile_analysis.ide.carets import caret_at, located_in
from tile_analysis.ide.usages.meanings import Meanings, Scope, is_wrapping, scope_of
from tile_analysis.ide.usages.search import evaluated_launches, is_jit_function, suspects
from tile_analysis.lookup.calls import all_arguments
from tile_analysis.syntax.trees import last_name
from tile_analysis.text.spans import Location, Span, covers

_Named = ast.Name | ast.Attribute


class Use(NamedTuple):
    """One word that refers to a function, and the code that it stands in."""

    scope: Scope
    word: Span


class Uses:
    """Answers the questions of one request, from one revision of a project."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._meanings = Meanings(project)

    def located(self, span: Span) -> Location:
        return located_in(self._project, span)

    def functions_at(self, path: str, line: int, column: int) -> list[Definition]:
        """Those that the word at a place defines or may stand for. Both numbers count from 1."""
        module = self._project.module(path)
        found_caret = caret_at(module, line, column) if module else None
        if found_caret is None:
            return []
        index, caret = found_caret
        if defined := [function for function in index.definitions.values() if covers(function.span, caret)]:
            return defined
        for node in index.nodes:
            if isinstance(node, _Named) and covers(_word_of(index, node), caret):
                return self._meanings.called_by(scope_of(index, node), node)
            if isinstance(node, ast.alias) and covers(index.chunk.span(node), caret):
                imported = self._meanings.of(scope_of(index, node), ast.Name(node.asname or node.name))
                return [found for found in imported if isinstance(found, Definition)]
        return []

    def references(self, path: str, line: int, column: int, with_definition: bool) -> list[Location]:
        """Each use of the jit function that is named at a place. A Python language server knows the imports."""
        spans: list[Span] = []
        for function in self.functions_at(path, line, column):
            if is_jit_function(self._project, function):
                uses = [*self._mentions(function), *self._evaluated(function)]
                spans += [function.span] if with_definition else []
                spans += sorted((use.word for use in uses), key=self.located)
        return list(dict.fromkeys(map(self.located, spans)))

    def _mentions(self, function: Definition) -> Iterator[Use]:
        for index, words in suspects(self._project, self._meanings, function):
            for node in index.nodes:
                if isinstance(node, _Named) and last_name(node) in words and isinstance(node.ctx, ast.Load):
                    scope = scope_of(index, node)
                    if function in self._meanings.of(scope, node):
                        yield Use(scope, _word_of(index, node))

    def _evaluated(self, kernel: Definition) -> Iterator[Use]:
        for span in evaluated_launches(self._project, kernel):
            module = self._project.module(span.fragment.path)
            assert module is not None
            index = next(index for index in module.indexes if index.chunk is span.fragment)
            for node in index.nodes:
                if isinstance(node, ast.Subscript) and index.chunk.span(node) == span:
                    yield Use(scope_of(index, node), _word_of(index, node))

    def callers(self, function: Definition) -> dict[Scope, list[Span]]:
        """The code that calls or launches a function, or hands it to another, with the places where it does."""
        uses = list(self._evaluated(function))
        for index, _ in suspects(self._project, self._meanings, function):
            uses += [use for callee, use in self._calls_among(index, index.nodes) if callee is function]
        by_scope: dict[Scope, list[Span]] = {}
        for scope, word in sorted(set(uses), key=lambda use: self.located(use.word)):
            by_scope.setdefault(scope, []).append(word)
        return by_scope

    def callees(self, scope: Scope) -> dict[Definition, list[Span]]:
        """The functions that some code calls, launches or hands over, with the places where it does."""
        calls = self._calls_among(scope.owner, scope.function.nodes if scope.function else scope.owner.nodes)
        by_callee: dict[Definition, list[Span]] = {}
        for callee, use in sorted(set(calls), key=lambda call: (call[1].word.start, self.located(call[0].span))):
            if use.scope == scope:
                by_callee.setdefault(callee, []).append(use.word)
        return by_callee

    def _calls_among(self, index: ChunkIndex, nodes: list[ast.AST]) -> Iterator[tuple[Definition, Use]]:
        for call in nodes:
            if not isinstance(call, ast.Call) or is_wrapping(call):
                continue
            scope = scope_of(index, call)
            for callee in self._meanings.called_by(scope, call.func):
                yield callee, Use(scope, _word_of(index, call.func))
            for argument in all_arguments(call):
                for passed in self._meanings.of(scope, argument):
                    if isinstance(passed, Definition):
                        yield passed, Use(scope, _word_of(index, argument))


def _word_of(index: ChunkIndex, node: ast.expr) -> Span:
    """The name that stands for a function: the `kernel` of `ops.kernel[grid]` and of `wrap_triton(kernel)`."""
    if isinstance(node, ast.Subscript):
        return _word_of(index, node.value)
    if isinstance(node, ast.Call):
        return _word_of(index, node.args[0] if is_wrapping(node) else node.func)
    span = index.chunk.span(node)
    if isinstance(node, ast.Attribute):
        return span._replace(line=span.end_line, column=max(span.end_column - len(node.attr.encode()), 0))
    return span
