"""`tile-lsp explain`"""

from tile_analysis.rules.catalog import RULES
from tile_analysis.rules.pages import rule_page
from tile_server.cli.errors import CannotRun
from tile_server.workspace.settings import BadSetting, code_named


def explain(code: str | None) -> int:
    if code is None:
        print("\n".join(f"{name:<20} {rule.summary}" for name, rule in RULES.items()))
        return 0
    try:
        print(rule_page(code_named(code), level=1), end="")
    except BadSetting as fault:
        raise CannotRun(f"`explain` {fault}") from None
    return 0
