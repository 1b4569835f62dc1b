"""Choosing the sizes of a wrapper's inputs, and following it to the launch again with them.

A *demand* is a condition that the witness, the run comment or the wrapper's own checks put on the inputs. A
*convention* is one that callers are only likely to keep to, and it gives way to any demand.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import permutations
from math import prod

from tile_analysis.host import tensors
from tile_analysis.host.values import HostDescriptor, HostTensor
from tile_analysis.launch.run_comment import CommentedTensor
from tile_analysis.model.values import Const, Symbolic, Value
from tile_analysis.run_inputs.access_terms import atoms_of, operand_of
from tile_analysis.run_inputs.argument_parts import (
    descriptor_leaves,
    is_symbolic_integer,
    leaves_in,
    parts_of,
    tensors_in,
    terms_in,
    unknowns_in,
)
from tile_analysis.run_inputs.argument_types import FP32
from tile_analysis.run_inputs.calls import Call, usual_options
from tile_analysis.run_inputs.chosen_values import Chosen, assume_arguments_given, value_under, values_under
from tile_analysis.run_inputs.integer_roles import IntegerRoles, Sizing, suits_descriptor
from tile_analysis.run_inputs.planned_kernel import argument_terms
from tile_analysis.run_inputs.size_search import choose_values
from tile_analysis.run_inputs.wrapper_launches import WrapperLaunch
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import Dim, owner
from tile_analysis.symbolic.names import Name
from tile_analysis.symbolic.operations import QUOTIENTS, Kind, Op
from tile_analysis.symbolic.terms import ONE, Atom, Term, constant, of_atom
from tile_analysis.verify.variables import shared_leaves

_LARGEST_KEPT = 4  # A size of the example that is no larger is likely a count, as of heads.
_LEAST_DIFFERENCE = 3


def launch_with_chosen_sizes(
    wrapper: WrapperLaunch, sizing: Sizing, witness: Mapping[Atom, int], keeps_example: bool = False
) -> Call:
    """The launch under inputs of our choice. Sizes that the code never reads stay open.

    With `keeps_example`, only the sizes that the run comment changes differ from the example's.
    """
    sizes, call = _WrapperSizes(wrapper, witness), wrapper.call
    chosen = sizes.choose(sizing, keeps_example)
    closed = wrapper.kernel.host.again(call, wrapper.entry._replace(inputs=sizes.inputs_under(chosen)))
    if closed is None:  # These inputs lead elsewhere, so put them into the launch that we have.
        grid = call.grid and tuple(algebra.substitute(size, chosen) for size in call.grid)
        entries = tuple(entry._replace(inputs=values_under(entry.inputs, chosen)) for entry in call.entries)
        closed = replace(call, values=values_under(call.values, chosen), grid=grid, entries=entries)
    return replace(closed, guessed=sizes.guessed_tensors())


class _WrapperSizes:
    """The unknowns of a wrapper's inputs, with their roles in the kernel and the conditions on them."""

    def __init__(self, wrapper: WrapperLaunch, witness: Mapping[Atom, int]) -> None:
        kernel, call = wrapper.kernel, wrapper.call
        self._wrapper = wrapper
        values = kernel.arguments_of(call)
        for name, given in kernel.comment.values.items():
            if name in kernel.parameters and name not in call.values:
                values[name] = given
        self._trace = kernel.trace(call.kernel, values)
        arguments = argument_terms(self._trace)
        self._grid = [algebra.substitute(size, arguments) for size in call.grid or ()]
        self._demands = [*_as_witnessed(wrapper, witness), *_as_commented(wrapper, arguments)]
        self._demands += map(assume_arguments_given, call.facts.conditions)
        self._roles = IntegerRoles(self._trace, self._grid, self._demands)
        self._input_leaves = leaves_in(*wrapper.entry.inputs.values())
        self._parts = [part for _, part in parts_of(call.values)]
        passed_in = {tensor.storage.name for tensor in wrapper.input_tensors}
        # The tensors that the wrapper makes, as opposed to those that it may pass on.
        self._allocated = [
            part for part in self._parts if isinstance(part, HostTensor) and not passed_in & part.storage.candidates
        ]

    def choose(self, sizing: Sizing, keeps_example: bool) -> dict[Atom, Term]:
        """A value for each unknown of the inputs that the code reads."""
        leaves = self._read_leaves()
        preferred = self._preferred(leaves, sizing, keeps_example)
        peers = list(self._peers(leaves))
        for size, model in reversed(peers):  # So that it is the loose size which gives way.
            if model in preferred:
                preferred[size] = preferred[model]
        conventions = [
            *self._differences_leave_work(),
            *self._equal_as_in_example(leaves),
            *(algebra.equal(of_atom(size), of_atom(model)) for size, model in peers),
            *self._rows_suit_descriptors(),
            *self._roles.conventions(leaves),
        ]
        chosen = choose_values(preferred, self._demands + conventions)
        return {leaf: value for leaf, value in chosen.items() if leaf in self._input_leaves or value.value is None}

    def _read_leaves(self) -> set[Atom]:
        """The unknowns of the inputs that the launch depends on. A stride is left for `tensor_shapes` to fit."""
        numbers = terms_in(*self._allocated, *filter(is_symbolic_integer, self._parts))
        read = shared_leaves(*map(assume_arguments_given, numbers))
        read |= descriptor_leaves(self._wrapper.call.values) | self._roles.used
        read -= self._roles.strides - leaves_in(*self._allocated)
        # Code that we cannot see may read any size of a tensor that it gets.
        unseen = self._wrapper.maybe_restricted
        read |= {leaf for leaf in self._input_leaves if leaf.op is Kind.SIZE and {leaf.name, owner(leaf)} & unseen}
        return read & self._input_leaves

    def _preferred(self, leaves: set[Atom], sizing: Sizing, keeps_example: bool) -> dict[Atom, Term]:
        examples, demanded = self._wrapper.examples, shared_leaves(*self._demands)
        example_dtypes = {leaf: value for leaf, value in examples.items() if value.value is None}
        kept = dict(example_dtypes)
        for leaf, value in examples.items():
            is_count = value.value is not None and 0 < value.value <= _LARGEST_KEPT
            if keeps_example or is_count or leaf in self._roles.tiles:
                kept[leaf] = value
        input_dtypes = unknowns_in(*[tensor.dtype for tensor in self._wrapper.input_tensors])
        preferred = dict.fromkeys(input_dtypes & demanded, FP32)
        preferred |= self._roles.preferred((leaves | demanded) - preferred.keys(), kept, sizing)
        preferred |= example_dtypes | usual_options(self._wrapper.call)
        return {leaf: value for leaf, value in preferred.items() if leaf.op is not Kind.TEXT}

    def _differences_leave_work(self) -> Iterator[Term]:
        """A size that is a difference, as that of a convolution's output, leaves something to do."""
        sizes = [*self._grid, *(size for tensor in self._allocated for size in tensor.sizes or ())]
        for size in sizes:
            if size.leaves and any(factor < 0 for _, factor in size.parts):
                yield algebra.at_most(constant(_LEAST_DIFFERENCE), size)
        for quotient in atoms_of(sizes, QUOTIENTS):
            dividend = quotient.args[0]
            signs = {factor > 0 for monomial, factor in dividend.parts if monomial}
            if len(signs) > 1:  # Unlike the `-n` by which `-(-n // block)` rounds up.
                yield algebra.at_most(constant(_LEAST_DIFFERENCE), dividend)

    def _equal_as_in_example(self, leaves: set[Atom]) -> Iterator[Term]:
        """Sizes of different tensors that are equal in the example, and on the same axis, stay equal."""
        examples = self._wrapper.examples
        firsts: dict[tuple[int, Term], Atom] = {}
        for leaf in sorted(leaves & examples.keys()):
            if isinstance(leaf, Dim):
                first = firsts.setdefault((leaf.axis, examples[leaf]), leaf)
                yield algebra.equal(of_atom(leaf), of_atom(first))

    def _peers(self, leaves: set[Atom]) -> Iterator[tuple[Atom, Atom]]:
        """Each size that the kernel does not depend on, with that of a tensor of the same rank on which it does."""
        followed = IntegerRoles(self._trace, self._grid, ()).used - self._roles.strides
        loose = leaves - followed - self._wrapper.examples.keys()
        shapes = [tensor.sizes for tensor in self._wrapper.input_tensors if tensor.sizes]
        for shape, other in permutations(shapes, 2):
            if len(shape) != len(other):
                continue
            for size, model in zip(shape, other, strict=True):
                if size.atom and model.atom and size.atom in loose and model.atom in followed:
                    yield size.atom, model.atom

    def _rows_suit_descriptors(self) -> Iterator[Term]:
        for value in values_under(self._wrapper.call.values, {}).values():
            if isinstance(value, HostDescriptor) and isinstance(value.tensor, HostTensor) and value.tensor.sizes:
                yield suits_descriptor(value.tensor.sizes[-1])

    def inputs_under(self, chosen: Chosen) -> dict[str, Value]:
        """The wrapper's inputs with the chosen values. A flag becomes a bool, and a tensor never a number."""
        inputs = {}
        for name, value in self._wrapper.entry.inputs.items():
            leaf = value.term.atom if isinstance(value, Symbolic) else None
            result = value if leaf in self._wrapper.kernel.host.used_as_tensor else value_under(value, chosen)
            if leaf and self._roles.is_flag(leaf) and isinstance(result, Const) and result.value in (0, 1):
                result = Const(bool(result.value))
            inputs[name] = result
        return inputs

    def guessed_tensors(self) -> frozenset[str]:
        """The tensors with a size that neither the grid nor the kernel depends on. Real callers make those fit."""
        followed = IntegerRoles(self._trace, self._grid, ()).used
        ties = []  # The leaves of each plain equation, such as `x.shape[0] == y.shape[0]`.
        for demand in self._demands:
            for part in algebra.operands(demand):
                gap = operand_of(part, Op.EQ)
                if gap and not any(atom.args for atom in gap.atoms):
                    ties.append(gap.leaves)
        for _ in ties:
            followed = followed.union(*[tie for tie in ties if tie & followed or len(tie) == 1])
        passed = tensors_in(self._wrapper.call.values)
        return frozenset(name for name, tensor in passed.items() if shared_leaves(*tensor.sizes or ()) - followed)


