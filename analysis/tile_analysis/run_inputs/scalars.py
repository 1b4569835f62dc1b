"""A value for every scalar and a dtype for every tensor, wherever a launch leaves them open.

The integers that addresses and masks depend on are chosen first, by their roles and under the code's conditions.
`argument_types` then chooses the rest. Strides stay open until the tensors' shapes are known.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model import dtypes
from tile_analysis.model.values import Const, Symbolic, TypeValue, Value
from tile_analysis.run_inputs import comment_overrides
from tile_analysis.run_inputs.access_terms import atoms_of, conditions_of
from tile_analysis.run_inputs.argument_kinds import with_kinds
from tile_analysis.run_inputs.argument_parts import (
    descriptor_leaves,
    is_symbolic_integer,
    parts_of,
    tensors_in,
    terms_in,
    unknowns_in,
)
from tile_analysis.run_inputs.argument_types import FLOAT, FLOATS, FP32, choose_types
from tile_analysis.run_inputs.calls import Call, usual_options
from tile_analysis.run_inputs.chosen_values import Chosen, assume_arguments_given, term_under, value_under, values_under
from tile_analysis.run_inputs.integer_roles import IntegerRoles, Sizing
from tile_analysis.run_inputs.planned_kernel import PlannedKernel, argument_terms
from tile_analysis.run_inputs.size_search import choose_values
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import PROGRAM_IDS, DTypeName, DTypeOf, Text
from tile_analysis.symbolic.names import unseen_argument
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import Atom, Term, constant, of_atom
from tile_analysis.verify.variables import shared_leaves


@dataclass(frozen=True)
class Scalars:
    """A launch's arguments with their numbers and dtypes chosen."""

    values: dict[str, Value]  # Only strides, and sizes that nothing reads, are still open in them.
    chosen: dict[Atom, Term]
    general: Trace  # From before the sizes were chosen.
    trace: Trace  # Under `values`.
    open_strides: list[Atom]  # The outer ones first.
    grid: dict[int, Term]  # The axes that count the rows of a tensor whose shape the comment gives.


def choose_scalars(kernel: PlannedKernel, call: Call, sizing: Sizing, witness: Mapping[Atom, int]) -> Scalars:
    """Choose what the launch, the comment and the witness leave open."""
    values, general = _open_arguments(kernel, call)
    unsized, commented = comment_overrides.trace_with_symbols_for_integers(kernel, call, values, general)
    unknowns = _Unknowns(kernel, call, values, general)
    chosen, extents = unknowns.choose(sizing, witness)
    strides = [stride for stride in unknowns.strides if stride not in chosen]
    closed = {}
    for name, value in values.items():
        closed[name] = _typed_if_stride(_as_constant(kernel, name, value, chosen, unknowns.roles), strides)
    closed, trace = choose_types(kernel, call, closed, general)
    floats = itertools.cycle(FLOATS)
    for name, value in values.items():
        if isinstance(value, Symbolic) and closed[name] == Const(FLOAT):
            closed[name] = Const(next(floats))
    return Scalars(
        values=closed,
        chosen=chosen | commented,
        general=unsized,
        trace=trace,
        open_strides=strides,
        grid={PROGRAM_IDS.index(bound.atom): size for bound, size in extents.items() if bound.atom in PROGRAM_IDS},
    )


def _open_arguments(kernel: PlannedKernel, call: Call) -> tuple[dict[str, Value], Trace]:
    """The arguments with nothing chosen but their kinds, and the trace under them."""
    values = with_kinds(kernel, call, comment_overrides.arguments_with_comment(kernel, call))
    trace = kernel.trace(call.kernel, values)
    # The comment may give one argument in terms of another, and that one in terms of a third.
    for _ in range(2):
        if any(term.mentions(Kind.CONSTEXPR) for term in terms_in(*values.values())):
            values = values_under(values, argument_terms(trace))
            trace = kernel.trace(call.kernel, values)
    return values, trace


