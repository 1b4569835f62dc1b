"""`textDocument/documentSymbol`"""

from lsprotocol import types

from tile_analysis.ide.outline import outline
from tile_server.lsp.requests.question import Question


def answer(question: Question, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    return [
        types.DocumentSymbol(
            name=entry.name,
            kind=types.SymbolKind.Function,
            range=question.place(entry.extent).range,
            selection_range=question.place(entry.name_span).range,
            detail="Triton kernel" if entry.is_entry_point else "Triton helper",
        )
        for entry in outline(question.report)
    ]
