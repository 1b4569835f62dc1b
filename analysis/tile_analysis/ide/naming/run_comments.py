"""Completion among the entries of a `# tile-lsp: run` comment."""

import re

from tile_analysis.db.definitions import Definition
from tile_analysis.db.parameters import annotation_text, annotations
from tile_analysis.ide.completion_items import Completion, CompletionKind
from tile_analysis.ide.parameter_names.in_comments import comment_words
from tile_analysis.ide.typing_state import typing_state
from tile_analysis.launch.run_comment import DTYPE_WORDS, comments_of
from tile_analysis.lookup.cursor import Cursor
from tile_analysis.model import dtypes
from tile_analysis.run_inputs.calls import caller_parameters

_SETTINGS = {
    "grid": "The grid, as in `grid=(cdiv(n, BLOCK), auto)`",
    "seed": "The seed of the data",
    "reference": "A function to compare the outputs with",
    "rtol": "The relative tolerance of that comparison",
    "atol": "The absolute tolerance of that comparison",
    "call": "A function to call, as in `call=softmax(x=fp16[4, 33])`",
}
_LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas")
METHODS = {
    "zeros": ("()", "All 0"),
    "ones": ("()", "All 1"),
    "full": ("(value)", "All the same"),
    "rand": ("()", "Uniform from 0 to 1"),
    "randn": ("(mean=0, deviation=1)", "Normal"),
    "arange": ("()", "0, 1, 2 and so on"),
    "values": ("(*values)", "These values"),
    "empty": ("()", "Nothing has written it"),
    "masked": ("()", "Normal, with -inf in all but the last two cells of each row"),
    "randint": ("(low, high)", "Any integers in a range"),
    "distinct": ("(low, high)", "Integers in a range, without repeats"),
    "ascending": ("(low, high)", "Integers that rise through a range"),
    "strides": ("(*strides)", "Its strides, in elements"),
    "descriptor": ("(*block)", "A `TensorDescriptor` with this block"),
}
_SIZE_FUNCTIONS = ("cdiv", "min", "max", "next_power_of_2")
_DTYPES = [
    dtype.name for dtype in sorted(dtypes.SCALARS, key=lambda dtype: (not dtype.is_float, dtype.bits < 16, dtype))
]
_AFTER_TENSOR = re.compile(r"=\s*(?P<dtype>\w+)(?:\[[^=]*\])?(?:\.\w+\([^=]*\))*\.\Z")
_ENTRY = re.compile(r"(\w+)\s*=(?!=)")


def run_comment_completions(cursor: Cursor, entries: str) -> list[Completion]:
    """`entries` is the comment's text from after `run` up to the cursor."""
    function = _commented_function(cursor)
    state = typing_state(f"run({entries}")
    typed = re.split(r"\W", entries)[-1]
    if function is None or state.in_string or not state.closers or typed[:1].isdigit():
        return []
    before = entries.removesuffix(typed).rstrip()
    outer = [entry[1] for entry in _ENTRY.finditer(before) if not typing_state(before[: entry.start()]).closers]
    entry = outer[-1] if outer else ""
    is_parameter = entry in function.signature.names
    if before.endswith("."):
        found = _methods(before)
    elif state.closers == ")" and before[-1:] in ("", ","):
        found = _entry_names(cursor, function)
    elif before.endswith("=") and state.closers == ")":
        found = _values(cursor, function, entry)
    elif entry == "call" and not is_parameter:
        found = _in_call(cursor, before, state.call.callee if state.call and state.is_direct else "")
    elif before[-1] in "[(,+-*/%<" and (is_parameter or entry == "grid"):
        found = _sizes(cursor, function, may_be_auto=not is_parameter)
    else:
        found = []
    return [completion._replace(typed=typed) for completion in found]


def _commented_function(cursor: Cursor) -> Definition | None:
    module, place = cursor.report.module, cursor.span
    chunks = list(module.first_lines)
    for index in module.indexes[chunks.index(place.fragment) :][:2]:
        # A kernel inside a wrapper comes first.
        for function in reversed(index.definitions.values()):
            if any(
                (span.fragment, span.line) == (place.fragment, place.line) for span in comments_of(module, function)
            ):
                is_above = function.chunk is not place.fragment or place.line <= function.node.lineno
                if _is_kernel(cursor, function) or is_above:
                    return function
    return None


