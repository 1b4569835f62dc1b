"""`tl.store(p, tl.load(p) + x)` into `tl.atomic_add(p, x)`. The load may have a statement of its own."""

import ast
from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose, removal, spelling
from tile_analysis.ide.cursor import Cursor, values_of
from tile_analysis.ide.scopes import Scopes
from tile_analysis.index.definitions import Definition
from tile_analysis.interpret.calls import op_called
from tile_analysis.model import dtypes
from tile_analysis.model.findings import Code, Finding
from tile_analysis.model.values import External, Tensor
from tile_analysis.syntax.trees import names_bound_by
from tile_analysis.text.edits import Edit, edited

# Every version and target can add these atomically.
_ADDABLE = {"fp16", "fp32", "fp64", "int32", "int64", "uint32", "uint64"}


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    function, span = spelling(cursor, "atomic_add"), finding.span.fragment.span
    if finding.code not in (Code.STORE_RACE, Code.READ_WRITE_RACE) or function is None or cursor.kernel is None:
        return
    definition = cursor.kernel.definition
    for statement in (each for each in definition.nodes if isinstance(each, ast.Expr)):
        store = statement.value
        if not isinstance(store, ast.Call) or len(store.args) not in (2, 3) or not _calls(cursor, store, "store"):
            continue
        total = store.args[1]
        if not isinstance(total, ast.BinOp) or not isinstance(total.op, ast.Add) or "#" in edited(span(total)):
            continue
        for old, addend in ((total.left, total.right), (total.right, total.left)):
            apart = _load_apart(definition, old, statement, store)
            load = apart.value if apart else old
            if finding.span in (span(store), span(load)) and _reads_what_is_stored(cursor, load, store):
                edits = [Edit(span(store.func), function), Edit(span(total), edited(span(addend)))]
                yield Action("Add atomically", Purpose.FIX, edits + ([removal(span(apart))] if apart else []))
                return


def _load_apart(definition: Definition, old: ast.expr, statement: ast.stmt, store: ast.Call) -> ast.Assign | None:
    """The assignment of the old value, if only this sum uses it and the address is the same there."""
    if not isinstance(old, ast.Name):
        return None
    bindings, scopes = definition.local_bindings.get(old.id, []), Scopes(definition)
    uses = sum(isinstance(each, ast.Name) and each.id == old.id for each in definition.nodes)
    source = bindings[0] if len(bindings) == 1 and uses == 2 else None
    if not isinstance(source, ast.Assign) or names_bound_by(source) != [old.id]:
        return None
    # Across a loop's edge, one read would stand for many additions.
    blocks = (
        getattr(each, field, None) for each in (definition.node, *definition.nodes) for field in ("body", "orelse")
    )
    is_beside = any(isinstance(each, list) and source in each and statement in each for each in blocks)
    return source if is_beside and all(scopes.can_move(x, statement, source) for x in _place(store, 2)) else None


def _calls(cursor: Cursor, call: ast.Call, op: str) -> bool:
    function = cursor.value_of(call.func)
    return isinstance(function, External) and op_called(function) == op


def _place(call: ast.Call, mask_at: int) -> list[ast.expr]:
    """The pointer, and the mask if there is one."""
    masks = (*call.args[mask_at : mask_at + 1], *(each.value for each in call.keywords if each.arg == "mask"))
    return [*call.args[:1], *masks]


def _reads_what_is_stored(cursor: Cursor, load: ast.expr, store: ast.Call) -> bool:
    if not isinstance(load, ast.Call) or not _calls(cursor, load, "load"):
        return False
    if any(each.arg != "mask" for each in store.keywords) or any(x.arg not in ("mask", "other") for x in load.keywords):
        return False
    if list(map(ast.dump, _place(load, 1))) != list(map(ast.dump, _place(store, 2))):
        return False
    pointers = [value for _, value in values_of(cursor.runs, store.args[0])]
    loaded = [dtypes.sole(value.dtypes) for _, value in values_of(cursor.runs, load) if isinstance(value, Tensor)]
    return all(isinstance(each, Tensor) for each in pointers) and all(each.name in _ADDABLE for each in loaded if each)
