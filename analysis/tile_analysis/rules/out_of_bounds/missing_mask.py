"""An access that lacks the mask, the boundary check or the clamp that its index has elsewhere."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.rules.out_of_bounds import OUT_OF_BOUNDS
from tile_analysis.rules.out_of_bounds.flag_cases import under_each_flag
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import Load, lane_leaf
from tile_analysis.symbolic.operations import QUOTIENTS, Kind, Op
from tile_analysis.symbolic.terms import ZERO, Atom, Term, of_atom, of_parts
from tile_analysis.text.memos import once_per_object
from tile_analysis.text.spans import Span
from tile_analysis.verify.aliasing import reached
from tile_analysis.verify.counterexample.exact_accesses import GUESSED_TILE_SIZES
from tile_analysis.verify.counterexample.sketches import Sketch
from tile_analysis.verify.counterexample.witnesses import Search, Witness
from tile_analysis.verify.edges import Edge, address_edges, edges_in, lanes_of, on_last_axis, step_of
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.prove.polynomials import coefficient, divided, split_multiples
from tile_analysis.verify.solver import Solver

_PARAMETERS = Kind.PARAMETER | Kind.CONSTEXPR


class _Lack(NamedTuple):
    """An index of an access that another access keeps below a size, and this one does not."""

    edge: Edge
    position: Term
    lane: Atom | None  # None for a row that a loop or a constant picks, inside the tile that the edge is on.

    @property
    def is_inside(self) -> Term:
        return algebra.less(self.position, self.edge.size)

    @property
    def tile_start(self) -> Term:
        return self.edge.position - algebra.lane(0)


def _lacks(trace: Trace, access: Access, edges: Collection[Edge]) -> Iterator[_Lack]:
    offset = access.offset
    if offset is None:
        return
    for edge in edges:
        lanes = [lane for lane, tile in lanes_of(access.shape) if tile == edge.tile]
        along = [lane for lane in lanes if step_of(on_last_axis(offset, lane), edge.position, lane_leaf(0))]
        for lane in along:
            if algebra.negation(edge.on(lane)) in algebra.operands(access.mask):
                continue  # It takes the part beyond the edge from another tensor, as a concatenation does.
            if edge.on(lane) not in algebra.operands(access.mask) and not _has_own_bound(trace, access, lane, edge):
                yield _Lack(edge, on_last_axis(edge.position, lane), lane)
        if not along and (row := _row_in_tile(access, offset, edge)):
            yield _Lack(edge, row, None)


def _has_own_bound(trace: Trace, access: Access, lane: Atom, wanted: Edge) -> bool:
    """Whether the mask may keep the lane below some size. A bound by a counter or by another lane does not."""
    edges = {edge.on(lane): edge for own, edge in edges_in(access.mask, access.shape) if own is lane}
    for member in algebra.operands(access.mask):
        if lane not in member.leaves or _is_local_bound(edges.get(member), wanted) or _is_either_bound(access, member):
            continue
        is_comparison = member.atom is not None and member.atom.op is Op.LE
        sizes = (edges[member].size if member in edges else member).leaves - trace.per_pass
        if not is_comparison or (member in edges and edges[member].size.mentions(Op.DATA)):
            return True
        if any(not leaf.varies for leaf in sizes) and (
            member in edges or coefficient(member.atoms[0].args[0], lane).value != -1
        ):
            return True
    return False


def _is_local_bound(own: Edge | None, wanted: Edge) -> bool:
    """Whether it holds the bare lane against the size of the whole axis, which stops nothing after the first tile."""
    return own is not None and own.size == wanted.size and own.position == algebra.lane(0) != wanted.position


def _is_either_bound(access: Access, member: Term) -> bool:
    """Whether it joins the edges of different axes with `|`, so that each lets the other's lanes through."""
    ways = algebra.operands(member, Op.OR)
    lanes = {lane for way in ways for lane, _ in edges_in(way, access.shape)}
    return len(ways) == len(lanes) > 1


