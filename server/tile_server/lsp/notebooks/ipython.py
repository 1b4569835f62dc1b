"""A cell's IPython as plain Python, with every line and every column of Python left in its place."""

import ast
import re
import textwrap

from tile_analysis.syntax.trees import parse

_CELL_MAGIC = re.compile(r"%%(\w*)")
_RUN_THEIR_CELL = {"time", "timeit", "capture", "prun", "debug"}
_TIMING = r"%%?(time|timeit|prun)(?:[ \t]+-[nrp][ \t]*\d+|[ \t]+-[tcqo])*[ \t]+(?=[^\s#%!-])"
_TIMED = re.compile(_TIMING + r"(?!(?:for|while|if|with)\b)")
_TIMED_LINE = re.compile(rf"^[ \t]*{_TIMING}(.*)", re.MULTILINE)
_DEFINES_NAMES = re.compile(r"^[ \t]*%(?:run|load|store|pylab|aimport)\b", re.MULTILINE)
_ASSIGNED = re.compile(r"([\w.]+(?:\s*,\s*[\w.]+)*)\s*=\s*[%!]")
_ESCAPED = re.compile(r"[%!?]|[\w.*]+\?\??\s*$")
_TOKEN = re.compile(
    r"""
      \"\"\"(?:[^\\]|\\.)*?(?:\"\"\"|\Z) | '''(?:[^\\]|\\.)*?(?:'''|\Z)
    | "(?:[^"\\\n]|\\.)*"? | '(?:[^'\\\n]|\\.)*'?
    | \#[^\n]* | \\\n
    | (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<end>\n)
    """,
    re.VERBOSE | re.DOTALL,
)
_CONTINUED_LINES = re.compile(r"(?:[^\n]*\\\n)*[^\n]*\n")


def as_python(source: str) -> str:
    """Each line of `source` ends with \\n."""
    first = _first_line(source)
    magic = _CELL_MAGIC.match(first)
    # An indented cell would continue the last block of the cell before it.
    if first[:1].isspace() or (magic and magic[1] not in _RUN_THEIR_CELL):
        return "\n" * source.count("\n")
    pieces, start = [], 0
    while start < len(source):
        line = source[start : source.index("\n", start)]
        indent, statement = line[: len(line) - len(line.lstrip())], line.lstrip()
        stand_in = _stand_in(statement)
        if stand_in is None:
            end = _end_of_statement(source, start)
            piece = source[start:end]
            if timed := _TIMED.match(statement):
                piece = indent + "if 1:".ljust(timed.end()) + piece[len(indent) + timed.end() :]
        else:
            continued = _CONTINUED_LINES.match(source, start)
            end = continued.end() if continued else len(source)
            piece = indent + stand_in + "\n" * source.count("\n", start, end)
        pieces.append(piece)
        start = end
    return "".join(pieces)


def aftermath(source: str) -> str:
    """One line to follow the cell. It makes unknown the names that IPython binds otherwise than `as_python` does."""
    first = _first_line(source)
    # What `timeit` assigns is its own, and a timed block or an indented cell is left out.
    hidden = [
        line[2] for line in _TIMED_LINE.finditer(source) if line[1] == "timeit" or not _TIMED.match(line[0].lstrip())
    ]
    if first[:1].isspace() or first.startswith("%%timeit"):
        hidden.append(as_python(textwrap.dedent(source)))
    names = sorted({name for each in hidden for name in _bound_names(each)})
    statements = [f"{name} = globals().get({name!r})" for name in names]  # In a run, each keeps its value.
    if _DEFINES_NAMES.search(source):
        statements.append(f"{'' if names else 'if 0: '}from _ipython_ import *")
    return "; ".join(statements)


def _first_line(source: str) -> str:
    return next((line for line in source.split("\n") if line.strip() and not line.lstrip().startswith("#")), "")


def _bound_names(source: str) -> set[str]:
    try:
        pending: list[ast.AST] = [parse(source)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()
    names = set()
    while pending:
        match node := pending.pop():
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.alias(name, other) if name != "*":
                names.add(other or name.partition(".")[0])
            case _:
                pending += ast.iter_child_nodes(node)
    return names


def _stand_in(statement: str) -> str | None:
    """What takes the place of a magic or a shell command; None for Python, timed or not."""
    if _TIMED.match(statement):
        return None
    if assigned := _ASSIGNED.match(statement):
        return f"{assigned[1]} = {', '.join(['globals().get(0)'] * (assigned[1].count(',') + 1))}"
    return "pass" if _ESCAPED.match(statement) else None


def _end_of_statement(source: str, start: int) -> int:
    """Inside brackets or a string, a line that starts with % or != is Python."""
    depth = 0
    for token in _TOKEN.finditer(source, start):
        depth += {"open": 1, "close": -1}.get(token.lastgroup or "", 0)
        if token.lastgroup == "end" and depth <= 0:
            return token.end()
    return len(source)
