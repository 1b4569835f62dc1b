"""What a kernel needs in order to compile, where the launch leaves a dtype or a constexpr open."""

import ast
from collections.abc import Iterator

from tile_analysis.kernel.event_graph import EventGraph, graph_of
from tile_analysis.kernel.events import Event, EventKind
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model import dtypes
from tile_analysis.model.needs import Need, Status, Topic, status_of, tensor_for
from tile_analysis.model.storages import Maker
from tile_analysis.model.values import Descriptor, Tensor, Value, Window, sources_of
from tile_analysis.model.versions import Feature
from tile_analysis.ops.arguments import title_of
from tile_analysis.ops.dot import smallest_sizes
from tile_analysis.ops.elementwise import WIDE_FLOATS
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import DTypeOf, element_size
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import QUOTIENTS, REMAINDERS, Kind, Op
from tile_analysis.symbolic.terms import ONE, Term, constant, of_atom
from tile_analysis.text.memos import once_per_object
from tile_analysis.text.spans import Span
from tile_analysis.verify.aliasing import layout_of
from tile_analysis.verify.contracts.kept_types import tables_in_block_offsets, widened_variables
from tile_analysis.verify.prove.assumptions import few_values

_CHOSEN = Kind.SIZE | Kind.INPUT | Kind.STRIDE
# These give a result of their operands' type.
_KEEPING_DTYPE = ("+", "-", "*", "neg", "[]", ".T", "trans", "where", "abs")
_ATOMICS_THAT_LACK_SOME_FLOATS = ("atomic_add", "atomic_max", "atomic_min")
DESCRIPTOR_ALIGNMENT = 16


@once_per_object
def compile_needs(trace: Trace) -> list[Need]:
    """Those of each event in turn, and then what the kernel asserts or presumes of its constexprs."""
    facts, graph = Facts.of(trace.specialization.conditions), graph_of(trace)
    needs: list[Need] = []
    for event in trace.events:
        if event.kind is not EventKind.OP or not event.operands or event.result is None:
            continue
        if event.op == "arange":
            needs += _power_of_two(event, facts)
        elif event.op == "cast":
            needs += _not_one(event, facts)
        elif event.op == "dot":
            needs += [*_equal_dtypes(trace, graph, event), *_deep_enough(trace, event, facts)]
        elif event.op in _ATOMICS_THAT_LACK_SOME_FLOATS:
            needs += _atomic_dtype(trace, graph, event)
        elif isinstance(event.result, Descriptor):
            needs += _aligned_strides(trace, event, event.result, facts)
        else:
            needs += _wide_float(trace, graph, event)
    return [*needs, *_kept_types(trace, graph), *_narrow_offsets(trace), *_presumed(trace)]


def _is_chosen_by_caller(term: Term) -> bool:
    return bool(term.leaves) and all(leaf.op & _CHOSEN for leaf in term.leaves)


def _power_of_two(event: Event, facts: Facts) -> Iterator[Need]:
    if not isinstance(event.result, Tensor) or not event.result.shape:
        return
    size = event.result.shape[0].term
    if not _is_chosen_by_caller(size) or _is_rounded(size):
        return
    condition, facts = algebra.equal(size, algebra.next_power_of_2(size)), facts.assume(event.guard)
    verdict = facts.decide(condition)
    if values := few_values(facts, size):
        verdict = all(value.bit_count() == 1 for value in values) or None
    is_of_tensor = _follows_a_tensor(size, facts) and not size.mentions(Op.NEXT_POWER_OF_2 | Op.SELECT)
    consequence = "tl.arange does not compile" if is_of_tensor else ""
    template = "{0} == triton.next_power_of_2({0})"
    yield Need(Topic.TILE, template, (size,), "", event.span, status_of(verdict or None), consequence)


def _follows_a_tensor(size: Term, facts: Facts) -> bool:
    """Whether it is made of tensors' sizes, or the wrapper asserts an equation between it and some."""
    equations = (test.atom.args[0] for test in facts.conditions if test.atom and test.atom.op is Op.EQ)
    ties = (gap for gap in equations if size.leaves <= gap.leaves and not gap.mentions(REMAINDERS))
    return any(term.mentions(Kind.SIZE) for term in (size, *ties))


