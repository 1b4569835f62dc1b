"""Renaming a parameter of a jit function, with all that names it."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tile_analysis.db.definitions import ChunkIndex, Definition
from tile_analysis.db.project import Project
from tile_analysis.host.launch_options import OPTIONS
from tile_analysis.ide.carets import caret_at, located_in
from tile_analysis.ide.flow import calls
from tile_analysis.ide.flow.flow import Flow
from tile_analysis.ide.flow.places import AnyFunction, Part, Place
from tile_analysis.ide.flow.variables import name_of
from tile_analysis.ide.flow.worklist import OutOfSteps
from tile_analysis.ide.parameter_names.in_comments import comment_words, run_comment_of
from tile_analysis.ide.parameter_names.mentions import Mentions
from tile_analysis.syntax.comments import may_have_directives
from tile_analysis.syntax.trees import all_parameters, walk
from tile_analysis.text.file_names import distinct_file_name
from tile_analysis.text.spans import Location, Span, covers

_TAKEN_BY_LAUNCHES = OPTIONS | {"grid", "warmup", "self"}
_MOST_STEPS = 150_000
_MOST_STEPS_TO_KERNEL = 5000  # Most strings and keywords lead to none.
_SHARED_AS = {"grid": "a grid function", "configs": "configs", "values": "heuristics", "key": "an autotune key"}


class Refusal(Exception):
    """The rename would break the program. The text tells the user why."""


class Target(NamedTuple):
    """The parameter that a word stands for."""

    kernel: Place
    name: str
    word: Span


class Renaming(NamedTuple):
    """What a rename changes, and what it could not see into."""

    words: list[Span]  # Each is to be replaced by the new name.
    unfollowed: list[Span]


class Renamer:
    """Answers one request, from one revision of a project."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._flow = Flow(project, _MOST_STEPS)
        self._is_jit = Mentions(self._flow, "", enters_kernels=False).is_jit

    def located(self, span: Span) -> Location:
        return located_in(self._project, span)

    def target_at(self, path: str, line: int, column: int) -> Target | None:
        """None unless the word there names a jit function's parameter. Both numbers count from 1."""
        module = self._project.module(path)
        found_caret = caret_at(module, line, column) if module else None
        if module is None or found_caret is None:
            return None
        index, caret = found_caret
        has_directive = may_have_directives(index.chunk.lines[caret.line - 1])
        if has_directive and (target := self._target_in_comment(module.definitions, caret)):
            return target
        for name, word, place in _words_around(index, caret):
            for kernel in self._kernels_meant(place, name):
                if calls.parameter_named(kernel, name):
                    return Target(kernel, name, word)
        return None

    def _target_in_comment(self, functions: list[Definition], caret: Span) -> Target | None:
        for function in functions:
            for word, _ in comment_words(self._project, function, is_kernel=True):
                kernel = Place(function.index, function.node)
                if covers(word, caret) and word.text in function.signature.names and self._is_jit(kernel):
                    return Target(kernel, word.text, word)
        return None

    def _kernels_meant(self, place: Place, name: str) -> list[Place]:
        if isinstance(place.node, ast.Constant | ast.keyword):
            mentions = Mentions(Flow(self._project, _MOST_STEPS_TO_KERNEL), name, enters_kernels=False)
            with suppress(OutOfSteps):
                mentions.from_word(place)
            return list(mentions.kernels)
        variable = self._flow.variables.variable_at(place)
        if variable is None or not isinstance(variable.scope, AnyFunction):
            return []
        function = place.at(variable.scope)
        return [function] if self._is_jit(function) else []

    def _searched(self, target: Target, name: str) -> Mentions:
        try:
            return Mentions(self._flow, name, enters_kernels=True).from_function(target.kernel)
        except OutOfSteps:
            raise Refusal(f"the uses of `{target.name}` lead through too much code to follow") from None

    def mentions_of(self, target: Target) -> Mentions:
        """All that names the parameter. Raises `Refusal` if it cannot have any other name."""
        mentions = self._searched(target, target.name)
        if target.name in OPTIONS and mentions.is_launched:
            raise Refusal(
                f"`{target.name}` is also a launch option: under another name, Triton would not get its value"
            )
        for other, slots in mentions.kernels.items():
            if other in mentions.functions and not _are_versions(other, target.kernel):
                shared = "a call or a dict of keywords"
                if slots:
                    shared = _SHARED_AS.get(slots[0].option, f"its `{slots[0].option}`")
                raise Refusal(
                    f"`{name_of(target.kernel.node)}` shares {shared} with {_described(other, target)}, which also has "
                    f"a parameter `{target.name}`. Give each its own first"
                )
        read = self._flow.variables.chunks_read | {target.kernel.owner}
        for chunk in sorted((index.chunk for index in read), key=lambda chunk: (chunk.path, chunk.text)):
            is_broken = chunk.is_lost or any(not damage.is_odd_space for damage in chunk.damages)
            if is_broken and re.search(rf"\b{re.escape(target.name)}\b", chunk.text):
                file = distinct_file_name(chunk.path, ())
                raise Refusal(f"a syntax error in {file} may hide a use of `{target.name}`. Mend it first")
        return mentions

    def rename(self, target: Target, new: str) -> Renaming:
        """Raises `Refusal`."""
        if not new.isidentifier() or keyword.iskeyword(new) or new == "__debug__" or not _is_normal(new):
            raise Refusal(f"`{new}` is not a valid name for a parameter")
        if new == target.name:
            return Renaming([], [])
        mentions = self.mentions_of(target)
        self._refuse_collisions(target, mentions, new)
        places = list(mentions.words)
        words: list[Span] = []
        unfollowed = [place.span for place in mentions.unfollowed]
        for function in mentions.functions:
            parameter = calls.parameter_named(function, target.name)
            variable = parameter and self._flow.variables.variable_at(function.at(parameter))
            assert variable is not None
            places += self._flow.variables.occurrences(variable)
            words += [word for word, _ in self._comment_words(function) if word.text == target.name]
            unfollowed += self._references_by_name(function, target.name, new)
        for place in places:
            word = _word_of(place, target.name)
            if word is None:
                raise Refusal(f"`{target.name}` cannot be replaced in `{place.owner.chunk.source(place.node)}`")
            words.append(word)
        return Renaming(sorted(set(words), key=self.located), sorted(set(unfollowed), key=self.located))

    def _comment_words(self, function: Place) -> list[tuple[Span, bool]]:
        definition = function.owner.definitions.get(function.node)
        return list(comment_words(self._project, definition, self._is_jit(function))) if definition else []

    def _refuse_collisions(self, target: Target, mentions: Mentions, new: str) -> None:
        if new in _TAKEN_BY_LAUNCHES and mentions.is_launched:
            raise Refusal(f"a launch takes `{new}` for itself, so a parameter cannot have that name")
        for function in dict.fromkeys([*mentions.functions, *mentions.kernels]):
            if any(parameter.arg == new for parameter in all_parameters(calls.signature_of(function))):
                raise Refusal(f"{_described(function, target)} already has a parameter `{new}`")
        for function in mentions.functions:
            assert isinstance(function.node, AnyFunction)
            body = function.node.body if isinstance(function.node.body, list) else [function.node.body]
            if any(name_of(node) == new and not isinstance(node, ast.Attribute) for node in walk(*body)):
                raise Refusal(f"{_described(function, target)} already uses the name `{new}`")
            if any(word.text == new for word, _ in self._comment_words(function)):
                raise Refusal(f"the run comment of {_described(function, target)} already uses the name `{new}`")
        taken = list(self._searched(target, new).words)
        taken += [rival for word in mentions.words for rival in _keys_beside(word, new)]
        for word in taken:
            line = word.owner.chunk.lines[word.span.line - 1].strip()
            raise Refusal(f"`{new}` is already a key or a keyword in {distinct_file_name(word.path, ())}: `{line}`")

    def _references_by_name(self, kernel: Place, old: str, new: str) -> Iterator[Span]:
        """The parameters of a run comment's reference that were matched to the kernel's by its old name."""
        definition = kernel.owner.definitions.get(kernel.node)
        if definition is None or not self._is_jit(kernel) or _stem(old) == _stem(new):
            return
        comment = run_comment_of(self._project, definition, is_kernel=True)
        module = self._project.module(kernel.path)
        if comment.reference is None or module is None:
            return
        words_of_signature = re.findall(r"\w+", comment.reference.partition(":")[0])
        if comment.reference.startswith("lambda ") and _stem(old) in map(_stem, words_of_signature):
            yield from (word for word, _ in self._comment_words(kernel) if word.text == "reference")
        for index, _ in module.bindings.get(comment.reference, ()):
            for node in index.nodes:
                if isinstance(node, ast.FunctionDef | ast.alias) and name_of(node) == comment.reference:
                    for function in self._flow.origins(Part(Place(index, node))).functions:
                        parameters = all_parameters(calls.signature_of(function.place))
                        yield from (function.place.at(one).span for one in parameters if _stem(one.arg) == _stem(old))


