"""Group the statements that make and move block pointers with the reads that they reach."""

import ast
from dataclasses import dataclass, field

from tile_analysis.migrate.calls import Call, require_plain_arguments
from tile_analysis.migrate.flow import Flow
from tile_analysis.migrate.refusal import CannotConvert


@dataclass(frozen=True)
class Made:
    statement: ast.stmt
    target: str
    base: ast.expr
    shape: list[ast.expr]
    strides: list[ast.expr]
    offsets: list[ast.expr]
    block: list[ast.expr]


@dataclass(frozen=True)
class Moved:
    """A name under any number of `advance` calls."""

    name: ast.Name
    node: ast.expr
    steps: list[list[ast.expr]]  # For each call, its offset on each axis.


@dataclass(eq=False)
class Family:
    """Block pointers that may reach the same read, and so must be rewritten alike."""

    rank: int
    made: list[Made] = field(default_factory=list)
    assigned: list[tuple[ast.stmt, str, Moved]] = field(default_factory=list)
    accesses: list[tuple[Call, Moved]] = field(default_factory=list)
    element_types: list[tuple[ast.Name, ast.Attribute]] = field(default_factory=list)

    @property
    def moves(self) -> list[Moved]:
        return [each[-1] for each in self.assigned] + [each[-1] for each in self.accesses]


def find_families(flow: Flow, calls: dict[ast.AST, Call]) -> list[Family]:
    made = [_made(call, flow) for call in calls.values() if call.op == "make_block_ptr"]
    groups = _groups(flow, calls, made)
    families: dict[frozenset[ast.stmt], Family] = {}
    for each in made:
        family = families.setdefault(groups[each.statement], Family(len(each.block)))
        if family.rank != len(each.block):
            raise CannotConvert(each.statement, f"`{each.target}` may hold blocks of different ranks at one use")
        family.made.append(each)
    for name, origins in flow.reaching.items():
        if known := next((each for each in origins if each in groups), None):
            if any(each not in groups and not _assigns_none(each) for each in origins):
                raise CannotConvert(name, f"`{name.id}` is a block pointer on only some of the paths to here")
            _add_use(families[groups[known]], name, flow, calls)
    seen = {node for family in families.values() for moved in family.moves for node in ast.walk(moved.node)}
    for call in calls.values():
        if (call.op == "advance" or call.has_block_options) and call.pointer not in seen:
            raise CannotConvert(call.node, f"the block pointer of this `{call.op}` is not made in this function")
    return list(families.values())


def _assignment(value: ast.AST, flow: Flow) -> tuple[ast.stmt, str] | None:
    match flow.parents[value]:
        case ast.Assign(targets=[ast.Name(id=name)]) as statement if statement.value is value:
            return statement, name
    return None


def _assigns_none(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and getattr(statement.value, "value", ...) is None


def _made(call: Call, flow: Flow) -> Made:
    require_plain_arguments(call)
    assignment = _assignment(call.node, flow)
    if assignment is None:
        raise CannotConvert(call.node, _escape(call.node, flow, "the result of `make_block_ptr`"))
    block = call.per_axis("block_shape")
    shape, strides, offsets = (call.per_axis(name, len(block)) for name in ("shape", "strides", "offsets"))
    return Made(*assignment, call.required("base"), shape, strides, offsets, block)


def _consumer(node: ast.expr, flow: Flow, calls: dict[ast.AST, Call]) -> Call | None:
    """The call whose pointer this is."""
    parent = flow.parents[node]
    call = calls.get(flow.parents[parent] if isinstance(parent, ast.keyword | ast.Attribute) else parent)
    return call if call and call.op != "make_block_ptr" and call.pointer is node else None


def _advances(name: ast.Name, flow: Flow, calls: dict[ast.AST, Call]) -> tuple[ast.expr, list[Call]]:
    node: ast.expr = name
    found = []
    while (call := _consumer(node, flow, calls)) and call.op == "advance":
        found.append(call)
        node = call.node
    return node, found


def _groups(flow: Flow, calls: dict[ast.AST, Call], made: list[Made]) -> dict[ast.stmt, frozenset[ast.stmt]]:
    """For each statement that binds a block pointer, those of its family."""
    groups = {each.statement: frozenset([each.statement]) for each in made}
    is_growing = True
    while is_growing:
        is_growing = False
        for name, origins in flow.reaching.items():
            group = frozenset(member for each in origins for member in groups.get(each, ()))
            if group and (assignment := _assignment(_advances(name, flow, calls)[0], flow)):
                group |= groups.get(assignment[0], {assignment[0]})
            if any(groups.get(each) != group for each in group):
                groups |= dict.fromkeys(group, group)
                is_growing = True
    return groups


def _add_use(family: Family, name: ast.Name, flow: Flow, calls: dict[ast.AST, Call]) -> None:
    node, advances = _advances(name, flow, calls)
    for each in advances:
        require_plain_arguments(each)
    moved = Moved(name, node, [each.per_axis("offsets", family.rank) for each in advances])
    if assignment := _assignment(node, flow):
        if not advances and any(map(_assigns_none, flow.reaching[name])):
            raise CannotConvert(name, f"`{name.id}` is copied where it may be None")
        family.assigned.append((*assignment, moved))
    elif call := _consumer(node, flow, calls):
        require_plain_arguments(call)
        family.accesses.append((call, moved))
    elif not advances and (element := _element_type(name, flow)):
        family.element_types.append((name, element))
    else:
        raise CannotConvert(node, _escape(node, flow, f"the block pointer `{name.id}`"))


def _element_type(name: ast.Name, flow: Flow) -> ast.Attribute | None:
    chain: list[ast.Attribute] = []
    while isinstance(parent := flow.parents[chain[-1] if chain else name], ast.Attribute):
        chain.append(parent)
    match [each.attr for each in chain]:
        case ["dtype" | "type", "element_ty", "element_ty" | "scalar"]:
            return chain[-1]
        # This is the type of the whole block, which equals no dtype.
        case ["dtype" | "type", "element_ty"] if not isinstance(parent, ast.Compare):
            return chain[-1]
    return None


def _escape(node: ast.expr, flow: Flow, subject: str) -> str:
    parent = flow.parents[node]
    while isinstance(parent, ast.Tuple | ast.keyword):
        parent = flow.parents[parent]
    if isinstance(parent, ast.Return):
        return f"{subject} is returned"
    if isinstance(parent, ast.Call):
        return f"{subject} is passed to `{ast.unparse(parent.func)}`"
    if isinstance(parent, ast.Expr):
        return f"{subject} is computed here and then discarded; assign it, or delete the statement"
    return f"{subject} is not simply assigned to one name, advanced, loaded or stored through"
