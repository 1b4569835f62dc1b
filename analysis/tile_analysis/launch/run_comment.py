"""Reading a kernel's run comment: `# tile-lsp: run n=1000, x_ptr=fp16[n].zeros(), grid=(cdiv(n, BLOCK),)`.

The comment has Python's syntax but a meaning of its own, so the host interpreter cannot read it: `fp16[n]` is a tensor,
`n` is the kernel's parameter even if a global has that name, and a mistake needs a message where that interpreter would
give an unknown value. Its arithmetic is that of the interpreters, from their table. Any expression outside this small
language is kept as it is written, for the host interpreter and the job to evaluate.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from tile_analysis.db.definitions import Definition
from tile_analysis.db.modules import Module
from tile_analysis.host.kernel_parameters import Parameter
from tile_analysis.host.launch_options import OPTIONS
from tile_analysis.host.tensors import torch_dtype
from tile_analysis.limits import LimitExceeded
from tile_analysis.model import dtypes
from tile_analysis.model.constant_folding import ON_TERMS, SIGNS
from tile_analysis.model.dtypes import DType
from tile_analysis.model.storages import Fill, is_cell_value
from tile_analysis.model.values import Const, TupleValue, TypeValue, Value, of_term
from tile_analysis.ops import api
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import symbol
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import Term, constant
from tile_analysis.syntax.comments import directive_comments, may_have_directives
from tile_analysis.syntax.trees import dotted_parts, first_line, last_name, parse, walk
from tile_analysis.text.spans import Fragment, Span
from tile_analysis.text.wording import nearest, shortened

_INFINITIES = {"inf": float("inf"), "-inf": float("-inf")}
PREFIX = "# tile-lsp: run"
DTYPE_WORDS = frozenset(word for dtype in dtypes.SCALARS for word in (dtype.name, dtype.spelling))
_COMMENT = re.compile(r"(?:^|\s)#\s*tile-lsp:\s*run(?![\w-])\s*([^#]*)")
_SETTINGS = ("grid", "call", "reference", "seed", "tolerance", "rtol", "atol")
_MOST_LINES_ABOVE = 64
_OPERATORS = ("+", "-", "*", "//", "%", "<<")
_SIZE_FUNCTIONS = ("cdiv", "min", "max", "next_power_of_2")
_METHODS: tuple[str, ...] = (
    "strides",
    "descriptor",
    "zeros",
    "ones",
    "randn",
    "rand",
    "empty",
    "full",
    "values",
    "arange",
)
_METHODS += ("masked", "randint", "distinct", "ascending")
# A comma takes the place of one space, so that the columns stay.
_MISSING_COMMA = re.compile(r"(?<=[^\s,(=])[ \t](?=\s*\w+\s*=(?!=))")
_OPENING = "run("  # It makes a call of the entries, for Python's parser.
_WORD = re.compile(r"\w+|\S")


class Mistake(NamedTuple):
    """What makes one entry unusable, or one whole comment."""

    span: Span
    message: str
    meant: str | None = None  # The word that was probably meant in its place.


class _Unreadable(Exception):
    """An entry cannot be read because of this node."""

    def __init__(self, node: ast.AST, message: str, meant: str | None = None) -> None:
        super().__init__(message)
        self.node, self.meant = node, meant


@dataclass(frozen=True)
class CommentedTensor(Value):
    """A tensor as a run comment gives it, such as `fp16[M, K].zeros()`. What is None is left to us."""

    dtype: DType
    sizes: tuple[Term, ...] | None = None
    strides: tuple[Term, ...] | None = None
    fill: Fill | None = None
    block: tuple[Term, ...] | None = None  # If it is passed as a descriptor.


@dataclass(frozen=True)
class Verbatim(Value):
    """An expression that only the job can evaluate, such as the name of a function."""

    text: str


class CommentedCall(NamedTuple):
    """The entry `call=scale(x=fp16[3, 5])`, or `call=Norm(width=5).forward(x=fp16[3, 5])`."""

    function: str  # With its class, if it has one.
    values: dict[str, Value]  # A constructor's are named as `self.width` is.


@dataclass
class RunComment:
    """What all the run comments of one kernel, or of one host function, give.

    In its terms, a constexpr symbol stands for the kernel's parameter of that name.
    """

    values: dict[str, Value] = field(default_factory=dict)  # By parameter or launch option.
    grid: tuple[Term | None, ...] = ()  # Empty if it gives none. An axis is None if it says `auto`.
    reference: str | None = None
    seed: int = 0
    rtol: float | None = None
    atol: float | None = None
    call: CommentedCall | None = None
    texts: dict[str, str] = field(default_factory=dict)  # Each entry as it is written.
    span: Span | None = None  # Of the first comment that gives any of `values`.
    mistakes: list[Mistake] = field(default_factory=list)
    globals_read: list[Span] = field(default_factory=list)  # The names in the expressions that are kept as written.

    def tensor(self, parameter: str) -> CommentedTensor | None:
        given = self.values.get(parameter)
        return given if isinstance(given, CommentedTensor) else None


def comments_of(module: Module, definition: Definition) -> list[Span]:
    """The entries' text of each run comment among the comments above a kernel, or inside it."""
    if not may_have_directives(module.text):
        return []
    own = range(first_line(definition.node), (definition.node.end_lineno or 0) + 1)
    above = list(islice(_preamble(module, definition), _MOST_LINES_ABOVE))
    lines = {*above, *((definition.chunk, line) for line in own)}
    found = []
    for chunk in dict.fromkeys([*(chunk for chunk, _ in reversed(above)), definition.chunk]):
        for comment in directive_comments(chunk):
            if (chunk, comment.line) in lines and (match := _COMMENT.search(comment.text)):
                found.append(_part(comment, match.start(1), match.start(1) + len(match[1].rstrip())))
    return found


