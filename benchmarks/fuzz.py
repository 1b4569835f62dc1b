"""Fuzz the chunk splitter, the repair and the comment directives. Needs atheris; other arguments are libFuzzer's."""

import shutil
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tile_analysis.syntax"]):
    from tile_analysis.syntax import repair  # noqa: F401  (a chunk would import it later, uninstrumented)
    from tile_analysis.syntax.chunks import parse_chunks
    from tile_analysis.syntax.directives import suppressions
    from tile_analysis.syntax.split import split
from tile_analysis.text.normalize import normalize
from tile_server.workspace.process import tune_for_checking

EXAMPLES = Path(__file__).parent.parent / "examples"
TOKENS = [
    "# tile-lsp: ignore[",
    "# tile-lsp: run ",
    "@triton.jit",
    "def ",
    "else:",
    "'''",
    "match ",
    "import ",
    "lambda",
]


def check(data: bytes) -> None:
    text = normalize(data.decode(errors="replace"))
    whole = split(text)
    assert "".join(whole.pieces) == text
    cut = data[0] * len(text) // 256 if data else 0
    assert split(text, split(text[:cut] + text[cut + 2 :])) == whole
    for chunk in parse_chunks("fuzz.py", whole.pieces):
        assert all(1 <= each.line <= len(chunk.lines) for each in chunk.damages)
        assert all(1 <= each.first_line <= each.last_line for each in suppressions(chunk))


def main() -> None:
    tune_for_checking()
    with tempfile.TemporaryDirectory() as folder:
        seeds = shutil.copytree(EXAMPLES, Path(folder, "seeds"), ignore=shutil.ignore_patterns("__pycache__"))
        (words := Path(folder, "words")).write_text("".join(f'"{each}"\n' for each in TOKENS))
        defaults = [f"-dict={words}", "-max_len=1500", "-max_total_time=120", "-timeout=10"]
        atheris.Setup([sys.argv[0], str(seeds), *defaults, *sys.argv[1:]], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
