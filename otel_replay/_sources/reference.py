"""Whatever someone pasted to name a trace."""

import os
import re
from dataclasses import dataclass, field

from otel_replay._core.errors import TapeError

_WRAPPING = " \t\r\n\"'`<>\u2018\u2019\u201c\u201d\ufeff\u200b\xa0"
_ID = re.compile(r"(?:0x)?([0-9a-f]{1,32})", re.IGNORECASE)
_TRACEPARENT = re.compile(
    r"(?:traceparent\s*[:=]\s*)?[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}", re.IGNORECASE
)
_LINK = re.compile(
    r"([^?#]+?)/(?:trace|api/(?:v3/)?traces)/([0-9a-f]{1,32})/?(?:[?#].*)?", re.IGNORECASE
)


@dataclass(frozen=True)
class Reference:
    """A path, or else a trace id and, for a link, the server it points at."""

    path: str | None = None
    trace_id: str = ""
    server: str = field(default="", repr=False)


def parse_reference(trace: str | os.PathLike[str]) -> Reference:
    if not isinstance(trace, str):
        return Reference(path=os.fspath(trace))
    text = trace.strip(_WRAPPING)
    for path in (trace, os.path.expanduser(text.replace("\0", ""))):
        if os.path.exists(path):
            return Reference(path=path)
    if found := _ID.fullmatch(text) or _TRACEPARENT.fullmatch(text):
        return Reference(trace_id=_trace_id(found[1]))
    if (found := _LINK.fullmatch(text)) and re.match(r"[^/]*\w[.:]|localhost", text):
        return Reference(trace_id=_trace_id(found[2]), server=found[1])
    if "://" in text:
        raise TapeError(
            "That link does not point at one trace. Open the trace in Jaeger and copy that "
            "page's link, which ends in /trace/ID, or give the trace id."
        )
    raise TapeError(
        f"{text[:200]!r} is not an existing file or folder, a trace id (up to 32 hex digits) "
        "or a Jaeger UI link."
    )


def _trace_id(digits: str) -> str:
    if not digits.strip("0"):
        raise TapeError(
            "A trace id of all zeros means that no span was active where it was logged. "
            "Log the id inside the run, with a tracer provider set up."
        )
    return digits.lower().zfill(32)