def _as_witnessed(wrapper: WrapperLaunch, witness: Mapping[Atom, int]) -> Iterator[Term]:
    """That the inputs have the values which a witness gives the check's symbols for them."""
    for name, value in wrapper.entry.inputs.items():
        terms: dict[Atom, Term] = {}
        if isinstance(value, Symbolic):
            terms[atoms.leaf(Kind.INPUT, name)] = value.term
        elif isinstance(value, HostTensor) and value.sizes is not None:
            rank = len(value.sizes)
            terms = {atoms.dim(Name(name), axis): value.sizes[axis] for axis in range(-rank, rank)}
            terms[atoms.numel(Name(name))] = prod(value.sizes, start=ONE)
        yield from (algebra.equal(term, constant(witness[leaf])) for leaf, term in terms.items() if leaf in witness)


def _as_commented(wrapper: WrapperLaunch, arguments: Chosen) -> Iterator[Term]:
    """What the comment says of the kernel's arguments, as conditions on the wrapper's inputs."""
    for name, given in wrapper.kernel.comment.values.items():
        if name not in wrapper.call.values:
            continue
        first_part = next((part for _, part in parts_of({name: wrapper.call.values[name]})), None)
        for passed, wanted in _corresponding_terms(first_part, given):
            yield algebra.equal(passed, algebra.substitute(wanted, arguments))


def _corresponding_terms(passed: Value | None, given: Value) -> Iterator[tuple[Term, Term]]:
    """Each number or dtype of an argument, with the one that the comment gives for it."""
    match passed, given:
        case HostTensor(dtype=dtype, sizes=sizes), CommentedTensor(dtype=wanted_dtype, sizes=wanted):
            yield dtype, tensors.dtype_term(wanted_dtype)
            if sizes is None or wanted is None:
                return
            if len(sizes) == len(wanted):
                yield from zip(sizes, wanted, strict=True)
            else:
                yield prod(sizes, start=ONE), prod(wanted, start=ONE)
        case Symbolic(term=term), Symbolic(term=wanted_term):
            yield term, wanted_term
        case Symbolic(term=term), Const(value=int() as number):
            yield term, constant(number)
