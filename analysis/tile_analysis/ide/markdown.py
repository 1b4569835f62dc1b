"""Markdown in which the user's text stays text."""

import re


def code(text: object) -> str:
    line = " ".join(str(text).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if len(fence) > 1 else f"`{line}`"


def block(text: str) -> str:
    fence = "`" * max((3, *(len(each) + 1 for each in re.findall("`+", text))))
    return f"{fence}python\n{text}\n{fence}"


def prose(text: str) -> str:
    """A message of ours, which may quote the user's code between backticks."""
    parts = text.split("`") if text.count("`") % 2 == 0 else [text]
    escaped = (code(each) if at % 2 else re.sub(r"([\\`*_\[\]<>&!|~])", r"\\\1", each) for at, each in enumerate(parts))
    return "".join(escaped).replace("\n", " ")


def bullets(items: list[str], most: int = 8) -> str:
    more = [f"and {len(items) - most} more"] if len(items) > most else []
    return "\n".join(f"- {each}" for each in (*items[:most], *more))
