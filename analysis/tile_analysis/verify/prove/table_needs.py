"""What a proof may ask of an index tensor."""

from collections.abc import Iterable, Iterator, Sequence

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.needs import Need, Topic, tensor_for
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import PROGRAM_IDS, Cell, Dim
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import Op
from tile_analysis.symbolic.terms import ONE, ZERO, Atom, Term, of_atom
from tile_analysis.verify.aliasing import known_fills
from tile_analysis.verify.contracts.naming import can_be_written, program_variable
from tile_analysis.verify.prove.footprints import Footprint, Scene
from tile_analysis.verify.prove.index_tables import outer_cells
from tile_analysis.verify.prove.inequalities import said_not_zero
from tile_analysis.verify.prove.polynomials import coefficient, common_factor


def in_order(table: str) -> Need:
    return Need(Topic.TABLE, "({0}[:-1] <= {0}[1:]).all()", (tensor_for(table),), table)


def not_negative(table: str) -> Need:
    return Need(Topic.TABLE, "{}.min() >= 0", (tensor_for(table),), table)


def not_negative_where(cell: Cell, conditions: Iterable[Term]) -> Need:
    """As `not_negative`. An entry that these conditions test may also be what it is tested against."""
    for condition in conditions:
        gap = said_not_zero(condition)
        factor = gap and coefficient(gap, cell).value
        if gap and factor in (1, -1) and not (marker := of_atom(cell) - gap * (factor or 1)).varies:
            terms = tensor_for(cell.region), marker
            return Need(Topic.TABLE, "(({0} >= 0) | ({0} == {1})).all()", terms, cell.region)
    return not_negative(cell.region)


def with_natural_entries(scene: Scene, footprint: Footprint) -> tuple[Footprint, list[Need]] | None:
    """The footprint where no entry in its address is negative, and those needs. None if the code may contradict one."""
    cells = [
        cell for cell in dict.fromkeys(outer_cells(footprint.offset)) if not footprint.prover.is_natural(of_atom(cell))
    ]
    fills = [fill for cell in cells for fill in known_fills(scene.trace, cell.region)]
    if not all(fill.bounds and fill.bounds[0] >= 0 for fill in fills):
        return None
    narrowed = scene.narrowed(footprint, [algebra.at_most(ZERO, of_atom(cell)) for cell in cells])
    return narrowed, [not_negative_where(cell, footprint.conditions) for cell in cells]


def at_most(table: str, limit: Term) -> Need:
    return Need(Topic.TABLE, "{}.max() <= {}", (tensor_for(table), limit), table)


def one_row(facts: Facts, rows: Term, table: str) -> Need | None:
    """That a batch whose sequences `table` marks out has one row. None unless that is the first size of a tensor."""
    size, is_one = rows.atom, algebra.equal(rows, ONE)
    if not isinstance(size, Dim) or size.axis != 0 or facts.decide(is_one) is False:
        return None
    return Need(Topic.TABLE, "{} is None or {} == 1", (tensor_for(table), rows), table)


def apart(starts: str, lengths: str) -> Need:
    """That each segment ends before the next begins. Either table may have more entries, as offsets often do."""
    template = "all(start + length <= following for start, length, following in zip({0}, {1}, {0}[1:]))"
    return Need(Topic.TABLE, template, (tensor_for(starts), tensor_for(lengths)), starts)


def room_for(trace: Trace, start: Cell, count: Term) -> Need | None:
    """That each segment has room for so many items. None unless only other tables' entries for it decide the count."""
    segment = of_atom(PROGRAM_IDS[0])  # It stands for the segment's number.
    cells = [cell for cell in count.walk(Op.CELL) if isinstance(cell, Cell)]
    if not cells or known_fills(trace, start.region):
        return None
    renamed: dict[Atom, Term] = {}
    for cell in cells:
        distance = (cell.address - start.address).value
        if cell.region == start.region or distance not in (0, 1):
            return None
        renamed[cell] = of_atom(atoms.cell(cell.region, segment + (distance or 0)))
    if algebra.with_results(count, Op.CELL, dict.fromkeys(renamed, ONE)).varies or not can_be_written(trace, count):
        return None
    first, following = (of_atom(atoms.cell(start.region, segment + step)) for step in (0, 1))
    template = f"all({{}} <= {{}} for {program_variable(0)} in range({{}}.numel() - 1))"
    terms = first + algebra.with_results(count, Op.CELL, renamed), following, tensor_for(start.region)
    return Need(Topic.TABLE, template, terms, start.region)


def distinct(cells: Sequence[Cell]) -> Iterator[tuple[Term, Need]]:
    """For entries on which two executions agree: an address on which they then agree too, and what that needs.

    Where a table holds records, as `t[2 * i]` and `t[2 * i + 1]` are one, only whole records are taken to differ.
    """
    for cell in cells:
        row, table = cell.address - cell.address.offset, (tensor_for(cell.region),)
        if not row.parts:
            continue
        width = common_factor([row]).parts[0][1]
        fields = {(other.address - row).value for other in cells if other.region == cell.region}
        if width == 1:
            yield row, Need(Topic.DISTINCT, "{0}.unique().numel() == {0}.numel()", table, cell.region)
        elif fields >= set(range(min(width, len(fields) + 1))):
            template = f"{{0}}.view(-1, {width}).unique(dim=0).numel() == {{0}}.numel()"
            yield row, Need(Topic.TABLE, template, table, cell.region)
