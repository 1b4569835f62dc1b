"""How many of a multiprocessor's warps a kernel can keep resident, by the rules of the vendors' calculators."""

from typing import NamedTuple

from tile_server.run.job.cards import Card, tensor_columns_of

_REGISTERS_PER_QUARTER, _REGISTER_GRAIN = 16384, 256  # An NVIDIA multiprocessor has four register files.
_RESERVED_SHARED_BYTES, _FIRST_TO_RESERVE = 1024, 80  # For each program.


class Demand(NamedTuple):
    """What one program takes."""

    warps: int
    registers: int  # For each thread. On AMD, the vector registers with the accumulators.
    shared: int
    tensor_columns: int = 0


class Occupancy(NamedTuple):
    share: float
    limited_by: str | None


def _rounded_up(count: int, grain: int) -> int:
    return -(-count // grain) * grain


def _warps_that_registers_allow(arch: str, registers: int) -> int:
    if not arch.startswith("gfx"):
        return 4 * (_REGISTERS_PER_QUARTER // _rounded_up(32 * registers, _REGISTER_GRAIN))
    if arch == "gfx908":
        return 4 * (256 // _rounded_up(registers, 4))
    if arch.startswith("gfx9"):
        return 4 * (512 // _rounded_up(registers, 8))
    return 2 * (1536 // _rounded_up(registers, 24))


def occupancy_of(target: str, card: Card, demand: Demand) -> Occupancy:
    arch = target.partition(":")[2]
    if arch.startswith("gfx"):
        shared = _rounded_up(demand.shared, 512)
    elif int(arch) >= _FIRST_TO_RESERVE:
        shared = _rounded_up(demand.shared + _RESERVED_SHARED_BYTES, 128)
    else:
        shared = _rounded_up(demand.shared, 256)
    programs = {
        "warps": card.warps // demand.warps,
        "registers": _warps_that_registers_allow(arch, max(demand.registers, 1)) // demand.warps,
        "shared memory": card.shared_kib * 1024 // max(shared, 1),
        "tensor memory": tensor_columns_of(target) // max(demand.tensor_columns, 1),
        "the number of programs": card.programs,
    }
    limit = min(programs, key=programs.__getitem__)
    share = programs[limit] * demand.warps / card.warps
    return Occupancy(share, limit if share < 1 else None)
