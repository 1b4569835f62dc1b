"""A host tensor in the words of the function that holds it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from tile_analysis.host import tensors
from tile_analysis.host.state import Host
from tile_analysis.host.values import HostTensor, Instance
from tile_analysis.model import dtypes
from tile_analysis.model.values import Choice, Symbolic, Value
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import symbol
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import Atom, Term, of_atom
from tile_analysis.text.wording import shortened

UNKNOWN_PART = "?"
_LONGEST_SIZE = 40


class Description(NamedTuple):
    """What is known of one tensor. A size or a stride that has no name is `?`."""

    dtypes: tuple[str, ...]  # Those that it may have. Empty if it may have any.
    sizes: tuple[str, ...] | None
    strides: tuple[str, ...] | None
    is_contiguous: bool
    dtype_like: str  # The name of another tensor that has its dtype, if that is not known.
    shaped_like: str  # Likewise for its shape, if its rank is not known.

    @property
    def says_something(self) -> bool:
        return bool(self.dtypes or self.sizes is not None or self.is_contiguous or self.dtype_like or self.shaped_like)


def descriptions(
    host: Host, value: Value, names: Mapping[str, Value], earlier: Collection[str]
) -> Iterator[Description]:
    """One for each tensor that a value may be, under the host's facts.

    `names` are the locals that its sizes may be spelt by. It may be likened to a tensor among the `earlier` of them.
    """
    if isinstance(value, Choice):
        is_true = host.facts.decide(value.condition)
        for arm, is_ruled_out in ((value.when_true, is_true is False), (value.when_false, is_true is True)):
            if not is_ruled_out:
                yield from descriptions(host, arm, names, earlier)
    elif tensor := _tensor_in(host, value):
        yield _Describer(host, names).description_of(tensor, earlier)


def _tensor_in(host: Host, value: Value) -> HostTensor | None:
    if isinstance(value, Instance):
        return None
    tensor = tensors.as_tensor(value)
    has_dtype = tensor is not None and tensors.possible_dtypes(host, tensor.dtype) != dtypes.SCALARS
    return tensor if has_dtype else tensors.surely_tensor(host, value)


class _Describer:
    """Spells terms by the locals that hold them: `M` for `x.shape[0]` after `M, N = x.shape`."""

    def __init__(self, host: Host, names: Mapping[str, Value]) -> None:
        self._host = host
        self._tensors = {name: tensor for name, value in names.items() if (tensor := _tensor_in(host, value))}
        self._names: dict[Term, Term] = {}
        for name, value in names.items():
            if isinstance(value, Symbolic) and name not in self._tensors and name != "_":
                term = host.facts.simplify(value.term)
                if term.leaves:
                    self._names.setdefault(term, symbol(Kind.INPUT, name))

    def description_of(self, tensor: HostTensor, earlier: Collection[str]) -> Description:
        host = self._host
        possible = tensors.possible_dtypes(host, tensor.dtype)
        sizes, strides = self._spelt(tensors.sizes_of(host, tensor)), tensors.strides_of(host, tensor)
        is_contiguous = tensors.is_contiguous(host, tensor)
        dtype_like = shaped_like = ""
        for name, other in self._tensors.items():
            if other.name == tensor.name or name not in earlier:
                break  # The locals come in the order of their making, and only an earlier one explains it.
            if possible == dtypes.SCALARS and host.facts.simplify(other.dtype) == host.facts.simplify(tensor.dtype):
                dtype_like = dtype_like or name
            if sizes is None and tensors.have_same_shape(host, tensor, other):
                shaped_like = shaped_like or name
        return Description(
            dtypes=() if possible == dtypes.SCALARS else tuple(sorted(dtype.name for dtype in possible)),
            sizes=sizes,
            strides=self._spelt(strides) if is_contiguous or tensor.strides is not None else None,
            is_contiguous=is_contiguous,
            dtype_like=dtype_like,
            shaped_like=shaped_like,
        )

    def _spelt(self, terms: Sequence[Term] | None) -> tuple[str, ...] | None:
        return None if terms is None else tuple(self._text(self._host.facts.simplify(term)) for term in terms)

    def _text(self, term: Term) -> str:
        named = self._by_names(term)
        has_names = all(leaf.name.shown and leaf.name.shown[0] not in ".[" for leaf in named.leaves)
        return shortened(str(named), _LONGEST_SIZE) if has_names else UNKNOWN_PART

    def _by_names(self, term: Term) -> Term:
        if term in self._names:
            return self._names[term]
        return algebra.map_atoms(term, self._atom_by_names)

    def _atom_by_names(self, atom: Atom) -> Term:
        if named := self._names.get(of_atom(atom)):
            return named
        return algebra.rebuild(atom, list(map(self._by_names, atom.args))) if atom.args else of_atom(atom)
