"""The rules that are always on. A tape says which set it was redacted with."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from otel_replay._wire.redact import formats, names
from otel_replay._wire.redact.assignments import Found, assignments
from otel_replay._wire.redact.commands import in_commands
from otel_replay._wire.redact.edits import Lazy, placer
from otel_replay._wire.redact.keywords import CLUES, QuickTest
from otel_replay._wire.redact.tables import in_tables

if TYPE_CHECKING:
    from otel_replay._wire.redact.scanner import Scanner

_CODES = r"(?:\x1b\[[\d;]{0,40}+[mK])++"
_COLOURS, _COLOURED = Lazy(_CODES), Lazy(rf"(?s){_CODES}.")


class Defaults(NamedTuple):
    label: Callable[[str], str | None]
    """How the value under a name is redacted, if at all."""
    in_text: Callable[[str, Scanner], Iterator[Found]]
    quick: QuickTest
    follows_values: bool
    """Whether a secret is followed into numbers, ids and streamed pieces, and not into code."""


def _in_text(text: str, scanner: Scanner) -> Iterator[Found]:
    if "\x1b[" not in text:
        return _in_plain_text(text, scanner)
    return _in_coloured_text(text, scanner)


def _in_plain_text(text: str, scanner: Scanner) -> Iterator[Found]:
    yield from assignments(text, scanner)
    yield from in_commands(text, scanner)
    yield from in_tables(text, scanner)


def _in_coloured_text(text: str, scanner: Scanner) -> Iterator[Found]:
    """A terminal's colour codes may stand anywhere between a name and its value."""
    # Each character is taken with the codes before it, as if they were its escape.
    end_of = placer(_COLOURED.re.finditer(text + " "))
    for found in _in_plain_text(_COLOURS.re.sub("", text), scanner):
        yield found._replace(start=end_of(found.start + 1) - 1, end=end_of(found.end))


CURRENT = Defaults(names.label, _in_text, QuickTest(CLUES, formats.KEYS), follows_values=True)
