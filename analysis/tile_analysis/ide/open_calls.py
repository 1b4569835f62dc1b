"""The call that is being typed, found in the text before the cursor, which need not parse."""

import re
from dataclasses import dataclass, field

# A string that is still open runs to the end of its line.
_TOKENS = re.compile(
    r"""(?P<comment>\#[^\n]*)
    |(?P<string>\"\"\"(?:.|\n)*?(?:\"\"\"|\Z)|'''(?:.|\n)*?(?:'''|\Z)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)
    |(?P<keyword>\w+)[ \t]*=(?!=)
    |(?P<opening>(?P<callee>[\w.]*)(?P<bracket>[(\[{]))
    |(?P<other>[\w.]+|[)\]},])""",
    re.VERBOSE,
)


@dataclass
class OpenCall:
    callee: str  # Dotted. It starts with a dot for a method of something that is no name.
    is_launch: bool = False  # It is `callee[grid](`.
    position: int = 0
    keyword: str = ""  # That of the argument being typed.
    keywords: list[str] = field(default_factory=list)
    argument_start: int = 0  # Where in the text the argument being typed starts.


@dataclass
class Typing:
    call: OpenCall | None
    is_direct: bool  # No other bracket is open inside the call.
    in_string: bool
    in_comment: bool


def typing(before: str) -> Typing:
    stack: list[OpenCall | None] = []
    owners: list[str] = []  # What stands before each open bracket.
    last, indexed = None, ("", 0)  # The last name with an index, and where that ends.
    for last in _TOKENS.finditer(before):
        call = stack[-1] if stack else None
        if last["opening"]:
            is_launch = not last["callee"] and indexed[1] == last.start()
            callee = indexed[0] if is_launch else last["callee"]
            opened = OpenCall(callee, is_launch, argument_start=last.end())
            stack.append(opened if last["bracket"] == "(" and callee else None)
            owners.append(last["callee"])
        elif last[0] in ")]}" and stack:
            stack.pop()
            indexed = (owners.pop() * (last[0] == "]"), last.end())
        elif call and last["keyword"]:
            call.keyword = last["keyword"]
            call.keywords.append(call.keyword)
        elif call and last[0] == ",":
            call.position, call.keyword, call.argument_start = call.position + 1, "", last.end()
    is_last = last is not None and last.end() == len(before)
    text = last["string"] or "" if last and is_last else ""
    quote = text[:3] if text[:3] in ('"""', "'''") else text[:1]
    in_string = bool(text) and not (len(text) >= 2 * len(quote) and text.endswith(quote))
    call = next(filter(None, reversed(stack)), None)
    return Typing(call, bool(stack) and stack[-1] is call, in_string, bool(last and is_last and last["comment"]))
