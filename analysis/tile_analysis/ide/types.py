"""One type for a value that several launches, configs or calls give."""

from collections.abc import Iterable

from tile_analysis.model import dtypes
from tile_analysis.model.values import Tensor, Value, Window


def agreed_type(values: Iterable[Value]) -> str | None:
    """`fp16[BLOCK_M, BLOCK_K]`, with `?` for what is unknown or differs. None if nothing is known."""
    given = list(values)
    tensors = [each for each in given if isinstance(each, Tensor)]
    if not tensors:
        return next((each.describe() for each in given if isinstance(each, Window)), None)
    # A launch that leaves a part open does not contradict one that fixes it.
    known = {sole.name for each in tensors if (sole := dtypes.sole(each.dtypes))}
    described = {dtypes.describe(each.dtypes) for each in tensors}
    dtype = " | ".join(sorted(known)) if 0 < len(known) <= 3 else described.pop() if len(described) == 1 else "?"
    shapes = [each.shape for each in tensors if each.shape is not None]
    if len({len(each) for each in shapes}) != 1:
        return f"{dtype}[...]" if known else None
    by_axis = [{str(size) for size in sizes if size.is_nameable} for sizes in zip(*shapes, strict=True)]
    sizes = ", ".join(each.pop() if len(each) == 1 else "?" for each in by_axis)
    if not sizes:
        return dtype if known else None
    return f"({dtype})[{sizes}]" if " " in dtype else f"{dtype}[{sizes}]"