def _preamble(module: Module, definition: Definition) -> Iterator[tuple[Fragment, int]]:
    """The blank lines and comments above a kernel, going up. One that is indented further belongs to earlier code."""
    start, indent = module.first_lines[definition.chunk], definition.node.col_offset
    for chunk in reversed([chunk for chunk, line in module.first_lines.items() if line <= start]):
        below = first_line(definition.node) if chunk is definition.chunk else len(chunk.lines)
        for line in range(below - 1, 0, -1):
            text = chunk.lines[line - 1]
            if text.strip() and not text[: indent + 1].lstrip().startswith("#"):
                return
            yield chunk, line


def _part(span: Span, start: int, end: int) -> Span:
    """Some characters of a span that lies on one line."""
    first, last = (span.column + len(span.text[:at].encode()) for at in (start, end))
    return span._replace(column=first, end_column=last)


def read_run_comment(module: Module, definition: Definition, parameters: Sequence[Parameter]) -> RunComment:
    """All that a kernel's run comments give. An entry with a mistake is left out."""
    return _read(comments_of(module, definition), _EntryReader(parameters, is_kernel=True))


def read_function_comment(module: Module, definition: Definition) -> RunComment:
    """All that the run comments of a wrapper or a test give."""
    parameters = [Parameter(name, False, False, None) for name in definition.signature.names]
    return _read(_comments_above(module, definition), _EntryReader(parameters))


def _comments_above(module: Module, definition: Definition) -> list[Span]:
    """Without those in its body, which may belong to a kernel that it defines."""
    comments = comments_of(module, definition)
    return [span for span in comments if span.fragment is not definition.chunk or span.line <= definition.node.lineno]


def _read(texts: list[Span], reader: "_EntryReader") -> RunComment:
    comment = RunComment()
    for text in texts:
        entries = _entries(text)
        if isinstance(entries, Mistake):
            comment.mistakes.append(entries)
            continue
        for entry in entries:
            _add_entry(comment, reader, text, entry)
    return comment


def _add_entry(comment: RunComment, reader: "_EntryReader", text: Span, entry: ast.keyword) -> None:
    name = str(entry.arg)
    try:
        reader.add(comment, entry)
        comment.texts[name] = ast.unparse(entry.value)
    except _Unreadable as failure:
        comment.mistakes.append(Mistake(_place_of(failure.node, text), str(failure), failure.meant))
    except (LimitExceeded, RecursionError):
        comment.mistakes.append(Mistake(_place_of(entry, text), f"the value of `{name}` is too large to work out"))
    else:
        if name in comment.values:
            comment.span = comment.span or text
        if isinstance(comment.values.get(name), Verbatim) or (name == "reference" and name not in comment.values):
            comment.globals_read += [_place_of(node, text) for node in _free_names(entry.value)]