def _is_kernel(cursor: Cursor, function: Definition) -> bool:
    return function.has_decorator("jit") or any(
        function.name == own.definition.name for own in cursor.report.own_kernels
    )


def _keywords(function: Definition) -> list[Completion]:
    found = []
    for name in (*caller_parameters(function), *function.signature.keyword_only):
        detail = f"{annotation_text(annotations(function).get(name)) or 'parameter'} of {function.name}"
        found.append(Completion(name, CompletionKind.KEYWORD, detail, inserted=f"{name}="))
    return found


def _entry_names(cursor: Cursor, function: Definition) -> list[Completion]:
    is_kernel = _is_kernel(cursor, function)
    words = comment_words(cursor.report.files.project(cursor.report.module), function, is_kernel)
    given = {word.span.text for word in words if word.is_entry}
    settings = dict(_SETTINGS)
    if is_kernel:
        settings |= dict.fromkeys(_LAUNCH_OPTIONS, "A launch option")
    else:
        del settings["grid"]
    found = _keywords(function)
    for name, meaning in settings.items():
        if name not in function.signature.names:
            found.append(Completion(name, CompletionKind.KEYWORD, "setting", meaning, inserted=f"{name}="))
    return [completion for completion in found if completion.label not in given]


def _dtypes() -> list[Completion]:
    return [Completion(name, CompletionKind.VALUE, "dtype") for name in _DTYPES]


def _values(cursor: Cursor, function: Definition, entry: str) -> list[Completion]:
    """What may stand right after an entry's `=`."""
    if entry in function.signature.names:
        if "constexpr" not in annotation_text(annotations(function).get(entry)):
            return [*_dtypes(), Completion("None", CompletionKind.VALUE)]
        return [Completion(constant, CompletionKind.VALUE) for constant in ("True", "False", "None")]
    if entry in ("reference", "call"):
        return [Completion(name, CompletionKind.FUNCTION) for name in _host_functions(cursor)]
    return _sizes(cursor, function, may_be_auto=True) if entry == "grid" else []


def _host_functions(cursor: Cursor) -> dict[str, Definition]:
    functions = (found for found in cursor.report.module.definitions if not found.outer and not found.class_name)
    return {function.name: function for function in functions if not _is_kernel(cursor, function)}


def _in_call(cursor: Cursor, before: str, callee: str) -> list[Completion]:
    """Inside the brackets of `call=softmax(`."""
    if before.endswith("="):
        return _dtypes()
    function = _host_functions(cursor).get(callee)
    if function is None or before[-1] not in "(,":
        return []
    given = _ENTRY.findall(before.rpartition(f"{callee}(")[2])
    return [completion for completion in _keywords(function) if completion.label not in given]


def _sizes(cursor: Cursor, function: Definition, may_be_auto: bool) -> list[Completion]:
    parameters = cursor.world.parameters(function)
    found = [
        Completion(parameter.name, CompletionKind.VARIABLE) for parameter in parameters if not parameter.is_address
    ]
    found += [Completion(name, CompletionKind.FUNCTION) for name in _SIZE_FUNCTIONS]
    if may_be_auto:
        found.append(Completion("auto", CompletionKind.VALUE, "Derive this axis"))
    return found


def _methods(before: str) -> list[Completion]:
    """After the dot that follows a tensor, or `tl`."""
    if re.search(r"=\s*tl\.\Z", before):
        spellings = sorted(dtype.spelling for dtype in dtypes.SCALARS)
        return [Completion(spelling, CompletionKind.VALUE, "dtype") for spelling in spellings]
    tensor = _AFTER_TENSOR.search(before)
    if tensor is None or tensor["dtype"] not in DTYPE_WORDS:
        return []
    found = []
    for name, (parameters, meaning) in METHODS.items():
        takes_nothing = parameters == "()" or "=" in parameters
        inserted = f"{name}()" if takes_nothing else name
        found.append(Completion(name, CompletionKind.METHOD, parameters, meaning, inserted=inserted))
    return found
