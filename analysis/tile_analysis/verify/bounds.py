"""An active lane outside the tensor that a launch passes.

A witness chooses only that tensor's own sizes, and only if the grid, a loop, a tile or a mask follows each of them.
Wrappers seldom assert that two arguments match, or that one is long enough for a fixed index. That is up to callers.
"""

from collections.abc import Iterator, Mapping, Sequence

from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model import algebra
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.algebra import substitute
from tile_analysis.model.facts import Facts
from tile_analysis.model.findings import Code, Finding, Severity
from tile_analysis.model.launches import Layout, contiguous_strides
from tile_analysis.model.terms import ONE, ZERO, Atom, Kind, Term, constant, of_atom
from tile_analysis.model.values import PROGRAM_SOURCES
from tile_analysis.verify.collisions import GUESSED_TILE_SIZES
from tile_analysis.verify.footprints import PRIVATE, footprint, indices_by_stride, is_doubted
from tile_analysis.verify.smt import Solve, is_expressible
from tile_analysis.verify.witnesses import find_model, given, relevant, spelt

_FREE = (Kind.SIZE, Kind.INPUT)


def find_stray_accesses(trace: Trace, solve: Solve) -> Iterator[Finding]:
    layouts = trace.specialization.layouts if trace.specialization.grid else ()
    found = set()
    for access in trace.accesses:
        # A parameter with several layouts is a choice between tensors.
        own = [each for each in layouts if each.parameter == access.region]
        is_new = len(own) == 1 and (access.span, access.calls) not in found
        if is_new and (finding := _stray(trace, access, own[0], solve)):
            found.add((access.span, access.calls))
            yield finding


def _dense_strides(layout: Layout) -> dict[Atom, Term]:
    """Where the strides are the caller's, the caller may pass a contiguous tensor."""
    if layout.sizes is None or layout.strides is None:
        return {}
    names = [each.atom for each in layout.strides]
    dense = contiguous_strides(layout.sizes)
    return {name: stride for name, stride in zip(names, dense, strict=True) if name and name.op == Kind.STRIDE}


def _stray(trace: Trace, access: Access, layout: Layout, solve: Solve) -> Finding | None:
    cells = footprint(trace, access, GUESSED_TILE_SIZES[0])
    # A loop that runs until two values are equal may have ended before the pass that a witness picks.
    if cells is None or cells.guessed or any(atom.op == "eq" for loop in access.loops for atom in loop.running.walk()):
        return None
    facts, strides = Facts.of((*trace.conditions, access.guard)), _dense_strides(layout)

    def prepared(term: Term) -> Term:
        return facts.simplify(substitute(term, strides))

    offset, length = prepared(cells.offset), prepared(_length(layout))
    running = [prepared(each) for each in (*cells.active, *cells.in_grid)]
    limiting = {leaf for each in _bearing_on(offset, running) for leaf in each.leaves if leaf.op not in PRIVATE}
    if limiting != length.leaves or any(leaf.op not in _FREE for leaf in limiting):
        return None
    if any(leaf.op not in PRIVATE for leaf in offset.leaves - limiting):
        return None
    if any(leaf.op not in (*PRIVATE, *_FREE) for each in running for leaf in each.leaves):
        return None
    if not is_expressible(length) or is_doubted(trace, [length]) or _is_plainly_inside(offset, layout, running, facts):
        return None
    conditions = [*running, algebra.disjunction(algebra.less(offset, ZERO), algebra.at_most(length, offset))]
    private = {leaf for each in conditions for leaf in each.leaves if leaf.op in PRIVATE}
    conditions += [algebra.at_most(ZERO, of_atom(leaf)) for leaf in sorted(private)]
    conditions += relevant([substitute(each, strides) for each in cells.assumed], conditions)
    model = find_model(conditions, solve, shrink=True)
    return None if model is None else _finding(access, offset, length, model)


def _length(layout: Layout) -> Term:
    if layout.sizes is None or layout.strides is None:
        return layout.elements
    return sum(((size - ONE) * stride for size, stride in zip(layout.sizes, layout.strides, strict=True)), ONE)


def _bearing_on(offset: Term, conditions: Sequence[Term]) -> list[Term]:
    """The conditions that limit a lane, a pass or a program id of the offset."""
    parts = [part for each in conditions for part in algebra.operands(each, "and")]
    private = {leaf for leaf in offset.leaves if leaf.op in PRIVATE}
    return [each for each in parts if not private.isdisjoint(each.leaves)]


def _is_plainly_inside(offset: Term, layout: Layout, running: Sequence[Term], launch: Facts) -> bool:
    """Spares the solver the usual access, whose mask or grid bounds each index by its size in so many words."""
    sizes = [launch.simplify(each) for each in layout.sizes or (layout.elements,)]
    indices, facts = indices_by_stride(offset), Facts.of(running)
    for size, stride in zip(sizes, contiguous_strides(sizes), strict=True):
        if len(stride.parts) != 1 or stride.parts[0][1] != 1:
            return False
        index = indices.pop(stride.parts[0][0], ZERO)
        if index != ZERO and not (facts.decide(algebra.less(index, size)) and facts.interval(index)[0] >= 0):
            return False
    return not indices


def _finding(access: Access, offset: Term, length: Term, model: Mapping[Atom, int]) -> Finding:
    values = {atom: constant(value) for atom, value in model.items()}
    sizes = [(of_atom(leaf), model[leaf]) for leaf in sorted(length.leaves) if leaf in model]
    cell, count = substitute(offset, values), substitute(length, values)
    verb = "reads" if access.effect is Effect.READ else "writes"
    message = (
        f"{given(sizes)}program {spelt(model.get(each, 0) for each in PROGRAM_SOURCES)} {verb} "
        f"{access.region}[{cell}], but the tensor spans {count} element{'' if count == ONE else 's'}"
    )
    remedy = "list the axis in `boundary_check`" if access.axes else "mask the lanes that are outside"
    advice = f"{remedy}, or assert in the wrapper the sizes that the kernel needs"
    return Finding(Code.OUT_OF_BOUNDS, Severity.WARNING, access.span, message, help=advice, calls=access.calls)
