"""The ready patterns, and the test of whether a user's own may travel on a tape."""

import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from otel_replay._wire.redact.edits import Lazy

READY = {
    "email": Lazy(r"(?<![\w.+-])[\w.+-]{1,64}+@(?:[^\W_][\w-]{0,62}+\.){1,8}[^\W\d_]{2,24}"),
    "card": Lazy(
        r"(?<![\w-])(?<!\d\.)(?=[2-6])"
        r"(?:\d{13,19}|\d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))"
        r"(?![\w-])"
    ),
    "phone": Lazy(
        r"(?<![\w+.-])(?:\+[1-9](?:[ .()-]{0,2}\d){7,14}"
        r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
        r"|0\d{2,4} \d{3,4} ?\d{3,4})(?![\w-]|\.\d)"
    ),
}

# A password and a host look like an address.
_URL_PASSWORD = Lazy(r"://[^\s/:]*+:[^\s/]*+\Z")

_LONGEST_PATTERN = 500
_LONGEST_LITERAL = 11
_UNBOUNDED = 1000
_MOST_CHOICES = 4000


def ready_spans(name: str, text: str) -> Iterator[tuple[int, int]]:
    if name != "email" or "@" in text:
        for found in READY[name].re.finditer(text):
            if name == "email" and _URL_PASSWORD.re.search(
                text, max(found.start() - 200, 0), found.start()
            ):
                continue
            if name != "card" or _passes_luhn(found[0]):
                yield found.span()


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def can_travel(pattern: re.Pattern[str]) -> bool:
    """Whether a pattern spells out no secret, and cannot hang whoever replays with it."""
    if len(pattern.pattern) > _LONGEST_PATTERN:
        return False
    # The standard library has no public parser for its expressions.
    tree = import_module("re._parser").parse(pattern.pattern, pattern.flags)
    return _is_shape(tree) and _choices(tree, pattern.flags, last=True) <= _MOST_CHOICES


def _is_shape(tree: Any) -> bool:
    """Whether every way through has a class of characters, and no long literal."""
    literal, general = 0, False
    for code, argument in tree:
        literal = literal + 1 if code.name == "LITERAL" else 0
        if literal > _LONGEST_LITERAL:
            return False
        if code.name == "BRANCH":
            general |= all(map(_is_shape, argument[1]))
        elif code.name == "SUBPATTERN":
            general |= _is_shape(argument[-1])
        elif code.name.endswith("_REPEAT") and argument[1] > 1:
            general |= any(
                inner.name in ("ANY", "NOT_LITERAL", "SUBPATTERN")
                or (inner.name == "IN" and not _is_spacing(members))
                for inner, members in argument[2]
            )
    return general


def _is_spacing(members: Any) -> bool:
    return all(
        code.name == "LITERAL" or str(argument) == "CATEGORY_SPACE" for code, argument in members
    )


def _choices(tree: Any, flags: int, last: bool) -> int:
    """A bound on the ways in which a match at one position can backtrack."""
    total = 1
    items = list(tree)
    for at, (code, argument) in enumerate(items):
        at_end = last and at == len(items) - 1
        if code.name == "BRANCH":
            total *= sum(_choices(branch, flags, at_end) for branch in argument[1])
        elif code.name == "SUBPATTERN":
            total *= _choices(argument[-1], flags | argument[1], at_end)
        elif code.name in ("ASSERT", "ASSERT_NOT"):
            total *= _choices(argument[1], flags, last=False)
        elif code.name.endswith("_REPEAT"):
            least, most, inner = argument
            if least > _UNBOUNDED or inner.getwidth()[0] == 0:
                return _MOST_CHOICES + 1
            # With no literal to fence it in, a long run would be read again from each character.
            if most > _UNBOUNDED and not at_end and not _stops_at(inner, items[:at][-1:], flags):
                return _MOST_CHOICES + 1
            total *= _choices(inner, flags, last=False) ** min(most, 16)
            if not at_end and not _stops_at(inner, items[at + 1 : at + 2], flags):
                total *= min(most - least + 1, _UNBOUNDED)
        elif code.name not in ("LITERAL", "NOT_LITERAL", "IN", "ANY", "AT"):
            return _MOST_CHOICES + 1
        total = min(total, _MOST_CHOICES + 1)
    return total


def _stops_at(repeated: Any, beside: list[Any], flags: int) -> bool:
    if not beside or beside[0][0].name != "LITERAL" or repeated.getwidth() != (1, 1):
        return False
    compiled = import_module("re._compiler").compile(repeated, flags)
    return not compiled.match(chr(beside[0][1]))