class _Unknowns:
    """The unknowns in a launch's arguments and grid, sorted into strides, dtypes and the integers to choose now."""

    def __init__(self, kernel: PlannedKernel, call: Call, values: dict[str, Value], general: Trace) -> None:
        self._kernel = kernel
        self._call = call
        self._values = values
        self._general = general
        arguments = argument_terms(general)
        grid = [algebra.substitute(size, arguments) for size in (*(call.grid or ()), *kernel.comment.grid) if size]
        self.roles = IntegerRoles(general, grid, call.facts.conditions)
        # In the order of the parameters, which is usually from the outer axis to the inner.
        self._passed = list(dict.fromkeys(leaf for term in terms_in(*values.values()) for leaf in sorted(term.leaves)))
        self.strides = [leaf for leaf in self._passed if self._is_stride(leaf)]
        self._dtypes = unknowns_in(*[tensor.dtype for tensor in tensors_in(values).values()])
        numbers = terms_in(*[part for _, part in parts_of(values) if is_symbolic_integer(part)])
        # What is only tested for None is no integer.
        needed = shared_leaves(*map(assume_arguments_given, (*numbers, *grid, *call.facts.conditions)))
        needed |= descriptor_leaves(values)
        needed |= self.roles.used.intersection(self._passed)
        self._integers = {leaf for leaf in needed if leaf.op is not Kind.TEXT} - {*self.strides} - self._dtypes

    def _is_stride(self, leaf: Atom) -> bool:
        return leaf in self.roles.strides or (leaf.op is Kind.STRIDE and leaf not in self.roles.used)

    def choose(self, sizing: Sizing, witness: Mapping[Atom, int]) -> tuple[dict[Atom, Term], dict[Term, Term]]:
        """A value for each integer, and the `commented_extents` that went into them."""
        kernel, call, general = self._kernel, self._call, self._general
        witnessed = _witnessed_values(self._integers, witness)
        preferred = self.roles.preferred(self._integers, witnessed, sizing)
        preferred |= _first_modes(general, self._integers)
        preferred |= usual_options(replace(call, values=self._values))
        preferred |= dict.fromkeys(self._dtypes & shared_leaves(*call.facts.conditions), FP32)
        extents = {}
        if call.grid is None:
            tiles = {leaf: value for leaf, value in preferred.items() if leaf in self.roles.tiles}
            extents = comment_overrides.commented_extents(kernel, self._values, general, tiles, self._passed)
        # Where these conflict, the earlier ones win: the witness, then the comment, then the code.
        demands = [algebra.equal(of_atom(leaf), value) for leaf, value in witnessed.items()]
        demands += comment_overrides.equations_for_integers(kernel, call)
        for bound, size in extents.items():
            if bound.leaves <= self._integers and not size.leaves:
                demands.append(algebra.equal(bound, size))
        demands += comment_overrides.tiles_cover_their_axes(general, extents)
        demands += [*call.facts.conditions, *general.conditions, *self.roles.conventions(self._integers)]
        chosen = choose_values(preferred, demands)
        return {leaf: value for leaf, value in chosen.items() if leaf in preferred}, extents


def _witnessed_values(leaves: set[Atom], witness: Mapping[Atom, int]) -> dict[Atom, Term]:
    """The witness's value for each leaf that it has. The check has other symbols than ours for an open parameter."""
    values = {}
    for leaf in leaves:
        unseen = atoms.leaf(Kind.OPAQUE, unseen_argument(leaf.name.shown))
        for key in (leaf, atoms.leaf(Kind.CONSTEXPR, leaf.name), unseen):
            if key in witness:
                values[leaf] = constant(witness[key])
    return values


def _first_modes(trace: Trace, integers: set[Atom]) -> dict[Atom, Term]:
    """For each constexpr that selects a mode, as in `if MODE == "relu"`, the first value that it is compared with."""
    terms = conditions_of(*trace.accesses)
    terms += [value.term for value in trace.values.values() if isinstance(value, Symbolic)]
    equations = atoms_of(terms, Op.EQ)
    modes: dict[Atom, Term] = {}
    for equation in equations:
        if pair := _leaf_and_text(equation):
            modes.setdefault(*pair)
    for equation in equations:
        gap = equation.args[0]
        mode = (gap - gap.offset).atom
        if mode and gap.offset and mode.op in (Kind.PARAMETER, Kind.OPAQUE) and mode not in integers:
            modes.setdefault(mode, constant(-gap.offset))
    return modes


def _leaf_and_text(equation: Atom) -> tuple[Atom, Term] | None:
    """The two sides of an equation between an unknown argument and a string or a dtype."""
    if len(equation.leaves) != 2:
        return None
    text, leaf = sorted(equation.leaves, key=lambda side: side.op is not Kind.TEXT)
    is_argument = leaf.op in (Kind.PARAMETER, Kind.INPUT, Kind.OPAQUE) and not isinstance(leaf, DTypeOf)
    return (leaf, of_atom(text)) if text.op is Kind.TEXT and is_argument else None


def _as_constant(kernel: PlannedKernel, name: str, value: Value, chosen: Chosen, roles: IntegerRoles) -> Value:
    """The argument under the chosen values, as the bool, string, dtype or float that it stands for."""
    result = value_under(value, chosen)
    if not isinstance(value, Symbolic):
        return result
    if isinstance(result, Const):
        is_flag = value.type is None and value.term.atom and roles.is_flag(value.term.atom)
        return Const(bool(result.value)) if is_flag and result.value in (0, 1) else result
    atom = term_under(value.term, chosen).atom
    if isinstance(atom, Text):
        return Const(atom.value)
    if isinstance(atom, DTypeName) and not atom.is_torch and (dtype := dtypes.named(atom.dtype)):
        return TypeValue(dtypes.only(dtype))
    annotated = kernel.parameters[name].annotated
    return Const(FLOAT) if value.type is float or (annotated and annotated.is_float) else result


def _typed_if_stride(value: Value, strides: list[Atom]) -> Value:
    """Mark an open stride as an integer, so that no other kind of value is guessed for it."""
    if isinstance(value, Symbolic) and value.term.leaves and value.term.leaves.issubset(strides):
        return replace(value, type=int)
    return value
