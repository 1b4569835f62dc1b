"""`textDocument/signatureHelp`"""

from lsprotocol import types

from tile_analysis.ide import completion
from tile_server.lsp.requests.question import Question, markup


def answer(question: Question, params: types.SignatureHelpParams) -> types.SignatureHelp | None:
    found = completion.signature_help(question.cursor(params.position))
    if found is None:
        return None
    parameters = [types.ParameterInformation(each) for each in found.parameters]
    label = f"{found.name}({', '.join(found.parameters)})"
    active = len(parameters) if found.active is None else found.active
    return types.SignatureHelp([types.SignatureInformation(label, markup(found.markdown), parameters)], 0, active)
