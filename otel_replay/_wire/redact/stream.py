"""Redact a body that arrives in chunks, keeping one stored chunk for each that arrived."""

from otel_replay._wire.redact.bodies import body_edits
from otel_replay._wire.redact.edits import edited_bytes
from otel_replay._wire.redact.encodings import codings
from otel_replay._wire.redact.scanner import Scanner


class StreamRedactor:
    def __init__(
        self, scanner: Scanner, content_type: str, content_encoding: str | None, series: str
    ) -> None:
        self._scanner, self._type, self._series = scanner, content_type, series
        self._codings = codings(content_encoding)
        self._held: list[bytes] = []

    def feed(self, chunk: bytes) -> list[bytes]:
        self._held.append(chunk)
        return []

    def finish(self) -> list[bytes]:
        held, self._held = self._held, []
        data = b"".join(held)
        for coding in self._codings:
            data = coding.decode(data)
        self._scanner.ledger.series = self._series
        edits = self._scanner.settled(lambda: body_edits(self._scanner, data, self._type))
        if not edits:
            return held
        data = edited_bytes(data, edits)
        for coding in reversed(self._codings):
            data = coding.encoder()(data, True)
        return [data] + [b""] * (len(held) - 1)


def is_event_stream(content_type: str) -> bool:
    return any(kind in content_type.lower() for kind in ("event-stream", "eventstream", "ndjson"))
