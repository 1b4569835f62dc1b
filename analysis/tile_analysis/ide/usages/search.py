"""The chunks of a project that may use a function. Unlike the search for launches, this one has no limits."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from tile_analysis.check.kernel_search import find_kernels
from tile_analysis.db.definitions import ChunkIndex, Definition
from tile_analysis.db.mentions import mentioned_names
from tile_analysis.db.modules import Module
from tile_analysis.db.project import Project
from tile_analysis.host.globals import GlobalValues
from tile_analysis.ide.usages.meanings import Class, Meaning, Meanings
from tile_analysis.launch.roots import evaluate_host_code
from tile_analysis.launch.surroundings import survey
from tile_analysis.syntax.trees import all_parameters, last_name, walk
from tile_analysis.text.spans import Span


class Suspect(NamedTuple):
    """A chunk, and the words by which it may refer to the function."""

    owner: ChunkIndex
    words: frozenset[str]


def suspects(project: Project, meanings: Meanings, function: Definition) -> Iterator[Suspect]:
    """Follow the function's name, or its class's, through each file that imports it or gives it another."""
    own = frozenset(filter(None, (function.name, function.class_name)))
    words_by_path: dict[str, frozenset[str]] = {}
    pending, followed = [(function.chunk.path, own)], set[tuple[str, str]]()
    for path, given in pending:
        module, known = project.module(path), words_by_path.get(path, frozenset())
        if module is None or given <= known:
            continue
        words = words_by_path[path] = _with_aliases(module, known | given)
        for word in sorted(words):
            if (path, word) in followed:
                continue
            followed.add((path, word))
            if any(_leads_to(meanings, found, function) for found in meanings.of_global(path, word)):
                pending += [(importer, own | {word}) for importer in project.importers(path, word)]
    for path, words in words_by_path.items():
        if module := project.module(path):
            yield from (Suspect(index, words) for index in _chunks_with(module, words))


def _leads_to(meanings: Meanings, found: Meaning, function: Definition) -> bool:
    """Whether it is the function, or a class or an object that has it as a method."""
    return found is function or (isinstance(found, Class) and function in meanings.members(found, function.name))


def _chunks_with(module: Module, words: frozenset[str]) -> list[ChunkIndex]:
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, words))})\b")
    return [index for index in module.indexes if pattern.search(index.chunk.text)]


def _with_aliases(module: Module, words: frozenset[str]) -> frozenset[str]:
    """The words, and all that the file makes from them: by `as`, an assignment, an annotation or a subclass."""
    while True:
        more = {item.alias for item in module.imports if item.name in words}
        for index in _chunks_with(module, words):
            for node in index.nodes:
                more.update(_names_made(node, words))
        if (more := more - {"", "*"}) <= words:
            return words
        words |= more


def _names_made(node: ast.AST, words: frozenset[str]) -> list[str]:
    """The names that a node binds to something which mentions one of the words."""
    sources: list[ast.expr]
    names: list[str]
    match node:
        case ast.Assign():
            sources = [node.value]
            names = []
            for target in node.targets:
                names += map(last_name, target.elts if isinstance(target, ast.Tuple | ast.List) else [target])
        case ast.AnnAssign(value=ast.expr() as value):
            sources, names = [value], [last_name(node.target)]
        case ast.ClassDef():
            sources, names = node.bases, [node.name]
        case ast.arguments():
            annotated = (parameter for parameter in all_parameters(node) if parameter.annotation)
            return [parameter.arg for parameter in annotated if last_name(parameter.annotation or node) in words]
        case _:
            return []
    return [] if words.isdisjoint(mentioned_names(walk(*sources))) else names


def is_jit_function(project: Project, function: Definition) -> bool:
    module = project.module(function.chunk.path)
    return module is not None and function in find_kernels(GlobalValues(project), module)[0]


def evaluated_launches(project: Project, kernel: Definition) -> list[Span]:
    """Each `kernel[grid]` that evaluation shows to be of this kernel, as in a helper that it is handed to."""
    world, module = GlobalValues(project), project.module(kernel.chunk.path)
    kernels = list(find_kernels(world, module)[0]) if module else []
    if module is None or kernel not in kernels:
        return []
    own = evaluate_host_code(world, module, kernels)
    results = own.followed_by(survey(world, module, kernels, own).roots).results
    launches = (launch for result in results for launch in result.launches if launch.kernel is kernel)
    return list(dict.fromkeys(launch.subscript for launch in launches if launch.subscript))