def _row_in_tile(access: Access, offset: Term, edge: Edge) -> Term | None:
    """The index `start + i`, if the access takes single rows of the edge's tile, such as each in turn or the last."""
    start = edge.position - algebra.lane(0)
    variables = [atom for atom in start.atoms if atom.varies]
    if len(variables) != 1:
        return None
    stride = step_of(offset, start, variables[0])
    if stride is None or (stride.value is not None and access.shape != ()):
        return None
    scaled, _ = split_multiples(offset - start * stride, stride)
    if scaled.mentions(Kind.LANE):
        return None
    within = of_parts(tuple(part for part in scaled.parts if _is_within_tile(part[0], edge, access)))
    bounding = (access.mask, *(loop.running for loop in access.loops))
    is_bounded = any(
        not edge.size.leaves.isdisjoint(term.leaves)
        for term in bounding
        if term.mentions(Kind.PASS) or not term.mentions(Kind.LANE)
    )
    return start + within if within != ZERO and within.value is None and not is_bounded else None


def _is_within_tile(monomial: tuple[Atom, ...], edge: Edge, access: Access) -> bool:
    """Whether a part of an index is a number, a loop's counter, or the size of a tile."""
    if len(monomial) != 1:
        return not monomial
    return monomial[0].op is Kind.PASS or monomial[0] in (*edge.tile.atoms, *edge.position.atoms)


def _unchecked_axes(access: Access) -> Iterator[Edge]:
    """The edges that a block pointer's own shape draws at a loaded length, and that the access does not check."""
    for axis in access.axes:
        if not axis.checked and axis.extent.mentions(Op.DATA) and axis.position.mentions(Kind.PROGRAM | Kind.PASS):
            yield from (edge for _, edge in edges_in(algebra.less(axis.position, axis.extent), access.shape))


def _edges_of_loops(access: Access) -> Iterator[Edge]:
    """The edge of a loop over tiles, if the access holds its bare lane against the loop's end."""
    for _, local in edges_in(access.mask, access.shape):
        for loop in access.loops if local.position == algebra.lane(0) else ():
            test = loop.running.atom
            start = test.args[0] + local.size - 1 if test and test.op is Op.LE else ZERO
            if start == local.tile * of_atom(loop.passes):
                yield local._replace(position=start + local.position)
            elif loop.running == algebra.less(of_atom(loop.passes), _count_of_tiles(local)):
                yield local._replace(position=local.tile * of_atom(loop.passes) + local.position)


def _count_of_tiles(edge: Edge) -> Term:
    return algebra.div(edge.size + edge.tile - 1, edge.tile)


def _edges_of_gather(access: Access) -> Iterator[Edge]:
    """The edges of an access whose address is looked up in a table, which is read along the same index."""
    if access.offset is not None and access.offset.mentions(Op.DATA):
        tables = [atom for atom in access.offset.atoms if isinstance(atom, Load)]
        for lane, edge in edges_in(access.mask, access.shape):
            if edge.position.mentions(Kind.PROGRAM | Kind.PASS) and any(lane in table.leaves for table in tables):
                yield edge


def _edges_of(access: Access) -> list[Edge]:
    own = (edge for edge, _ in address_edges(access))
    return [*own, *_unchecked_axes(access), *_edges_of_loops(access), *_edges_of_gather(access)]


@once_per_object
def _all_edges(trace: Trace) -> list[Edge]:
    return list(dict.fromkeys(edge for access in reached(trace) for edge, _ in address_edges(access)))


def sizes_masked_elsewhere(trace: Trace, access: Access) -> list[Term]:
    """The sizes that other accesses keep this one's lanes below. The author cannot be taking them for round."""
    return [lack.edge.size for lack in _lacks(trace, access, _all_edges(trace)) if lack.lane]


def lanes_masked_elsewhere(trace: Trace, access: Access) -> list[tuple[Term, Term]]:
    """As `sizes_masked_elsewhere`, each as the index of the lane with that size."""
    return [(lack.position, lack.edge.size) for lack in _lacks(trace, access, _all_edges(trace)) if lack.lane]


def bounds_lacked(trace: Trace, access: Access, neighbours: Collection[Access]) -> list[Term]:
    """The conditions that the neighbours' masks put on this access's indices, and its own does not."""
    edges = dict.fromkeys(edge for neighbour in neighbours for edge in _edges_of(neighbour))
    return [lack.is_inside for lack in _lacks(trace, access, edges)]


