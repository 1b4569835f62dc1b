"""Convert one kernel wholly, or not at all."""

import ast
from itertools import pairwise

from tile_analysis.index.definitions import Definition
from tile_analysis.index.objects import Globals
from tile_analysis.migrate.calls import Call, read_call
from tile_analysis.migrate.families import find_families
from tile_analysis.migrate.flow import Flow, own_nodes
from tile_analysis.migrate.layout import Layout
from tile_analysis.migrate.refusal import CannotConvert, Refusal
from tile_analysis.migrate.rewrite import Context, Rewriter
from tile_analysis.migrate.signs import Signs
from tile_analysis.migrate.vocabulary import Vocabulary
from tile_analysis.syntax.trees import parse
from tile_analysis.text.edits import Edit, edited
from tile_analysis.text.spans import Span


def migrate_kernel(definition: Definition, world: Globals) -> list[Edit] | Refusal:
    """The edits are in order, and all inside the function. There are none if it has no block pointer."""
    try:
        return _edits(definition, world)
    except CannotConvert as failure:
        span = definition.span if failure.node is definition.node else definition.chunk.span(failure.node)
        return Refusal(span, str(failure))
    except RecursionError:
        return Refusal(definition.span, "it is nested too deeply")


def _edits(definition: Definition, world: Globals) -> list[Edit]:
    vocabulary, chunk = Vocabulary(definition, world), definition.chunk
    nodes = [node for node in own_nodes(definition.node) if isinstance(node, ast.Call)]
    calls: dict[ast.AST, Call] = {node: call for node in nodes if (call := read_call(node, vocabulary))}
    is_jit = any("jit" in ast.unparse(each) for each in definition.node.decorator_list)
    for node in nodes if is_jit else ():
        if node not in calls and ast.unparse(node.func).rpartition(".")[2] == "make_block_ptr":
            raise CannotConvert(node, f"`{ast.unparse(node.func)}` cannot be traced to `triton.language`")
    if chunk.damages and is_jit and "make_block_ptr" in chunk.text:
        raise CannotConvert(definition.node, "it has a syntax error")
    # Host code has methods named `advance` too.
    relevant = (each for each in calls.values() if is_jit or not each.is_method)
    if not any(each.op in ("make_block_ptr", "advance") or each.has_block_options for each in relevant):
        return []
    if chunk.damages:
        raise CannotConvert(definition.node, "it has a syntax error")
    flow = Flow(definition)
    families = find_families(flow, calls)
    sizes = (size for family in families for made in family.made for size in made.block)
    context = Context(definition, flow, vocabulary, Signs(definition, flow, vocabulary, sizes), Layout(chunk))
    edits = [edit for family in families for edit in Rewriter(context, family).edits()]
    edits.sort(key=lambda each: each.span[1:])
    _verify(definition, edits)
    return edits


def _verify(definition: Definition, edits: list[Edit]) -> None:
    chunk = definition.chunk
    for (one, _), (other, _) in pairwise(edits):
        if (other.line, other.column) < (one.end_line, one.end_column):
            place = ast.Pass(lineno=other.line, col_offset=other.column)
            raise CannotConvert(place, "a block pointer is used in the arguments of another; use a name for the result")
    try:
        parse(edited(Span(chunk, 1, 0, len(chunk.lines), len(chunk.lines[-1].encode())), edits))
    except SyntaxError:
        raise CannotConvert(definition.node, "its layout cannot be kept") from None
