"""Which redacted values in what a replay sent were the code's own, and so were not compared.

A value from the tape is a placeholder before it is redacted. So wherever redaction adds one, the
code supplied the value.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from otel_replay._core import http
from otel_replay._core.text import printable
from otel_replay._wire.redact import names
from otel_replay._wire.redact.edits import Lazy
from otel_replay._wire.redact.ledger import INSIDE, PLACEHOLDER

_MARK = Lazy(INSIDE)
_TRANSPORT = Lazy(r"(?:api|subscription|^)key|accesstoken|^(?:xamz|xgoog|oauth|sig|appid|hmac)")
_LONGEST_PLACE = 200


class Supplied:
    def __init__(self) -> None:
        self._sentences: dict[str, None] = {}
        # The value or the request at hand: its call, if it has one, and where the values stand.
        self.call = ""
        self._places: list[str] = []

    def sentences(self) -> list[str]:
        return list(self._sentences | dict.fromkeys(map(self._sentence, self._places)))

    def begin(self) -> None:
        """Another value, or another request, is about to be redacted."""
        if self._places:
            self._sentences |= dict.fromkeys(map(self._sentence, self._places))
        self.call, self._places = "", []

    def in_data(self, given: Any, redacted: Any, path: str = "") -> None:
        self._places += (each and f"at {each}" for each in _paths(given, redacted, path))

    def in_url(self, given: str, redacted: str) -> None:
        if given != redacted:
            old, new = (http.envelope(http.Request("", url, ())) for url in (given, redacted))
            self.in_data(old["path"], new["path"], "path")
            for name, value in new["query"].items():
                if not _TRANSPORT.re.search(names.squeezed(name)):
                    self.in_data(old["query"].get(name), value, f"query.{name}")

    def in_body(self, given: bytes, redacted: bytes, content_type: str, encoding: str) -> None:
        headers = [("content-type", content_type), ("content-encoding", encoding)]
        request = http.Request("", "", headers)
        old, new = (http.body_identity(request, body) for body in (given, redacted))
        self.in_data(old, new, "body")

    def taken_for(self, pairs: Iterable[tuple[str, str]]) -> None:
        """What the code sent, and the recorded placeholder that it was let pass for."""
        listed = bool(self._places)
        for ours, theirs in pairs:
            if not (listed and PLACEHOLDER.re.fullmatch(ours)):
                self._places.append(f"in place of {theirs}")

    def _sentence(self, place: str) -> str:
        where = " ".join(filter(None, [place, f"in {self.call}" if self.call else "in its output"]))
        where = printable(where)[:_LONGEST_PLACE]
        return f"A redacted value that the code supplied {where} was not compared."


def _paths(given: Any, redacted: Any, path: str) -> Iterator[str]:
    """Paths are made of redacted keys, so that none holds a secret."""
    if given == redacted:
        return
    if type(given) is type(redacted) is list and len(given) == len(redacted):
        for index, (old, new) in enumerate(zip(given, redacted, strict=True)):
            yield from _paths(old, new, f"{path}[{index}]")
    elif type(given) is type(redacted) is dict and len(given) == len(redacted):
        for (old_key, old), (key, new) in zip(given.items(), redacted.items(), strict=True):
            # The keys of the tagged form are no part of a value's path.
            inner = path if "$" in given else f"{path}.{key}".lstrip(".")
            yield from _paths(old_key, key, inner)
            yield from _paths(old, new, inner)
    else:
        before, after = (len(_MARK.re.findall(str(side))) for side in (given, redacted))
        # Binary data does not show its placeholders.
        if after > before or not after:
            yield path