def unmasked_beside_masked(inquiry: Inquiry, solver: Solver) -> Iterator[Finding]:
    """A finding for each access that lacks a neighbour's mask. With no launch, that is all that tells a size."""
    accesses = reached(inquiry.trace)
    reported: set[tuple[Span, tuple[Span, ...]]] = set()
    for case in (accesses, *under_each_flag(accesses, inquiry.facts)):
        yield from _unmasked_among(inquiry, case, reported, solver)


def _unmasked_among(
    inquiry: Inquiry, accesses: list[Access], reported: set[tuple[Span, tuple[Span, ...]]], solver: Solver
) -> Iterator[Finding]:
    """Those of one case of the trace. It skips the places in `reported`, and adds its own."""
    users: dict[Edge, list[Access]] = {}
    for access in accesses:
        for edge in _edges_of(access):
            if (
                _is_an_extent(edge)
                and not _is_part_of_tile(edge, accesses)
                and (edge in users or not _is_whole_axis(edge, accesses))
            ):
                users.setdefault(edge, []).append(access)
    for access in accesses:
        if (access.span, access.calls) in reported:
            continue
        for lack in _lacks(inquiry.trace, access, users):
            if _has_rows_of_whole_tiles(access, lack):
                continue
            if _may_be_fast_path(access, lack, users[lack.edge], accesses) or _may_be_kept_by_branch(
                access, lack, users[lack.edge]
            ):
                continue
            masked = [other for other in users[lack.edge] if lack.edge not in _unchecked_axes(other)]
            if finding := _witnessed(inquiry, access, lack, masked[0] if masked else access, solver):
                reported.add((access.span, access.calls))
                yield finding
                break


def _is_an_extent(edge: Edge) -> bool:
    """Whether the size is a parameter, a product or a part of some, or the length of a sequence that is loaded."""
    if edge.size == edge.tile:
        return False  # It is what is left of a window's own test, such as `W - B + length + lane < W`.
    if edge.size.offset or not 0 < len(edge.size.parts) <= 2:
        return False
    if edge.size.mentions(Op.DATA):
        return all(isinstance(atom, Load) or atom.op is Op.SELECT or atom.op & _PARAMETERS for atom in edge.size.atoms)
    if len(edge.size.parts) != 1 or edge.size.parts[0][1] < 0:
        return False
    return all(atom.op & (_PARAMETERS | QUOTIENTS) for atom in edge.size.atoms) and all(
        leaf.op & _PARAMETERS for leaf in edge.size.leaves
    )


def _is_part_of_tile(edge: Edge, accesses: Collection[Access]) -> bool:
    """Whether a piece of fixed size is kept inside a larger tile, which is a power of two and so holds whole pieces."""
    tiles = (size.term for access in accesses for size in access.shape or ())
    return edge.tile.value is not None and edge.size in tiles


def _is_whole_axis(edge: Edge, accesses: Collection[Access]) -> bool:
    """Whether a bare `tl.arange(0, D)` may be all of some axis: `D` is the length of a row, as in `rows * D + columns`.

    Another `tl.arange(0, D)` has the same term, and a mask on that one says nothing about this one.
    """
    if edge.position != algebra.lane(0):
        return False
    offsets = [(access.offset, lane) for access in accesses if access.offset for lane, _ in lanes_of(access.shape)]
    return edge.tile.value is None and any(
        divided(coefficient(offset, lane), edge.tile) not in (None, ZERO) for offset, lane in offsets
    )


def _has_rows_of_whole_tiles(access: Access, lack: _Lack) -> bool:
    """Whether the tensor is padded by the kernel's own account, as in `row * PADDED + tl.arange(0, PADDED)`."""
    tile = lack.edge.tile.atom
    if access.offset is None or lack.lane is None or tile is None or lack.edge.position != algebra.lane(0):
        return False
    rows = coefficient(access.offset, tile)
    return coefficient(access.offset, lack.lane).value == 1 and rows.varies and not rows.mentions(Kind.PASS)


def _may_be_fast_path(access: Access, lack: _Lack, neighbours: list[Access], accesses: list[Access]) -> bool:
    """Whether a flag chooses between this access and masked ones, as `if EVEN_K:` does."""
    if lack.lane in access.mask.leaves:
        return False
    unmet = set(map(algebra.negation, algebra.operands(access.guard)))
    otherwise = [other for other in accesses if not unmet.isdisjoint(algebra.operands(other.guard))]
    has_twin = any(other.region == access.region and other.mask != access.mask for other in otherwise)
    return has_twin or all(other in otherwise for other in neighbours)