def _stem(name: str) -> str:
    return name.lower().removesuffix("_ptr")


def _is_normal(name: str) -> bool:
    """Whether Python leaves it as it is. It would respell `ﬁ` in a name, and not in a string."""
    return unicodedata.is_normalized("NFKC", name)


def _are_versions(one: Place, other: Place) -> bool:
    """Whether two definitions give one name, as in the arms of an `if` or in a notebook's cells."""
    return (one.path, name_of(one.node), one.function) == (other.path, name_of(other.node), other.function)


def _described(function: Place, target: Target) -> str:
    name = f"`{name_of(function.node)}`" if name_of(function.node) else "a lambda"
    home = target.word.fragment.path
    if function.path == home:
        return name
    return f"{name} in {distinct_file_name(function.path, [home])}"


def _keys_beside(word: Place, name: str) -> list[Place]:
    """The keywords or keys with this name in the call or the dict that a word is in."""
    match word.parent:
        case ast.Call(keywords=keywords) if word.node in keywords:
            return [word.at(other) for other in keywords if other.arg == name]
        case ast.Dict(keys=keys):
            return [word.at(key) for key in keys if isinstance(key, ast.Constant) and key.value == name]
    return []


def _words_around(index: ChunkIndex, caret: Span) -> Iterator[tuple[str, Span, Place]]:
    """The name, parameter, keyword or string that the caret touches."""
    for node in index.nodes:
        match node:
            case ast.Name(id=name) | ast.arg(arg=name) | ast.keyword(arg=str(name)) | ast.Constant(value=str(name)):
                place = Place(index, node)
                word = _word_of(place, name) if covers(place.span, caret) and name.isidentifier() else None
                if word and (isinstance(node, ast.Constant) or covers(word, caret)):
                    yield name, word, place


def _word_of(place: Place, name: str) -> Span | None:
    """Where a node spells the name. None if it does so in another way, as a string with an escape does."""
    span = place.span
    if span.line > len(place.owner.chunk.lines):
        return None
    text = span.text
    if isinstance(place.node, ast.Constant):
        spelt = re.fullmatch(rf"[rRuU]?(\"\"\"|'''|\"|')(?P<word>{re.escape(name)})\1", text)
    else:
        spelt = re.match(rf"(?P<word>{re.escape(name)})\b", text)
    if spelt is None:
        return None
    start = span.column + spelt.start("word")
    return span._replace(column=start, end_line=span.line, end_column=start + len(name.encode()))
