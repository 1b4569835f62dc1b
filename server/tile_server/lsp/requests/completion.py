"""`textDocument/completion`"""

from lsprotocol import types

from tile_analysis.db.project import Snapshot
from tile_analysis.ide import completion
from tile_analysis.ide.completion_items import CompletionKind
from tile_analysis.ide.naming.directives import is_in_list_of_codes
from tile_analysis.ide.naming.parameters import files_of_kernel, unread_kernel
from tile_server.lsp.requests.question import Ask, Question, markup
from tile_server.lsp.requests.while_typing import question_at_once
from tile_server.lsp.results import Stage
from tile_server.lsp.scheduler import Scheduler

_KINDS = {
    CompletionKind.FUNCTION: types.CompletionItemKind.Function,
    CompletionKind.METHOD: types.CompletionItemKind.Method,
    CompletionKind.VALUE: types.CompletionItemKind.Value,
    CompletionKind.VARIABLE: types.CompletionItemKind.Variable,
    CompletionKind.KEYWORD: types.CompletionItemKind.Property,
    CompletionKind.STRING: types.CompletionItemKind.EnumMember,
}
TRIGGERS = [".", '"', "'", "[", "{", "=", ":"]
_SECONDS_FOR_SOLVER = 1.0


async def answer_in_time(
    scheduler: Scheduler, ask: Ask, params: types.CompletionParams
) -> list[types.CompletionItem] | None:
    """Answer from the last good result, but for the two cases in which that knows too little."""
    uri = params.text_document.uri
    question = await question_at_once(scheduler, ask, uri, params.position, shows_types=False)
    if question and is_in_list_of_codes(question.cursor(params.position).line_before):
        # Typing the comment has put the solver's findings out of date, and those are the likeliest to be meant.
        await scheduler.reached(uri, Stage.SOLVED, _SECONDS_FOR_SOLVER)
        question = await question_at_once(scheduler, ask, uri, params.position, shows_types=False)
    if question is None:
        return None
    items, path = answer(question, params), question.result.document.path
    if not items and (kernel := unread_kernel(question.cursor(params.position))):
        files = await scheduler.ask_project(path, lambda project: files_of_kernel(project, path, kernel))
        return answer(question, params, files)
    return items


def answer(
    question: Question, params: types.CompletionParams, files: Snapshot | None = None
) -> list[types.CompletionItem]:
    cursor, end = question.cursor(params.position), params.position
    items = []
    found = completion.completions(cursor, files)
    # An editor sorts by label, which suits members. Among names and keywords, the likeliest come first.
    is_ranked = any(offer.kind is CompletionKind.VARIABLE or offer.typed is not None for offer in found)
    for rank, offer in enumerate(found):
        item = types.CompletionItem(
            offer.label, kind=_KINDS[offer.kind], detail=offer.detail or None, documentation=markup(offer.markdown)
        )
        if is_ranked:
            item.sort_text = f"{rank:05}"
        typed = offer.typed
        if typed is None and offer.kind is CompletionKind.STRING:
            # An editor would not take the dot of ".cg" for a part of the word.
            typed = cursor.before[max(map(cursor.before.rfind, "\"'")) + 1 :]
        if typed is not None:
            start = types.Position(end.line, max(end.character - question.publisher.columns.units(typed), 0))
            item.text_edit = types.TextEdit(types.Range(start, end), offer.inserted or offer.label)
        items.append(item)
    return items
