"""Small helpers for text, above all for recorded text on its way to a terminal."""

import re
from collections.abc import Collection
from itertools import islice

_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: object) -> str:
    """One line in which no character can move the cursor or turn text around."""
    return re.sub(_UNSAFE, lambda found: ascii(found[0])[1:-1], str(text))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(texts: Collection[str], most: int) -> str:
    """The first few with commas between them, and how many more there are."""
    first = ", ".join(islice(texts, most))
    return f"{first} and {len(texts) - most:,} more" if len(texts) > most else first


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())
