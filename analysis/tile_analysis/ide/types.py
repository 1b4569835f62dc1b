"""One type for a value that several launches, configs or calls give."""

from collections.abc import Iterable, Sequence

from tile_analysis.model import dtypes
from tile_analysis.model.values import UNKNOWN, Const, Symbolic, Tensor, TupleValue, TypeValue, Value, Window
from tile_analysis.text.wording import shortened


def agreed_type(values: Iterable[Value]) -> str | None:
    """`fp16[BLOCK_M, BLOCK_K]`, with `?` for what is unknown or differs. None if nothing is known."""
    given = list(values)
    tensors = [each for each in given if isinstance(each, Tensor)]
    if not tensors:
        return next((each.describe() for each in given if isinstance(each, Window)), None)
    # A launch that leaves a part open does not contradict one that fixes it.
    known = {sole.name for each in tensors if (sole := dtypes.sole(each.dtypes))}
    described = {dtypes.describe(each.dtypes) for each in tensors} - {"?"}
    dtype = " | ".join(sorted(known)) if 0 < len(known) <= 3 else described.pop() if len(described) == 1 else "?"
    shapes = [each.shape for each in tensors if each.shape is not None]
    if len({len(each) for each in shapes}) != 1:
        return f"{dtype}[...]" if dtype != "?" else None
    by_axis = [{str(size) for size in sizes if size.is_nameable} for sizes in zip(*shapes, strict=True)]
    sizes = ", ".join(each.pop() if len(each) == 1 else "?" for each in by_axis)
    if not sizes:
        return dtype if dtype != "?" else None
    return f"({dtype})[{sizes}]" if " " in dtype else f"{dtype}[{sizes}]"


def is_constant(value: Value) -> bool:
    if isinstance(value, TupleValue):
        return all(map(is_constant, value.items))
    return isinstance(value, Const | Symbolic | TypeValue)


def constant_text(value: Value) -> str:
    """Empty if nothing is known but its name."""
    match value:
        case Const():
            return shortened(repr(value.value))
        case Symbolic() if value.term != value.spelling and "?" not in str(value.term):
            return shortened(str(value.term))
        case TypeValue() if (text := dtypes.describe(value.dtypes)) != "?":
            return text
        case TupleValue() if all(items := list(map(constant_text, value.items))):
            return _bracketed(items)
    return ""


def _bracketed(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def type_text(values: Sequence[Value]) -> str:
    """Of any value. A constexpr that is the same everywhere stands for itself."""
    known = [each for each in values if each is not UNKNOWN]
    tuples = [each.items for each in known if isinstance(each, TupleValue)]
    if len({len(each) for each in tuples}) == 1:
        return _bracketed([type_text(each) for each in zip(*tuples, strict=True)])
    if text := agreed_type(known):
        return text
    if constants := list(filter(is_constant, known)):
        texts = set(filter(None, map(constant_text, constants)))
        return texts.pop() if len(texts) == 1 and constants == known else "constexpr"
    described = {each.describe() for each in known if not isinstance(each, Tensor)}
    return described.pop() if len(described) == 1 else "unknown"
