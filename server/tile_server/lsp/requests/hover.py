"""`textDocument/hover`"""

from lsprotocol import types

from tile_analysis.ide.hover import hover
from tile_server.lsp.requests.question import Question, markup


def answer(question: Question, params: types.HoverParams) -> types.Hover | None:
    found = hover(question.cursor(params.position))
    return types.Hover(markup(found.markdown) or "", question.place(found.span).range) if found else None
