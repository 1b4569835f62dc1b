"""`textDocument/documentSymbol`"""

from lsprotocol import types

from tile_server.lsp.requests.question import Question


def answer(question: Question, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    return [
        types.DocumentSymbol(
            each.definition.name,
            types.SymbolKind.Function,
            question.place(each.definition.chunk.span(each.definition.node)).range,
            question.place(each.definition.span).range,
            "Triton kernel" if each.is_entry_point else "Triton helper",
        )
        for each in question.report.own_kernels
    ]
