"""Small pieces of English for messages."""

import difflib
from collections.abc import Iterable
from functools import lru_cache


def listed(items: Iterable[object], conjunction: str = "and") -> str:
    *head, last = [str(each) for each in items] or [""]
    return f"{', '.join(head)} {conjunction} {last}" if head else last


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def shortened(text: str, most: int = 60) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 3] + "..."


def did_you_mean(name: str, candidates: Iterable[str], prefix: str = "") -> str:
    """Suggest the nearest candidate, or return an empty string."""
    nearest = _nearest(name, frozenset(candidates))
    return "" if nearest is None else f"did you mean `{prefix}{nearest}`?"


@lru_cache(maxsize=16)
def _nearest(name: str, candidates: frozenset[str]) -> str | None:
    """Every config of a kernel asks the same."""
    by_folded = {each.lower(): each for each in sorted(candidates) if each != name}
    near = difflib.get_close_matches(name.lower(), by_folded, n=1, cutoff=0.7)
    return by_folded[near[0]] if near else None