def _place_of(node: ast.AST, text: Span) -> Span:
    """Where a node of `_entries` lies in the file. Of an entry, that is its name."""
    span, shift = text.fragment.span(node), text.column - len(_OPENING)
    end = span.column + len((node.arg or "").encode()) if isinstance(node, ast.keyword) else span.end_column
    return text._replace(column=span.column + shift, end_column=min(end + shift, text.end_column))


def _free_names(expression: ast.expr) -> list[ast.Name]:
    """The names that an expression reads, and that no lambda or comprehension in it binds."""
    nodes = walk(expression)
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound.update(name.id for name in names if isinstance(name.ctx, ast.Store))
    return [name for name in names if name.id not in bound]


def _entries(text: Span) -> list[ast.keyword] | Mistake:
    """The `name=value` entries of one comment. The commas between them may be left out."""
    culprit = text
    for spelt in (text.text, _MISSING_COMMA.sub(",", text.text)):
        try:
            statement = parse(f"{_OPENING}{spelt})").body[0]
        except SyntaxError as failure:
            culprit = _word_at(text, (failure.offset or 0) - 1 - len(_OPENING))
            continue
        except (ValueError, RecursionError, MemoryError):
            continue
        match statement:
            case ast.Expr(value=ast.Call(func=ast.Name(), args=unnamed, keywords=keywords)):
                unnamed = [*unnamed, *(keyword.value for keyword in keywords if keyword.arg is None)]
                if not unnamed:
                    return keywords
                culprit = _place_of(unnamed[0], text)
    return Mistake(culprit, "write `name=value` entries, as in `n=1000, x_ptr=fp16[n], grid=(cdiv(n, BLOCK),)`")


def _word_at(text: Span, position: int) -> Span:
    """The word or the sign at which Python's parser has given up. Past the end, that is a bracket left open."""
    opened: list[re.Match[str]] = []
    last = None
    for last in _WORD.finditer(text.text):
        if 0 <= position < last.end():
            return _part(text, *last.span())
        if last[0] in "([{":
            opened.append(last)
        elif last[0] in ")]}" and opened:
            opened.pop()
    culprit = opened[-1] if opened else last
    return _part(text, *culprit.span()) if culprit else text


def _wrong(node: ast.AST, wanted: str, candidates: Iterable[str] = ()) -> _Unreadable:
    spelt = ast.unparse(node)
    return _Unreadable(node, f"`{shortened(spelt)}` is not {wanted}", nearest(spelt, candidates))


def _no_dtype(node: ast.expr) -> _Unreadable:
    """The mistake of a word that stands where a dtype should, with or without a module before it."""
    owner = f"{ast.unparse(node.value)}." if isinstance(node, ast.Attribute) else ""
    meant = nearest(last_name(node), [dtype.spelling for dtype in dtypes.SCALARS] if owner else DTYPE_WORDS)
    message = f"`{shortened(ast.unparse(node))}` is not a dtype, such as `fp16` or `int32`"
    return _Unreadable(node, message, meant and owner + meant)


def _number(node: ast.expr) -> float:
    """A literal, `inf` or `-inf`."""
    try:
        number = _INFINITIES.get(ast.unparse(node)) or ast.literal_eval(node)
    except (ValueError, TypeError):
        number = None
    if not is_cell_value(number):
        raise _wrong(node, "a number")
    return number


def _is_signed_float(node: ast.expr) -> bool:
    match node:
        case ast.UnaryOp(operand=ast.Constant(value=float())):
            return True
    return False


def _dtype(node: ast.expr) -> DType | None:
    parts = dotted_parts(node)
    return dtypes.named(parts[-1]) if parts else None


