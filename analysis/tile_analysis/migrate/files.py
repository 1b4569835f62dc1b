"""Convert each kernel of a file, keeping its line ends."""

import re
from dataclasses import dataclass, field

from tile_analysis.index.modules import Module
from tile_analysis.index.project import Project
from tile_analysis.launch.globals import GlobalValues
from tile_analysis.migrate.kernels import migrate_kernel
from tile_analysis.migrate.refusal import Refusal
from tile_analysis.text.edits import Edit
from tile_analysis.text.spans import Location, Span, locate

_LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass
class Migration:
    text: str
    converted: list[str] = field(default_factory=list)
    refused: list[tuple[str, Location, str]] = field(default_factory=list)  # What, where and why.


def migrate_file(project: Project, module: Module) -> Migration:
    world, result, edits = GlobalValues(project), Migration(module.text), []
    for index in module.indexes:
        first_line = module.first_lines[index.chunk]
        if index.chunk.is_lost and "make_block_ptr" in index.chunk.text:
            place = locate(Span(index.chunk, 1, 0, 1, 0), first_line)
            result.refused.append(("this code", place, "it cannot be parsed"))
        for definition in index.definitions.values():
            outcome = migrate_kernel(definition, world)
            if isinstance(outcome, Refusal):
                result.refused.append((f"`{definition.name}`", locate(outcome.span, first_line), outcome.reason))
            elif outcome:
                result.converted.append(definition.name)
                edits += outcome
    result.text = _applied(module, edits)
    return result


def _applied(module: Module, edits: list[Edit]) -> str:
    text = module.text
    starts = [int(text.startswith("\ufeff")), *(each.end() for each in _LINE_END.finditer(text))]
    places = sorted((locate(each.span, module.first_lines[each.span.fragment]), each.text) for each in edits)
    done, parts = 0, []
    for place, new in places:
        start = starts[place.line - 1] + place.column - 1
        # The last line may have no end of its own.
        ending = _LINE_END.search(text, start) or _LINE_END.search(text)
        parts += [text[done:start], new.replace("\n", ending.group() if ending else "\n")]
        done = starts[place.end_line - 1] + place.end_column - 1
    return "".join([*parts, text[done:]])
