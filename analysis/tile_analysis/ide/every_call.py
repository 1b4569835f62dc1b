"""A trace keeps the last value of each expression. A helper that is called twice has had others."""

import ast
from collections.abc import Iterator

from tile_analysis.ide.calls import matched
from tile_analysis.index.definitions import Definition
from tile_analysis.index.objects import JitFunction
from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model.values import Tensor, Value


def calls_to(trace: Trace, definition: Definition) -> list[ast.Call]:
    nodes = (node for each in trace.entered if each is not definition for node in each.nodes)
    functions = ((each, trace.values.get(each.func)) for each in nodes if isinstance(each, ast.Call))
    return [call for call, each in functions if isinstance(each, JitFunction) and each.definition is definition]


def bound_to(trace: Trace, definition: Definition, target: ast.Name | ast.arg) -> Iterator[Value]:
    """What an assignment or a parameter has held, of a tensor only the type."""
    if isinstance(target, ast.Name):
        place = definition, target.lineno, target.col_offset
        yield from (Tensor(each.dtypes, each.shape) for each in trace.assigned if each[:3] == place and each.dtypes)
    else:
        for call in calls_to(trace, definition):
            argument = (matched(definition.signature, call.args, call.keywords) or {}).get(target.arg)
            if argument and argument in trace.values:
                yield trace.values[argument]