class _EntryReader:
    """Reads the `name=value` entries for one kernel or one host function."""

    def __init__(self, parameters: Sequence[Parameter], is_kernel: bool = False) -> None:
        self._is_kernel, self._owner = is_kernel, "kernel" if is_kernel else "function"
        self._parameters = [parameter.name for parameter in parameters]
        self._constexprs = {parameter.name for parameter in parameters if parameter.is_constexpr}

    def add(self, comment: RunComment, entry: ast.keyword) -> None:
        """Put one entry into the comment: an argument, a launch option or a setting of the run."""
        name, node = str(entry.arg), entry.value
        if name in self._parameters or (self._is_kernel and name in OPTIONS):
            comment.values[name] = self._value(name, node)
        elif name == "grid" and self._is_kernel:
            axes = node.elts if isinstance(node, ast.Tuple | ast.List) else [node]
            if not 1 <= len(axes) <= 3:
                raise _wrong(node, "a grid of one to three axes")
            comment.grid = tuple(None if dotted_parts(axis) == ("auto",) else self._size(axis) for axis in axes)
        elif name == "reference":
            comment.reference = str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
        elif name == "seed":
            comment.seed = int(_number(node))
        elif name in ("tolerance", "rtol"):
            comment.rtol = _number(node)
        elif name == "atol":
            comment.atol = _number(node)
        elif name == "call":
            comment.call = _EntryReader(()).call(node)
        else:
            meant = nearest(name, [*self._parameters, *_SETTINGS, *OPTIONS])
            raise _Unreadable(entry, f"the {self._owner} has no parameter `{name}`", meant)

    def call(self, node: ast.expr) -> CommentedCall:
        """A call of a host function, with each argument given by name."""
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Call(func=ast.Name(id=owner)) as built, attr=method)):
                values = {f"self.{name}": value for name, value in self._keywords(built).items()}
                return CommentedCall(f"{owner}.{method}", values | self._keywords(node))
            case ast.Call() if parts := dotted_parts(node.func):
                return CommentedCall(".".join(parts), self._keywords(node))
        raise _wrong(node, "a call, such as `scale(x=fp16[3, 5], factor=2)`")

    def _keywords(self, call: ast.Call) -> dict[str, Value]:
        for unnamed in (*call.args, *(keyword.value for keyword in call.keywords if keyword.arg is None)):
            raise _wrong(unnamed, "given by name, as in `x=fp16[3, 5]`")
        return {str(keyword.arg): self._value(str(keyword.arg), keyword.value) for keyword in call.keywords}

    def _value(self, name: str, node: ast.expr) -> Value:
        """An argument or a launch option. A bare dtype is a tensor of that dtype, except for a constexpr."""
        if isinstance(node, ast.Constant) and isinstance(node.value, bool | int | float | str | None):
            return Const(node.value)
        if _is_signed_float(node):
            return Const(_number(node))
        if name in self._constexprs and (dtype := _dtype(node)) and dotted_parts(node)[0] != "torch":
            return TypeValue(dtypes.only(dtype))
        if not self._is_kernel and _dtype(node) and dotted_parts(node)[0] in ("torch", "tl"):
            return Verbatim(ast.unparse(node))
        if not self._is_kernel and isinstance(node, ast.Tuple | ast.List):
            return TupleValue(tuple(self._value(name, item) for item in node.elts))
        if name not in self._constexprs and (tensor := self._tensor(node)):
            return tensor
        if (term := self._term(node)) is not None:
            return of_term(term)
        if isinstance(node, ast.Subscript):
            if _dtype(node.value):
                raise _wrong(node, f"a value for `{name}`, which is a constexpr")
            raise _no_dtype(node.value)
        if _is_misspelt_dtype(node):
            raise _no_dtype(node)
        return Verbatim(ast.unparse(node))

    def _term(self, node: ast.expr) -> Term | None:
        """An integer expression over the kernel's parameters, or None if the node is anything else."""
        match node:
            case ast.Constant(value=int() as number):
                return constant(number)
            case ast.Name(id=name) if name in self._parameters:
                return symbol(Kind.CONSTEXPR, name)
            case ast.BinOp(ast.Constant(value=int() as base), ast.Pow(), ast.Constant(value=int() as power)):
                return constant(base**power) if power < 64 else None
            case ast.BinOp() if (sign := SIGNS[type(node.op)]) in _OPERATORS:
                left, right = self._term(node.left), self._term(node.right)
                return ON_TERMS[sign](left, right) if left and right else None
            case ast.UnaryOp(op=ast.USub()):
                operand = self._term(node.operand)
                return -operand if operand else None
            case ast.Call(keywords=[]) if parts := dotted_parts(node.func):
                return _called(parts[-1], [self._term(argument) for argument in node.args])
        return None

    def _size(self, node: ast.expr) -> Term:
        term = self._term(node)
        if term is None or not 0 <= (term.value or 0) < 2**62:
            known = [*self._parameters, *_SIZE_FUNCTIONS, "triton", "tl"]
            culprit = next((name for name in _free_names(node) if name.id not in known), node)
            raise _wrong(culprit, "a size: use whole numbers, the kernel's parameters, `+ - * // %` and `cdiv`", known)
        return term

    def _tensor(self, node: ast.expr) -> CommentedTensor | None:
        """`fp16` or `fp16[M, K]` with any methods after it, or None if the node is anything else."""
        if dtype := _dtype(node):
            return CommentedTensor(dtype)
        if isinstance(node, ast.Subscript) and (dtype := _dtype(node.value)):
            axes = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            return CommentedTensor(dtype, tuple(map(self._size, axes)))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            tensor = self._tensor(node.func.value)
            return tensor and self._with_method(tensor, node.func.attr, node)
        return None

    def _with_method(self, tensor: CommentedTensor, method: str, call: ast.Call) -> CommentedTensor:
        """The tensor after `.strides(...)`, `.descriptor(...)` or a way to fill it."""
        if method in ("strides", "descriptor"):
            terms = tuple(map(self._size, call.args))
            if tensor.sizes is None or len(terms) != len(tensor.sizes):
                raise _wrong(call, "a tensor with a shape, and one number for each of its axes")
            return replace(tensor, strides=terms) if method == "strides" else replace(tensor, block=terms)
        fill = _fill(method, tuple(map(_number, call.args)))
        if fill is None or call.keywords:
            wanted = "a known way to fill a tensor, such as `.zeros()`, `.randint(0, 10)` or `.values(1, 2)`"
            raise _wrong(call, wanted) if method in _METHODS else _wrong(_method_name(call), wanted, _METHODS)
        is_sized_by_values = fill.kind == "values" and tensor.sizes is None
        return replace(tensor, fill=fill, sizes=(constant(len(fill.numbers)),) if is_sized_by_values else tensor.sizes)