def _is_rounded(size: Term) -> bool:
    """Whether its form makes it a power of two."""
    if len(size.parts) != 1 or size.parts[0][1].bit_count() != 1:
        return False
    for atom in size.atoms:
        is_choice = atom.op in (Op.MIN, Op.MAX, Op.SELECT) or atom.op & QUOTIENTS
        if atom.op is not Op.NEXT_POWER_OF_2 and not (is_choice and all(map(_is_rounded, atom.args[-2:]))):
            return False
    return True


def _not_one(event: Event, facts: Facts) -> Iterator[Need]:
    """`n.to(...)` on an integer argument. A 1 arrives as a constexpr, which has no such method."""
    number, node = event.operands[0], event.node
    if not (isinstance(number, Tensor) and number.maybe_static and number.dtypes <= dtypes.LAUNCH_INTEGERS):
        return
    is_method = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "to"
    if is_method and number.term is not None and _is_chosen_by_caller(number.term):
        status = status_of(facts.assume(event.guard).decide(algebra.negation(algebra.equal(number.term, ONE))))
        consequence = "Triton makes a constexpr of the 1, and `.to(...)` does not compile on that"
        yield Need(Topic.NOT_ONE, "{} != 1", (number.term,), "", event.span, status, consequence)


def is_size_of_one(need: Need) -> bool:
    """Whether it is unchecked that a tensor's size or stride is not 1. Any tensor may have one that is."""
    is_open = need.topic is Topic.NOT_ONE and need.status is Status.UNCHECKED
    return is_open and not need.terms[0].mentions(Kind.INPUT)


def _wide_float(trace: Trace, graph: EventGraph, event: Event) -> Iterator[Need]:
    """An op such as `tl.exp`, which has narrowed its operand's possible types to fp32 and fp64."""
    operand, result = event.operands[0], event.result
    if not (isinstance(operand, Tensor) and isinstance(result, Tensor)) or event.op.startswith("libdevice."):
        return
    if result.dtypes == WIDE_FLOATS and operand.dtypes >= {dtypes.FP16, dtypes.BF16} and len(event.operands) == 1:
        for region in _typed_by(trace, graph, event, operand)[:1]:
            consequence = f"{title_of(event.op)} does not compile for fp16 or bf16"
            template = "{}.dtype in (torch.float32, torch.float64)"
            yield Need(Topic.DTYPE, template, (tensor_for(region),), region, event.span, consequence=consequence)


def _atomic_dtype(trace: Trace, graph: EventGraph, event: Event) -> Iterator[Need]:
    """An atomic that takes a caller's values to a tensor of their dtype, and has no form for some floats of 16 bits."""
    if event.op != "atomic_add":
        template, lacking = "{}.dtype not in (torch.float16, torch.bfloat16)", "fp16 or bf16"
    elif not trace.dialect.surely_has(Feature.BF16_ATOMICS):
        template, lacking = "{}.dtype != torch.bfloat16", "bf16 before Triton 3.4"
    else:
        return
    written = [access.region for access in trace.accesses if access.span == event.span and access.region]
    for region in _typed_by(trace, graph, event, event.argument("val"))[:1]:
        if written and _have_one_dtype(trace, region, written[0]):
            consequence = f"{title_of(event.op)} does not compile for {lacking}"
            yield Need(Topic.DTYPE, template, (tensor_for(region),), region, event.span, consequence=consequence)


def _kept_types(trace: Trace, graph: EventGraph) -> Iterator[Need]:
    for event, value in widened_variables(trace):
        for region in _typed_by(trace, graph, event, value)[:1]:
            consequence = "a variable changes its type to fp32 in a loop or a branch, which does not compile"
            template = "{}.dtype in (torch.float32, torch.float64)"
            place = next(
                (maker.span for operand in event.operands if operand is not value for maker in graph.makers(operand)),
                None,
            )
            yield Need(Topic.DTYPE, template, (tensor_for(region),), region, place, consequence=consequence)


