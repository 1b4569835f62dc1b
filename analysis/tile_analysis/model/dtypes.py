"""Element types. What is known of a value's type is the set of those that it may have."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple


class DType(NamedTuple):
    name: str
    family: str  # bool, int, uint, float or pointer
    bits: int
    pointee: "DType | None" = None

    def __str__(self) -> str:
        return self.name

    @property
    def is_int(self) -> bool:
        return self.family in ("bool", "int", "uint")

    @property
    def is_float(self) -> bool:
        return self.family == "float"

    @property
    def is_fp8(self) -> bool:
        return self.is_float and self.bits == 8

    @property
    def is_signed(self) -> bool:
        return self.family == "int"

    @property
    def spelling(self) -> str:
        """The name of this type in `triton.language`."""
        return self.name.replace("fp", "float").replace("bf", "bfloat")

    def holds(self, number: int) -> bool:
        low = -(1 << self.bits - 1) if self.is_signed else 0
        return low <= number < low + (1 << self.bits)


DTypes = frozenset[DType]

INT1 = DType("int1", "bool", 1)
INT8, INT16, INT32, INT64 = (DType(f"int{bits}", "int", bits) for bits in (8, 16, 32, 64))
UINT8, UINT16, UINT32, UINT64 = (DType(f"uint{bits}", "uint", bits) for bits in (8, 16, 32, 64))
FP16, FP32, FP64 = (DType(f"fp{bits}", "float", bits) for bits in (16, 32, 64))
BF16 = DType("bf16", "float", 16)


def pointer_to(pointee: DType) -> DType:
    return DType(f"pointer<{pointee}>", "pointer", 64, pointee)


@cache
def only(dtype: DType) -> DTypes:
    return frozenset([dtype])


@cache
def pointers_to(pointees: DTypes) -> DTypes:
    return frozenset(map(pointer_to, pointees))


@cache
def pointees_of(dtypes: DTypes) -> DTypes:
    return frozenset(each.pointee for each in dtypes if each.pointee)


FP8S = frozenset(DType(f"fp8{kind}", "float", 8) for kind in ("e4nv", "e4b8", "e4b15", "e5", "e5b16"))
BOOL = only(INT1)
INTEGERS = frozenset([INT1, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64])
FLOATS = FP8S | {FP16, BF16, FP32, FP64}
SCALARS = INTEGERS | FLOATS
POINTERS = pointers_to(SCALARS)
ANY = SCALARS | POINTERS
# What a launch makes of a Python integer, and of any argument at all.
LAUNCH_INTEGERS = frozenset([INT32, INT64])
LAUNCH_ARGUMENTS = LAUNCH_INTEGERS | POINTERS | {INT1, UINT64, FP32}

_BY_NAME = {spelling: each for each in SCALARS for spelling in (each.name, each.spelling)}
_BY_NAME |= {f"{each.name[0]}{each.bits}": each for each in INTEGERS} | {"bool": INT1, "u1": INT1}


def named(name: str) -> DType | None:
    """Read `fp16`, `float16`, `tl.float16`, `i32`, `pointer<fp16>` or `*fp16`."""
    if name.startswith(("*", "pointer<")):
        pointee = named(name.removeprefix("*").removeprefix("pointer<").removesuffix(">"))
        return pointee and pointer_to(pointee)
    return _BY_NAME.get(name.removeprefix("tl."))


def sole(dtypes: DTypes) -> DType | None:
    return next(iter(dtypes)) if len(dtypes) == 1 else None


def may_share_ir_type(one: DTypes, other: DTypes) -> bool:
    """The IR has no signs, so of integers only the width must agree."""
    kinds = [{each.bits if each.is_int else each for each in types} for types in (one, other)]
    return not kinds[0].isdisjoint(kinds[1])


def describe(dtypes: DTypes) -> str:
    if dtype := sole(dtypes):
        return dtype.name
    families: Iterable[tuple[str, DTypes]] = (("pointer", POINTERS), ("float", FLOATS), ("int", INTEGERS))
    return next((name for name, members in families if dtypes <= members), "?")


def of_literal(value: int | float) -> DType | None:
    """The type that a Python number gets in a kernel, or None if it is too large for any."""
    if isinstance(value, bool):
        return INT1
    if isinstance(value, int):
        return next((each for each in (INT32, UINT32, INT64, UINT64) if each.holds(value)), None)
    size = abs(value)
    out_of_range = 0 < size < 2.0**-126 or (2 - 2**-23) * 2.0**127 < size < float("inf")
    return FP64 if out_of_range else FP32
