"""A value for every scalar and a dtype for every tensor, wherever a launch leaves them open."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import prod

from tile_analysis.interpret.interpreter import Trace
from tile_analysis.launch import tensors
from tile_analysis.launch.values import HostDescriptor, HostTensor
from tile_analysis.model import algebra, dtypes
from tile_analysis.model.facts import Facts
from tile_analysis.model.terms import ONE, Atom, Kind, Term, constant, of_atom, symbol
from tile_analysis.model.values import NONE, UNKNOWN, Const, Symbolic, TupleValue, TypeValue, Value, of_term
from tile_analysis.plan.calls import Call
from tile_analysis.plan.choosing import choose_values
from tile_analysis.plan.extents import axis_bounds
from tile_analysis.plan.indices import index_reads
from tile_analysis.plan.kernels import Subject, argument_terms, errors_in
from tile_analysis.plan.roles import Roles, atoms_of, conditions_of
from tile_analysis.plan.settling import parts_of, settled, settled_term, terms_in
from tile_analysis.plan.wishes import Needed, TensorWish
from tile_analysis.verify.variables import shared_leaves, varies

FLOAT = 0.5
_MOST_REPAIRS = 4
_FP32, _FP16, _INT32 = map(tensors.dtype_term, (dtypes.FP32, dtypes.FP16, dtypes.INT32))
_ON_INTEGERS = (ast.Mod, ast.FloorDiv, ast.LShift, ast.RShift, ast.BitAnd, ast.BitOr, ast.BitXor)
_TENSOR_ONLY = {"dtype", "type"}
_OF_DESCRIPTORS = {"load", "store", "gather", "scatter", "block_shape", "block_type"}


@dataclass(frozen=True)
class Scalars:
    values: dict[str, Value]  # Only strides, and sizes that nothing reads, are still open in them.
    chosen: dict[Atom, Term]
    general: Trace  # From before the sizes were chosen.
    trace: Trace
    open_strides: list[Atom]  # The outer ones first.
    grid: dict[int, Term]  # The axes that count the rows of a tensor whose shape the comment gives.


def _wished_tensor(subject: Subject, name: str, wish: TensorWish, passed: Value | None) -> Value:
    descriptor = passed if isinstance(passed, HostDescriptor) else None
    earlier, dtype = descriptor.tensor if descriptor else passed, tensors.dtype_term(wish.dtype)
    tensor = replace(earlier, dtype=dtype) if isinstance(earlier, HostTensor) else HostTensor(name, dtype)
    if wish.sizes is not None:
        tensor = HostTensor(tensor.storage, dtype, wish.sizes, wish.strides, wish.strides is None, tensor.shaped_like)
    if wish.block is None:
        return HostDescriptor(tensor, UNKNOWN, UNKNOWN, descriptor.block) if descriptor else tensor
    parts = (wish.sizes, tensors.strides_of(subject.host, tensor), wish.block)
    return HostDescriptor(tensor, *[TupleValue(tuple(map(of_term, each or ()))) for each in parts])


def _with_wishes(subject: Subject, call: Call) -> dict[str, Value]:
    values = subject.filled_in(call)
    for name, wish in subject.wishes.values.items():
        if name in subject.parameters:
            passed = settled(values[name], {})
            values[name] = _wished_tensor(subject, name, wish, passed) if isinstance(wish, TensorWish) else wish
    return values


def _is_open(value: Value) -> bool:
    return isinstance(value, Symbolic) and value.type is None and not value.term.mentions(Kind.TEXT)


def _uses(subject: Subject, name: str) -> Iterator[ast.AST]:
    """The nodes of which the parameter is a direct part."""
    for node in subject.definition.nodes:
        if any(isinstance(each, ast.Name) and each.id == name for each in ast.iter_child_nodes(node)):
            yield node


def _takes_an_item(node: ast.AST, name: str) -> bool:
    """`scalar[None, None]` only adds axes."""
    is_of_name = isinstance(node, ast.Subscript) and getattr(node.value, "id", "") == name
    return is_of_name and not any(getattr(each, "value", 0) is None for each in ast.walk(node))


def _by_its_uses(subject: Subject, name: str, value: Symbolic, regions: set[str]) -> Value:
    """For an argument of which not even the kind is known."""
    uses, is_constexpr = list(_uses(subject, name)), subject.parameters[name].is_constexpr
    members = {each.attr for each in uses if isinstance(each, ast.Attribute)}
    calls = [each for each in uses if isinstance(each, ast.Call)]
    if members & _OF_DESCRIPTORS or any(ast.unparse(each.func).endswith("_tensor_descriptor") for each in calls):
        if not any(ast.unparse(each.func).endswith("make_tensor_descriptor") for each in calls):
            raise Needed(name, "fp16[256, 256].descriptor(64, 64)", "it is a descriptor, and its block is not known")
    elif any(getattr(each.func, "id", "") == name for each in calls):
        raise Needed(name, "some_jit_function", "the kernel calls it")
    elif any(_takes_an_item(each, name) for each in uses):
        raise Needed(name, "(1, 2)", "the kernel takes it for a tuple")
    if not is_constexpr and (name in regions or members & _TENSOR_ONLY):
        return tensors.as_tensor(value) or HostTensor(name, symbol(Kind.OPAQUE, f"{name}.dtype"), shaped_like=name)
    is_cast_to = any(getattr(each.func, "attr", "") in ("to", "cast", "zeros") for each in calls)
    if is_constexpr and (is_cast_to or any(getattr(each, "arg", "") in ("dtype", "out_dtype") for each in uses)):
        return TypeValue(dtypes.only(dtypes.FP32))
    return value


def _with_kinds(subject: Subject, call: Call, values: dict[str, Value]) -> dict[str, Value]:
    values = {
        name: each if isinstance(each, Symbolic) else subject.host.named(settled(each, {}), name)
        for name, each in values.items()
    }
    nones = {each.atom.args[0] for each in call.facts.conditions if each.atom and each.atom.op == "is_none"}
    values |= {name: NONE for name, each in values.items() if isinstance(each, Symbolic) and each.term in nones}
    if not any(map(_is_open, values.values())):
        return values
    trace = subject.trace(call.kernel, values)
    regions = {each.region for each in trace.accesses if each.region} | subject.addressed
    regions |= {
        name for name, each in values.items() if getattr(each, "term", constant(0)).atom in subject.host.used_as_tensor
    }
    return {
        name: _by_its_uses(subject, name, each, regions) if isinstance(each, Symbolic) and _is_open(each) else each
        for name, each in values.items()
    }


def _tensors_in(values: Mapping[str, Value]) -> dict[str, HostTensor]:
    parts = (part for name, value in values.items() for part in parts_of(name, value))
    return {name: each for name, each in parts if isinstance(each, HostTensor)}


def choose_scalars(subject: Subject, call: Call, whole_tiles: int, witness: Mapping[str, int]) -> Scalars:
    values = _with_kinds(subject, call, _with_wishes(subject, call))
    general = subject.trace(call.kernel, values)
    # The comment may give one argument in terms of others.
    for _ in range(2):
        if any(term.mentions(Kind.CONSTEXPR) for each in values.values() for term in terms_in(each)):
            values = {name: settled(each, argument_terms(general)) for name, each in values.items()}
            general = subject.trace(call.kernel, values)
    meanings, passed = argument_terms(general), _tensors_in(values)
    unsized, wished = _without_wished_sizes(subject, call, values, general)
    grid = [algebra.substitute(each, meanings) for each in (*(call.grid or ()), *(subject.wishes.grid or ())) if each]
    roles = Roles(general, grid, call.facts.conditions)
    scalars = [part for name, each in values.items() for _, part in parts_of(name, each) if isinstance(part, Symbolic)]
    terms = [term for each in values.values() for term in terms_in(each)]
    ordered = list(dict.fromkeys(leaf for term in terms for leaf in sorted(term.leaves)))
    strides = [each for each in ordered if each in roles.strides or (each.op == Kind.STRIDE and each not in roles.used)]
    open_dtypes = {leaf for each in passed.values() for leaf in each.dtype.leaves if leaf.op != Kind.TEXT}
    integers = shared_leaves(
        *[each.term for each in scalars if each.type in (int, bool)], *grid, *call.facts.conditions
    )
    integers |= {
        leaf
        for each in values.values()
        if isinstance(each, HostDescriptor)
        for t in terms_in(each)
        for leaf in t.leaves
    }
    leaves = {each for each in (roles.used & {*ordered}) | integers if each.op != Kind.TEXT} - {*strides} - open_dtypes
    given = {leaf: constant(witness[key]) for leaf in leaves for key in _witness_keys(leaf) if key in witness}
    preferred = roles.preferred(leaves, given, whole_tiles) | _compared_modes(general, leaves)
    preferred |= dict.fromkeys(open_dtypes & shared_leaves(*call.facts.conditions), _FP32)
    demands = [algebra.equal(of_atom(leaf), each) for leaf, each in given.items()]
    tiles = {leaf: each for leaf, each in preferred.items() if leaf in roles.tiles}
    pairs = dict(_wished_extents(subject, passed, general, tiles, ordered)) if call.grid is None else {}
    wished_grid = {
        int(each.name): size for bound, size in pairs.items() if (each := bound.atom) and each.op == Kind.PROGRAM
    }
    demands += [
        algebra.equal(bound, size) for bound, size in pairs.items() if bound.leaves <= leaves and not size.leaves
    ]
    demands += [*_single_tiles(general, pairs), *call.facts.conditions, *general.conditions, *roles.niceties(leaves)]
    chosen = {leaf: each for leaf, each in choose_values(preferred, demands).items() if leaf in preferred}
    values = {name: _as_constant(subject, name, each, chosen, roles) for name, each in values.items()}
    strides = [each for each in strides if each not in chosen]
    values = {name: _typed_stride(each, strides) for name, each in values.items()}
    values, trace = _typed(subject, call, values, general)
    return Scalars(values, chosen | wished, general if not wished else unsized, trace, strides, wished_grid)


def _without_wished_sizes(
    subject: Subject, call: Call, values: Mapping[str, Value], general: Trace
) -> tuple[Trace, dict[Atom, Term]]:
    """A pass with symbols for the comment's integers, in which a tensor's axes still show, and their values."""
    numbers = {
        name: (symbol(Kind.PARAMETER, name), each.value)
        for name, each in subject.wishes.values.items()
        if name in values and isinstance(each, Const) and type(each.value) is int
    }
    if not numbers:
        return general, {}
    trace = subject.trace(call.kernel, {**values, **{name: of_term(term) for name, (term, _) in numbers.items()}})
    return trace, {term.atom: constant(number) for term, number in numbers.values() if term.atom}


def _wished_extents(
    subject: Subject, passed: Mapping[str, HostTensor], trace: Trace, tiles: Mapping[Atom, Term], order: list[Atom]
) -> Iterator[tuple[Term, Term]]:
    """For each axis of a tensor whose shape the comment gives: what bounds its index, and its size."""
    for access in trace.accesses:
        wish = subject.wishes.values.get(access.region or "")
        if isinstance(wish, TensorWish) and wish.sizes and (sizes := passed[str(access.region)].sizes):
            bounds = axis_bounds(access, tiles, order)
            pairs = zip(bounds, sizes if len(bounds) == len(sizes) else [prod(sizes, start=ONE)], strict=False)
            yield from ((bound, size) for bound, size in pairs if bound and len(bounds) in (1, len(sizes)))


def _single_tiles(trace: Trace, extents: Mapping[Term, Term]) -> Iterator[Term]:
    """A tile that must cover a whole axis is at least as long as the comment makes that axis."""
    for access in trace.accesses:
        for axis, size in enumerate(reversed(access.shape or ())):
            for test in conditions_of(access):
                bound = algebra.lane(axis) + 1 - test.atom.args[0] if test.atom and test.atom.op == "le" else size.term
                if size.term.leaves and not varies(bound) and not (known := extents.get(bound, bound)).leaves:
                    yield algebra.at_most(known, size.term)


def _witness_keys(leaf: Atom) -> tuple[str, ...]:
    return (leaf, Atom(Kind.CONSTEXPR, leaf.name), Atom(Kind.OPAQUE, f"{leaf.name}#argument"))


def _compared_modes(trace: Trace, leaves: set[Atom]) -> dict[Atom, Term]:
    """A constexpr that is only compared with strings or numbers takes the first of them."""
    found: dict[Atom, Term] = {}
    terms = [term for each in trace.accesses for term in conditions_of(each)]
    terms += [each.term for each in trace.values.values() if isinstance(each, Symbolic)]
    for atom in (each for each in atoms_of(terms) if each.op == "eq" and len(each.leaves) == 2):
        text, leaf = sorted(atom.leaves, key=lambda each: each.op != Kind.TEXT)
        if (
            text.op == Kind.TEXT
            and not leaf.name.endswith(".dtype")
            and leaf.op in (Kind.PARAMETER, Kind.INPUT, Kind.OPAQUE)
        ):
            found.setdefault(leaf, of_atom(text))
    for gap in (each.args[0] for each in atoms_of(terms) if each.op == "eq"):
        mode = (gap - gap.offset).atom
        if mode and not mode.args and gap.offset and mode.op in (Kind.PARAMETER, Kind.OPAQUE) and mode not in leaves:
            found.setdefault(mode, constant(-gap.offset))
    return found


def _as_constant(subject: Subject, name: str, value: Value, chosen: Mapping[Atom, Term], roles: Roles) -> Value:
    result, annotated = settled(value, chosen), subject.parameters[name].annotated
    if not isinstance(value, Symbolic):
        return result
    if isinstance(result, Const):
        is_flag = value.type is None and value.term.atom and roles.is_flag(value.term.atom) and result.value in (0, 1)
        return Const(bool(result.value)) if is_flag else result
    term = settled_term(value.term, chosen)
    if term.atom and term.atom.op == Kind.TEXT and not term.atom.name.startswith("torch."):
        dtype = dtypes.named(term.atom.name)
        return TypeValue(dtypes.only(dtype)) if dtype else Const(ast.literal_eval(term.atom.name))
    if value.type is float or (annotated and annotated.is_float):
        return Const(FLOAT)
    return result


def _typed_stride(value: Value, strides: list[Atom]) -> Value:
    is_stride = isinstance(value, Symbolic) and value.term.leaves and value.term.leaves <= {*strides}
    return replace(value, type=int) if is_stride and isinstance(value, Symbolic) else value


def _typed(subject: Subject, call: Call, values: dict[str, Value], general: Trace) -> tuple[dict[str, Value], Trace]:
    """Guess each open type from its use, then change one at a time while that mends type errors."""
    passed, indices = _tensors_in(values), index_reads(general.accesses)
    locks = {
        each.region
        for each in general.accesses
        if each.op in ("atomic_cas", "atomic_xchg", "atomic_and", "atomic_or", "atomic_xor")
    }
    has_dot = any(getattr(node, "attr", "") == "dot" for each in general.entered for node in each.nodes)
    floats = [_FP16, _FP32] if has_dot else [_FP32, _FP16]
    options: dict[Atom | str, list[Term] | list[Value]] = {}
    for name, tensor in passed.items():
        for leaf in (each for each in tensor.dtype.leaves if each.op != Kind.TEXT):
            if leaf not in options or name in indices:
                options[leaf] = [_INT32, *floats] if name in indices or name in locks else [*floats, _INT32]
    for name, value in values.items():
        if _is_open(value):
            options[name] = _plain_guesses(subject, name)

    def under(picks: Mapping[Atom | str, int]) -> tuple[dict[str, Value], Trace]:
        picked = {key: options[key][at] for key, at in picks.items()}
        types = {key: each for key, each in picked.items() if isinstance(key, Atom) and isinstance(each, Term)}
        plain = {key: each for key, each in picked.items() if isinstance(each, Value)}
        trial = {name: plain.get(name) or settled(each, types) for name, each in values.items()}
        return trial, subject.trace(call.kernel, trial, Facts())

    picks = dict.fromkeys(options, 0)
    best = under(picks)
    for _ in range(_MOST_REPAIRS):
        # Operands of one op must often change together.
        trials = [
            {key: at if isinstance(key, Atom) and options[key][0] != _INT32 else picks[key] for key in picks}
            for at in (1, 2)
        ]
        trials += [{**picks, key: at} for key in options for at in range(len(options[key])) if at != picks[key]]
        better = (each for each in trials if errors_in(best[1]) and errors_in(under(each)[1]) < errors_in(best[1]))
        if (found := next(better, None)) is None:
            break
        picks, best = found, under(found)
    return best


def _plain_guesses(subject: Subject, name: str) -> list[Value]:
    """For a scalar that no address and no mask depends on."""
    parameter, uses = subject.parameters[name], list(_uses(subject, name))
    is_tested = all(isinstance(each, ast.If | ast.IfExp | ast.BoolOp | ast.UnaryOp) for each in uses)
    if uses and is_tested and not any(isinstance(getattr(each, "op", None), ast.USub) for each in uses):
        return [Const(False), Const(True)]
    whole = Const(32 if parameter.is_constexpr and parameter.is_size else 3)
    is_counted = any(isinstance(getattr(each, "op", None), _ON_INTEGERS) for each in uses)
    is_integer = parameter.is_size or is_counted or not uses or (parameter.annotated and parameter.annotated.is_int)
    return [whole, Const(FLOAT)] if is_integer else [Const(FLOAT), whole, Const(32)]
