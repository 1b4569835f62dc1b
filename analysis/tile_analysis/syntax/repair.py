"""Turn a chunk that Python rejects into one that it accepts, losing only the damaged statements.

A damaged statement gives way to one that binds the same names to `DAMAGED`, which the interpreters read as
unknown. Where a header or a body is missing, a line is added. Every node keeps its original position.
"""

import ast
from dataclasses import dataclass, field

from tile_analysis.syntax.statements import UNKNOWN_HEADER, Statement, statements_of
from tile_analysis.syntax.trees import DAMAGED, Damage, parse

# The clauses that each may follow.
_FOLLOWS = {"elif": ("if", "elif"), "else": ("if", "elif", "for", "while", "except"), "except": ("try", "except")}
_FOLLOWS |= {"finally": ("try", "except", "else")}
_MOST_FURTHER_REPAIRS = 20


@dataclass
class _Block:
    margin: str
    indent: int
    last: Statement | None = None
    is_doubtful: bool = False  # The last statement may be a clause that is not typed out yet.


@dataclass
class _Mender:
    statements: list[Statement]
    output: list[Statement] = field(default_factory=list)
    damages: dict[int, Damage] = field(default_factory=dict)  # By the row on which the statement starts.
    blocks: list[_Block] = field(default_factory=lambda: [_Block("", 0)])

    def damage(self, statement: Statement, reason: str, row: int | None = None) -> None:
        self.damages.setdefault(statement.row, Damage((statement.row if row is None else row) + 1, reason))

    def following(self, at: int, most_indent: int | None = None) -> Statement | None:
        rest = (self.statements[each] for each in range(at + 1, len(self.statements)))
        return next((each for each in rest if most_indent is None or each.indent <= most_indent), None)

    def mend(self) -> None:
        for at, original in enumerate(self.statements):
            statement = self._placed(at, original)
            following, block = self.following(at), self.blocks[-1]
            has_body = following is not None and following.indent > statement.indent
            is_lone_name = len(statement.words) == 1 and statement.keyword not in (
                "pass",
                "return",
                "break",
                "continue",
            )
            if statement is original and (statement.fault or (is_lone_name and has_body)):
                if statement.words != ("}",) or not self.damages:  # It closes a block that was written with braces.
                    self.damage(statement, statement.fault or "invalid syntax", statement.fault_row)
                statement = statement.replaced(statement.stand_in(has_body))
            statement = self._in_order(at, statement, has_body)
            self.output.append(statement)
            block.last, block.is_doubtful = statement, original.row in self.damages
            if statement.opens_block and following and has_body:
                self.blocks.append(_Block(following.margin, following.indent))
            elif statement.opens_block:
                self.damage(statement, "expected an indented block")
                self.output.append(statement.replaced("pass", statement.margin + " "))

    def _placed(self, at: int, statement: Statement) -> Statement:
        """Make the innermost block the one that this statement belongs to."""
        rest = (self.statements[each] for each in range(at + 1, len(self.statements)))
        following = next(
            (
                each
                for each in rest
                if 0 < each.indent <= self.blocks[-1].indent or (each.opens_block and not each.indent)
            ),
            None,
        )
        indents = [block.indent for block in self.blocks]
        is_stray = (statement.indent == 0 or statement.indent not in indents) and not statement.opens_block
        if is_stray and following and statement.indent < following.indent and following.indent in indents:
            self.damage(statement, statement.fault or "this line is not indented like its block", statement.fault_row)
            statement = statement.replaced(statement.stand_in(opens_block=False), following.margin)
        while self.blocks[-1].indent > statement.indent:
            self.blocks.pop()
        if statement.indent > self.blocks[-1].indent:
            self.damage(statement, "unexpected indent")
            self.output.append(statement.replaced(UNKNOWN_HEADER, self.blocks[-1].margin))
            self.blocks[-1].last = None
            self.blocks.append(_Block(statement.margin, statement.indent))
        return statement

    def _in_order(self, at: int, statement: Statement, has_body: bool) -> Statement:
        """Replace a clause or a decorator that lacks its neighbour."""
        block, word = self.blocks[-1], statement.keyword
        after = self.following(at, statement.indent)
        next_word = after.keyword if after and after.indent == statement.indent else ""
        if word == "@" and next_word not in ("@", "def", "class"):
            self.damage(statement, "a decorator must be followed by a function")
            return statement.replaced(DAMAGED)
        if word == "try" and next_word not in ("except", "finally"):
            self.damage(statement, "expected 'except' or 'finally' block")
        elif word in _FOLLOWS and (block.last is None or block.last.keyword not in _FOLLOWS[word]):
            if not block.is_doubtful:
                self.damage(statement, f"this `{word}` belongs to no statement")
        else:
            return statement
        return statement.replaced(f"if {DAMAGED}:{'' if has_body else ' pass'}")


def repair(text: str) -> tuple[ast.Module, list[Damage]]:
    """Raises SyntaxError if the text is beyond repair."""
    mender = _Mender(list(statements_of(text.split("\n"))))
    mender.mend()
    output = mender.output
    for tries_left in reversed(range(_MOST_FURTHER_REPAIRS)):
        rows = [(at, each.row + offset) for at, each in enumerate(output) for offset in range(len(each.lines))]
        try:
            tree = parse("\n".join(line for each in output for line in each.lines))
            break
        except SyntaxError as error:
            # What is left is rare, such as tabs against spaces.
            if not tries_left or not rows:
                raise
            at = rows[min(error.lineno or 1, len(rows)) - 1][0]
            mender.damage(output[at], error.msg)
            margin = next((each.margin for each in reversed(output[:at]) if each.indent == output[at].indent), None)
            output[at] = output[at].replaced(output[at].stand_in(output[at].opens_block), margin)
    for node in ast.walk(tree):
        for name in ("lineno", "end_lineno"):
            if (line := getattr(node, name, None)) is not None:
                setattr(node, name, rows[line - 1][1] + 1)
    return tree, list(mender.damages.values())