def _may_be_kept_by_branch(access: Access, lack: _Lack, neighbours: list[Access]) -> bool:
    """Whether a branch that we cannot relate to the size may be what keeps the access inside."""
    own = lack.position.leaves | lack.edge.size.leaves | lack.edge.tile.leaves
    for test in algebra.operands(access.full_path):
        is_shared = all(test in algebra.operands(other.full_path) for other in neighbours)
        is_related = any(leaf.varies or leaf in lack.edge.size.leaves for leaf in test.leaves & own)
        if is_related and not is_shared and any(leaf.op is not Kind.CONSTEXPR for leaf in test.leaves - own):
            return True
    return False


def _witnessed(inquiry: Inquiry, access: Access, lack: _Lack, neighbour: Access, solver: Solver) -> Finding | None:
    """The finding, if the index can reach the size in a tile that starts inside, as all do under a grid that fits."""
    size = lack.edge.size
    claims = [algebra.less(lack.tile_start, size), algebra.equal(lack.position, size)]
    needs_later_pass = lack.lane in access.mask.leaves and lack.position.mentions(Kind.PASS)
    is_plain = not (access.loops[1:] or needs_later_pass or size.mentions(Op.DATA))
    if lack.lane and is_plain and inquiry.exact_trace.of(access):
        witness = _at_each_tile_size(inquiry, access, claims, solver)
        if witness is None:
            return None
        who = f"{witness.given}lane {witness.lane(len(access.shape or ()))} of program {witness.program()}"
        return _finding(access, lack, neighbour, who, witness.choices)
    sketch = Sketch(inquiry, access, access.shape)
    in_tile = [algebra.at_most(ZERO, lack.position - lack.tile_start)]
    if not sketch.find([access.mask, *claims, *in_tile], solver, sizes=[size]):
        return None
    return _finding(access, lack, neighbour, f"with {_named(size)}={sketch.value(size)}, this", None)


def _at_each_tile_size(inquiry: Inquiry, access: Access, claims: list[Term], solver: Solver) -> Witness | None:
    witnesses = []
    for tile_size in GUESSED_TILE_SIZES:
        exact = inquiry.exact_trace.of(access, tile_size)
        if exact is None:
            return None
        witness = Search(exact, [*exact.running, *map(exact.prepared, claims)]).witness(solver)
        if witness is None:
            return None
        witnesses.append(witness)
    return witnesses[0]


def _named(size: Term) -> str:
    """A parameter's name. A length that may be loaded goes by the parameter that it takes the place of."""
    arms = [arm for atom in size.walk(Op.SELECT) for arm in atom.args[1:]]
    plain = [arm for arm in (size, *arms) if arm.atom is not None and not arm.atom.args]
    if plain:
        return str(plain[0])
    return "length" if size.mentions(Op.DATA) else str(size)


def _finding(
    access: Access, lack: _Lack, neighbour: Access, who: str, witness: tuple[tuple[Atom, int], ...] | None
) -> Finding:
    verb, size = access.effect.verb, _named(lack.edge.size)
    remedy = "list the axis in `boundary_check`" if access.axes else f"mask it with `< {size}` too"
    if lack.lane is None:
        remedy = f"clamp the index or the loop to `{size}`"
    why, note = "another access masks off", f"the same index is kept below `{size}` at {{place}}"
    if lack.edge in _edges_of_loops(access):
        why, note = "its mask lets through", f"the mask at {{place}} holds only the lane against `{size}`"
        remedy = "add the start of the tile to the index in the mask"
    elif neighbour is access:
        why, note = "is beyond the block pointer's shape", "the shape is loaded, and is not checked at {place}"
    return Finding(
        OUT_OF_BOUNDS,
        Severity.WARNING,
        access.span,
        f"{who} {verb} {access.region} at an index of `{size}`, which {why}",
        help=f"{remedy}, unless this tensor is padded to whole tiles",
        notes=(Note(note, neighbour.span),),
        calls=access.calls,
        witness=witness,
        cause=lack.edge.size,
    )