def _is_misspelt_dtype(node: ast.expr) -> bool:
    """Whether it is a name such as `tl.bfloat61`: much like a dtype, and nothing that the module has."""
    match dotted_parts(node):
        case "tl", name:
            return not api.versions_with(api.LANGUAGE, name) and _no_dtype(node).meant is not None
        case "torch", name:
            return torch_dtype(name) is None and "_" not in name and _no_dtype(node).meant is not None
    return False


def _method_name(call: ast.Call) -> ast.Name:
    """A node for just the `zeros` of `fp16[n].zeros()`."""
    name, end = last_name(call.func), call.func.end_col_offset or 0
    return ast.Name(name, ast.Load(), lineno=1, col_offset=end - len(name.encode()), end_lineno=1, end_col_offset=end)


def _called(function: str, arguments: list[Term | None]) -> Term | None:
    """The result of one of the functions that a size may use."""
    match function, arguments:
        case "next_power_of_2", [Term() as number]:
            return algebra.next_power_of_2(number)
        case "cdiv", [Term() as left, Term() as right]:
            return algebra.cdiv(left, right)
        case (("min" | "max"), [Term() as left, Term() as right]):
            return ON_TERMS[function](left, right)
    return None


def _fill(method: str, numbers: tuple[float, ...]) -> Fill | None:
    """The contents that a method such as `.zeros()` or `.randint(0, 10)` stands for, if it is one."""
    match method, numbers:
        case (("zeros" | "ones"), ()):
            return Fill("full", (int(method == "ones"),))
        case (("randn" | "masked" | "rand" | "empty") as plain, ()):
            return Fill(plain)
        case "randn", (_, _):
            return Fill("randn", numbers)
        case "full", (_,):
            return Fill("full", numbers)
        case "values", (_, *_):
            return Fill("values", numbers)
        case "arange", () | (_, _):
            return Fill("arange", numbers or (0, 1))
        case (("randint" | "distinct" | "ascending") as ranged, (int(),) | (int(), int())):
            low, high = (0, *numbers)[-2:]
            return Fill(ranged, (low, high)) if low < high else None
    return None
