"""Compares what the code gives with what the tape holds, where redaction has been at both."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from otel_replay._core.values import canonical
from otel_replay._core.values.form import is_redacted
from otel_replay._wire.inputs import Inputs
from otel_replay._wire.redact import Redactor, pieces


def same(redactor: Redactor, recorded: Any, replayed: Any) -> bool:
    """Whether two tagged values are equal, but for what replay cannot know of their secrets."""
    old, new = canonical(recorded), canonical(replayed)
    if old == new or redactor.same_but_for_placeholders(old, new):
        return True
    if not is_redacted(old):
        return False
    old, new = (canonical(pieces.with_events_merged(side)) for side in (recorded, replayed))
    return old == new or redactor.same_but_for_placeholders(old, new)


class Yields:
    """The items of a generator entry, to compare as one text once a secret has been among them.

    The pieces that a secret filled are empty on the tape, and much code skips empty pieces. So from
    there on, the replay may yield the same text in other pieces.
    """

    def __init__(self, inputs: Inputs, recorded: Sequence[Any]) -> None:
        self._inputs, self._recorded = inputs, recorded
        self._joiner = inputs.joiner("in")
        self._joined: list[Any] = []
        self._count = 0
        self._put_off = False

    def add(self, item: Any) -> Any:
        """The stored form of the item by itself."""
        data = self._inputs.value(item, "in")[0]
        self._joined += (each for each, _ in self._joiner.add(item, data))
        self._count += 1
        return data

    def put_off(self) -> bool:
        """Called when an item differs. True if it is for the whole text to decide, at the end."""
        self._put_off = self._first_secret is not None and self._count > self._first_secret
        return self._put_off

    def as_text(self) -> tuple[list[Any], list[Any]] | None:
        """The recorded and the replayed items, merged, if only so can they be compared."""
        if not (self._put_off or (self._count < len(self._recorded) and self.put_off())):
            return None
        self._joined += (each for each, _ in self._joiner.finish())
        return pieces.merged(self._recorded), pieces.merged(self._joined)

    @cached_property
    def _first_secret(self) -> int | None:
        found = enumerate(map(pieces.piece_of, self._recorded))
        return next((index for index, piece in found if piece and is_redacted(piece.text)), None)
