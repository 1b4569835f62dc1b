"""`tl.store(p, tl.load(p) + x)` into `tl.atomic_add(p, x)`."""

import ast
from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose, spelling
from tile_analysis.ide.cursor import Cursor, values_of
from tile_analysis.interpret.calls import op_called
from tile_analysis.model import dtypes
from tile_analysis.model.findings import Code, Finding
from tile_analysis.model.values import External, Tensor
from tile_analysis.text.edits import Edit, edited

# Every version and target can add these atomically.
_ADDABLE = {"fp16", "fp32", "fp64", "int32", "int64", "uint32", "uint64"}


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    if finding.code not in (Code.STORE_RACE, Code.READ_WRITE_RACE):
        return
    store = next((each for each in cursor.nodes if isinstance(each, ast.Call) and _calls(cursor, each, "store")), None)
    function, span = spelling(cursor, "atomic_add"), finding.span.fragment.span
    if store is None or function is None or len(store.args) != 2 or any(each.arg != "mask" for each in store.keywords):
        return
    total = store.args[1]
    if not isinstance(total, ast.BinOp) or not isinstance(total.op, ast.Add) or "#" in edited(span(total)):
        return
    for load, addend in ((total.left, total.right), (total.right, total.left)):
        if isinstance(load, ast.Call) and _reads_what_is_stored(cursor, load, store):
            edits = [Edit(span(store.func), function), Edit(span(total), edited(span(addend)))]
            yield Action("Add atomically", Purpose.FIX, edits)
            return


def _calls(cursor: Cursor, call: ast.Call, op: str) -> bool:
    function = cursor.value_of(call.func)
    return isinstance(function, External) and op_called(function) == op


def _reads_what_is_stored(cursor: Cursor, load: ast.Call, store: ast.Call) -> bool:
    if not _calls(cursor, load, "load") or len(load.args) != 1:
        return False
    read = [load.args[0], *(each for each in load.keywords if each.arg != "other")]
    if list(map(ast.dump, read)) != list(map(ast.dump, [store.args[0], *store.keywords])):
        return False
    pointers = [value for _, value in values_of(cursor.runs, store.args[0])]
    loaded = [dtypes.sole(value.dtypes) for _, value in values_of(cursor.runs, load) if isinstance(value, Tensor)]
    return all(isinstance(each, Tensor) for each in pointers) and all(each.name in _ADDABLE for each in loaded if each)
