"""The one table of ops. Each family's file declares its ops here; signatures and versions come from `api`."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from tile_analysis.model.values import Value
from tile_analysis.ops.arguments import Call

Rule = Callable[[Call], Value]


class Status(StrEnum):
    """How far the verified subset models an op."""

    SUPPORTED = "supported"
    LIMITED = "limited"
    GAP = "gap"


@dataclass(frozen=True)
class Op:
    name: str
    rule: Rule
    status: Status
    limit: str
    # The optional parameters that the subset models.
    modelled: tuple[str, ...]
    # Whether the call does anything besides returning a value.
    effectful: bool


OPS: dict[str, Op] = {}


def op(
    *names: str, status: Status = Status.GAP, limit: str = "", modelled: tuple[str, ...] = (), effectful: bool = False
) -> Callable[[Rule], Rule]:
    def declare(rule: Rule) -> Rule:
        for name in names:
            OPS[name] = Op(name, rule, Status.LIMITED if limit else status, limit, modelled, effectful)
        return rule

    return declare
