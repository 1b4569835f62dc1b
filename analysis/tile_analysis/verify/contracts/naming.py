"""Putting a need into Python, in the names of the code that makes the launch."""

from collections.abc import Callable, Iterator, Mapping

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.needs import Need
from tile_analysis.model.specializations import Layout, Specialization
from tile_analysis.model.values import Tensor, as_size
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import Cell, Coordinate, LargestEntry, Stride, TensorProperty
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import Atom, Term
from tile_analysis.text.memos import once_per_object

# The text of a leaf, or None if the code at hand has no way to write it.
LeafText = Callable[[Atom], str | None]


def passed_terms(specialization: Specialization) -> dict[tuple[str, str], Term]:
    """What a launch hands to the kernel, by the parameter and the member of it, such as `.shape[0]`."""
    found: dict[tuple[str, str], Term] = {}
    for name, value in specialization.arguments:
        size = as_size(value)
        if term := value.term if isinstance(value, Tensor) else size and size.term:
            found[name, ""] = term
    for layout in specialization.layouts:
        for term, member in _members(layout):
            found.setdefault((layout.parameter, member), term)
    return found


def passed_as(specialization: Specialization) -> dict[Atom, tuple[str, str]]:
    """The same the other way round, for the terms that are one atom."""
    return {term.atom: key for key, term in reversed(passed_terms(specialization).items()) if term.atom}


def _members(layout: Layout) -> Iterator[tuple[Term, str]]:
    for axis, size in (*enumerate(layout.sizes or ()), *layout.asked_sizes):
        yield size, f".shape[{axis}]"
    for axis, stride in enumerate(layout.strides or ()):
        yield stride, f".stride({axis})"
    for stride in layout.asked_strides:
        if isinstance(stride.atom, Stride):
            yield stride, f".stride({stride.atom.axis})"
    yield layout.elements, ".numel()"


def through_arguments(passed: Mapping[Atom, tuple[str, str]], argument_text: Callable[[str], str | None]) -> LeafText:
    """Spell each leaf by what the launch writes for a parameter. Such a text is valid right before the launch."""

    def text_of(leaf: Atom) -> str | None:
        if isinstance(leaf, LargestEntry):
            parameter, member = leaf.region, ".max()"
        elif leaf.op is Kind.REGION:
            parameter, member = leaf.name.shown, ""
        elif leaf in passed:
            parameter, member = passed[leaf]
        else:
            return None
        text = argument_text(parameter)
        return text and text + member

    return text_of


def own_name(leaf: Atom) -> str | None:
    """What the host code has called a leaf, if anything."""
    is_nameless = isinstance(leaf, TensorProperty) and not leaf.tensor.shown
    return None if is_nameless or leaf.varies else leaf.name.shown or None


@once_per_object
def _passed_to(trace: Trace) -> dict[Atom, tuple[str, str]]:
    return passed_as(trace.specialization)


def can_be_written(trace: Trace, term: Term) -> bool:
    """Whether a condition on this term could be read. A proof may not rest on one that could not."""
    if term.mentions(Op.DATA | Op.AT | Kind.GRID | Kind.CARRIED | Kind.LANE | Kind.PASS):
        return False
    return all(_has_text(trace, atom) for atom in term.atoms)


def _has_text(trace: Trace, atom: Atom) -> bool:
    if atom in _passed_to(trace):
        return True
    if atom.args:
        return all(_has_text(trace, inner) for argument in atom.args for inner in argument.atoms)
    return atom.varies or own_name(atom) is not None


def program_variable(axis: int) -> str:
    """What a condition on every program calls the id on one axis."""
    return f"p{axis}"


class _Unwritable(Exception):
    pass


def written(need: Need, text_of: LeafText, named: Mapping[Term, str] | None = None) -> str | None:
    """The need as a Python expression, or None if one of its leaves has no text. `named` terms are written whole."""

    def leaf_text(leaf: Atom) -> str:
        if isinstance(leaf, Coordinate):
            return program_variable(leaf.axis)
        text = leaf.name.shown if leaf.op is Kind.TEXT else text_of(leaf)
        if text is None:
            raise _Unwritable
        return text

    def renamed(atom: Atom) -> Term:
        try:
            return by_its_parts(atom)
        except _Unwritable:
            return atoms.symbol(Kind.INPUT, leaf_text(atom))  # The launch may pass it whole.

    def by_its_parts(atom: Atom) -> Term:
        if isinstance(atom, Cell):
            table, address = leaf_text(atoms.leaf(Kind.REGION, atom.region)), atom.address
            is_vector = len(address.atoms) == 1 and address.parts[-1][1] == 1
            return atoms.symbol(Kind.INPUT, f"{table}{'' if is_vector else '.flatten()'}[{python(address)}]")
        if atom.op is Op.NEXT_POWER_OF_2:
            return atoms.symbol(Kind.INPUT, f"triton.next_power_of_2({python(atom.args[0])})")
        if atom.args:
            return algebra.rebuild(atom, list(map(with_names, atom.args)))
        return atoms.symbol(Kind.INPUT, leaf_text(atom))

    def with_names(term: Term) -> Term:
        return atoms.symbol(Kind.INPUT, named[term]) if named and term in named else algebra.map_atoms(term, renamed)

    def python(term: Term) -> str:
        return str(with_names(term))

    try:
        texts = [(python(term), term.atom) for term in need.terms]
    except _Unwritable:
        return None
    return need.template.format(*[f"({text})" if atom and atom.op is Op.SELECT else text for text, atom in texts])