def _narrow_offsets(trace: Trace) -> Iterator[Need]:
    for event, load in tables_in_block_offsets(trace):
        if region := _region_read(trace, load):
            consequence = "the block pointer does not compile, as its offsets must have 32 bits"
            terms = (tensor_for(region),)
            yield Need(Topic.DTYPE, "{}.dtype == torch.int32", terms, region, event.span, consequence=consequence)


def _deep_enough(trace: Trace, dot: Event, facts: Facts) -> Iterator[Need]:
    """A tile that is rounded up from a size may be thinner than `tl.dot` takes."""
    left = dot.operands[0]
    if not isinstance(left, Tensor) or not left.shape:
        return
    facts = facts.assume(dot.guard)
    size = facts.simplify(left.shape[-1].term)
    least = smallest_sizes(trace.dialect, dtypes.sole(left.dtypes) or dtypes.FP16)[1]
    if not _is_chosen_by_caller(size) or facts.interval(size)[0] >= least:
        return
    for rounded in size.walk(Op.NEXT_POWER_OF_2):
        condition = algebra.less(constant(least // 2), rounded.args[0])
        if rounded.mentions(Kind.SIZE) and facts.decide(condition) is None:
            consequence = f"tl.dot does not compile, as it takes an inner size of at least {least}"
            yield Need(Topic.TILE, f"{{}} > {least // 2}", (rounded.args[0],), "", dot.span, consequence=consequence)
            return


def _equal_dtypes(trace: Trace, graph: EventGraph, event: Event) -> Iterator[Need]:
    left, right = event.operands[:2]
    if not (isinstance(left, Tensor) and isinstance(right, Tensor)):
        return
    ours, theirs = _typed_by(trace, graph, event, left), _typed_by(trace, graph, event, right)
    if len(ours) == len(theirs) == 1 and ours != theirs:
        terms = tensor_for(ours[0]), tensor_for(theirs[0])
        if not _have_one_dtype(trace, ours[0], theirs[0]):
            yield Need(Topic.DTYPE, "{}.dtype == {}.dtype", terms, theirs[0], event.span)
    for regions, other in ((ours, right), (theirs, left)):
        # An earlier product is fp32 for all the usual inputs, though it is not for int8 or fp64.
        dtype = dtypes.sole(other.dtypes - {dtypes.INT32, dtypes.FP64}) or dtypes.sole(other.dtypes)
        if len(regions) == 1 and dtype and dtype.is_float and not dtype.is_fp8:
            consequence = f"tl.dot does not compile, as its other operand is {dtype}"
            template = f"{{}}.dtype == torch.{dtype.spelling}"
            yield Need(
                Topic.DTYPE, template, (tensor_for(regions[0]),), regions[0], event.span, consequence=consequence
            )


def _have_one_dtype(trace: Trace, one: str, other: str) -> bool:
    first, second = layout_of(trace, one), layout_of(trace, other)
    return first is not None and second is not None and first.dtype == second.dtype


def _typed_by(trace: Trace, graph: EventGraph, user: Event, value: Value) -> list[str]:
    """The caller's tensors whose open dtypes alone decide a value's. Empty if anything else has a say."""
    if user.guard.mentions(Kind.OPAQUE):
        return []  # The kernel may be testing the dtype.
    makers = typed_by_inputs(graph, value)
    regions = [_region_read(trace, maker) for maker in makers]
    return [] if None in regions else list(dict.fromkeys(filter(None, regions)))


def typed_by_inputs(graph: EventGraph, value: Value) -> list[Event]:
    """The loads and casts of open dtypes that alone decide a value's dtype. Empty if anything else has a say."""
    found: list[Event] = []
    pending, seen = [value], {id(value)}
    while pending:
        current = pending.pop()
        event = graph.producer(current)
        if event is None or not isinstance(current, Tensor) or dtypes.sole(current.dtypes):
            return []
        if event.op in _KEEPING_DTYPE and event.kind in (EventKind.OP, EventKind.OPERATOR):
            operands = event.operands[1:3] if event.op == "where" else event.operands[:2]
            tensors = [operand for operand in operands if isinstance(operand, Tensor) and id(operand) not in seen]
            seen.update(map(id, tensors))
            pending += tensors
        elif event.op in ("load", "cast") and event.kind is EventKind.OP:
            found.append(event)
        else:
            return []
    return found


def _region_read(trace: Trace, load: Event) -> str | None:
    """The parameter that a load's result is read from, if its dtype is up to the wrapper's caller."""
    reads = sources_of(load.result) if load.op == "load" and load.result else ()
    regions = [access.region for access in trace.accesses if access.source in reads]
    layout = layout_of(trace, regions[0]) if len(regions) == 1 else None
    if layout is None:
        return None
    if layout.storage.maker is not Maker.CALLER:
        inputs = (other for other in trace.specialization.layouts if other.storage.maker is Maker.CALLER)
        layout = next((other for other in inputs if other.dtype == layout.dtype), layout)
    # A gradient has the dtype of an input of `forward`, which the backward kernel need not get.
    dtype = layout.dtype.atom
    if layout.storage.maker is not Maker.CALLER and not (isinstance(dtype, DTypeOf) and not dtype.tensor.serial):
        return None
    conditions = trace.specialization.conditions
    is_tested = any(not layout.dtype.leaves.isdisjoint(condition.leaves) for condition in conditions)
    return None if is_tested else layout.parameter


def _aligned_strides(trace: Trace, event: Event, descriptor: Descriptor, facts: Facts) -> Iterator[Need]:
    """The hardware takes only strides that are multiples of 16 bytes."""
    regions = [name for name, value in trace.specialization.arguments if _is_base(value, descriptor)]
    layout = layout_of(trace, regions[0]) if regions else None
    dtype = dtypes.sole(descriptor.elements)
    for stride in (descriptor.strides or ())[:-1]:
        if dtype is not None:
            remainder = algebra.floormod(stride * max(dtype.bits // 8, 1), constant(DESCRIPTOR_ALIGNMENT))
        elif layout is not None:
            remainder = algebra.floormod(stride * of_atom(element_size(layout.dtype)), constant(DESCRIPTOR_ALIGNMENT))
        else:
            continue
        if stride.value is None and not _is_chosen_by_caller(stride):
            continue
        verdict = facts.decide(algebra.equal(remainder))
        if verdict is None and facts.decide(algebra.equal(algebra.floormod(stride, constant(DESCRIPTOR_ALIGNMENT)))):
            verdict = True
        size = str(dtype.bits // 8) if dtype else "{1}.element_size()"
        template = f"({{0}}) * {size} % {DESCRIPTOR_ALIGNMENT} == 0"
        terms = (stride, tensor_for(layout.parameter)) if layout and not dtype else (stride,)
        consequence = "the descriptor's rows are not aligned, and the hardware cannot address them"
        yield Need(Topic.ALIGNMENT, template, terms, "", event.span, status_of(verdict), consequence)


def _is_base(argument: Value, descriptor: Descriptor) -> bool:
    base = descriptor.base.term
    if base is None or not isinstance(argument, Tensor) or argument.dtypes <= dtypes.SCALARS:
        return False
    return argument.term is not None and argument.term.atom in base.atoms


def _presumed(trace: Trace) -> Iterator[Need]:
    """The conditions of `static_assert`s, and the equalities of sizes that the ops need."""
    known = set(trace.specialization.conditions)
    compared = {algebra.equal(one, other): {one, other} for _, one, other in trace.compared}
    for condition in trace.conditions:
        if condition not in known and _is_chosen_by_caller(condition):
            consequence = "two tiles do not have the same shape, and the kernel does not compile"
            if condition in compared:
                place = _where_sizes_meet(trace, compared[condition])
                yield Need(Topic.TILE, "{}", (condition,), span=place, consequence=consequence)
            else:
                yield Need(Topic.TILE, "{}", (condition,))


def _where_sizes_meet(trace: Trace, sizes: set[Term]) -> Span | None:
    """The first step that has each of the sizes on the last axis of an operand."""
    for event in trace.events:
        shapes = [operand.shape for operand in event.operands if isinstance(operand, Tensor)]
        shapes += [operand.block for operand in event.operands if isinstance(operand, Window)]
        if event.kind in (EventKind.OP, EventKind.OPERATOR) and sizes <= {shape[-1].term for shape in shapes if shape}:
            return event.span
    return None
