"""One version of one file: its chunks, and the statements that bind each global name."""

from tile_analysis.index.definitions import Binding, ChunkIndex, Definition
from tile_analysis.syntax.chunks import parse_chunks
from tile_analysis.text.normalize import normalize
from tile_analysis.text.spans import Fragment


class Module:
    def __init__(self, path: str, text: str, previous: "Module | None" = None) -> None:
        self.path, self.text = path, text
        earlier = {index.chunk: index for index in previous.indexes} if previous else {}
        chunks = parse_chunks(path, normalize(text), list(earlier))
        self.indexes: list[ChunkIndex] = [earlier.get(chunk) or ChunkIndex(chunk) for chunk in chunks]
        self.bindings: dict[str, tuple[Binding, ...]] = {}
        self.volatile: set[str] = set()
        self.changed_attributes: set[str] = set()
        self.first_lines: dict[Fragment, int] = {}
        line = 1
        for index in self.indexes:
            self.first_lines[index.chunk] = line
            line += index.chunk.text.count("\n")
            self.volatile |= index.volatile
            self.changed_attributes |= index.changed_attributes
            for name, bindings in index.bindings.items():
                self.bindings[name] = (*self.bindings.get(name, ()), *bindings)

    @property
    def definitions(self) -> list[Definition]:
        return [definition for index in self.indexes for definition in index.definitions.values()]
