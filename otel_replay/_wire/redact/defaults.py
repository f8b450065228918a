"""The rules that are always on. A tape says which set it was redacted with."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from otel_replay._wire.redact import formats, names
from otel_replay._wire.redact.assignments import Found, assignments
from otel_replay._wire.redact.commands import in_commands
from otel_replay._wire.redact.keywords import CLUES, QuickTest

if TYPE_CHECKING:
    from otel_replay._wire.redact.scanner import Scanner


class Defaults(NamedTuple):
    label: Callable[[str], str | None]
    """How the value under a name is redacted, if at all."""
    in_text: Callable[[str, Scanner], Iterator[Found]]
    quick: QuickTest
    follows_values: bool
    """Whether a secret is followed into numbers, ids and streamed pieces, and not into code."""


def _in_text(text: str, scanner: Scanner) -> Iterator[Found]:
    yield from assignments(text, scanner)
    yield from in_commands(text, scanner)


CURRENT = Defaults(names.label, _in_text, QuickTest(CLUES, formats.KEYS), follows_values=True)
