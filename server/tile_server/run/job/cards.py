"""What one multiprocessor of each target has, from the vendors' programming guides."""

from typing import NamedTuple


class Card(NamedTuple):
    """The limits of a target. On AMD a multiprocessor is a compute unit, and a warp is a wavefront."""

    program_shared_kib: int  # The most that one program may ask for.
    shared_kib: int  # For all the programs on one multiprocessor.
    warps: int  # Resident at once.
    programs: int
    processors: int  # Of the best-known card of its kind.

    @property
    def program_shared_bytes(self) -> int:
        return self.program_shared_kib * 1024


_CARDS = {
    "70": Card(96, 96, 64, 32, 80),
    "72": Card(96, 96, 64, 32, 8),
    "75": Card(64, 64, 32, 16, 40),
    "80": Card(163, 164, 64, 32, 108),
    "86": Card(99, 100, 48, 16, 82),
    "87": Card(163, 164, 48, 16, 16),
    "89": Card(99, 100, 48, 24, 128),
    "90": Card(227, 228, 64, 32, 132),
    "100": Card(227, 228, 64, 32, 148),
    "101": Card(227, 228, 48, 24, 20),
    "103": Card(227, 228, 64, 32, 148),
    "110": Card(227, 228, 48, 24, 20),
    "120": Card(99, 100, 48, 24, 170),
    "121": Card(99, 100, 48, 24, 48),
    "gfx908": Card(64, 64, 40, 40, 120),
    "gfx90a": Card(64, 64, 32, 32, 104),
    "gfx942": Card(64, 64, 32, 32, 304),
    "gfx950": Card(160, 160, 32, 32, 256),
    "gfx1100": Card(64, 64, 32, 32, 96),
    "gfx1101": Card(64, 64, 32, 32, 60),
    "gfx1200": Card(64, 64, 32, 32, 32),
    "gfx1201": Card(64, 64, 32, 32, 64),
}


def warp_size_of(target: str) -> int:
    return 64 if target.startswith("hip:gfx9") else 32


def tensor_columns_of(target: str) -> int:
    """How many columns of tensor memory a multiprocessor has, if it has any, as Triton's launcher counts them."""
    return 576 if target == "cuda:107" else 512


def card_of(target: str) -> Card | None:
    """For a target such as `cuda:90` or `hip:gfx942`."""
    return _CARDS.get(target.partition(":")[2])
