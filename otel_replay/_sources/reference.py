"""Whatever someone pasted to name a trace."""

import os
import re
from dataclasses import dataclass
from urllib.parse import unquote

from otel_replay._core.errors import TapeError
from otel_replay._sources.reading import follow_link
from otel_replay._sources.source import Location, Source

_WRAPPING = " \t\r\n\"'`<>\u2018\u2019\u201c\u201d\ufeff\u200b\xa0"
_ID = re.compile(r"(?:0x|tr-)?([0-9a-f]{1,32})", re.IGNORECASE)
_TRACEPARENT = re.compile(
    r"(?:traceparent\s*[:=]\s*)?[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}", re.IGNORECASE
)
# Explore keeps the id in JSON, as its query; Traces Drilldown has a parameter for it.
_GRAFANA = re.compile(
    r'/explore/?\?.*?(?:"query": ?"|\btraceId=)([0-9a-f]{16,32})\b', re.IGNORECASE
)
_SHORT = 28
"""More digits than this are a whole id without its leading zeros."""
_HOST = re.compile(r"[^/]*\w[.:]|localhost")


@dataclass(frozen=True)
class Reference:
    """A path, or else a trace id and, for a link, the server it points at."""

    path: str | None = None
    trace_id: str = ""
    server: Location | None = None
    typed: str = ""
    """The digits as they were given, if they may be less than a trace's id."""


def parse_reference(trace: str | os.PathLike[str], source: Source | None = None) -> Reference:
    if not isinstance(trace, str):
        return Reference(path=os.fspath(trace))
    text = trace.strip(_WRAPPING)
    for path in (trace, os.path.expanduser(text.replace("\0", ""))):
        if os.path.exists(path):
            return Reference(path=path)
    if found := _ID.fullmatch(text) or _TRACEPARENT.fullmatch(text):
        typed = found[1].lower() if len(found[1]) <= _SHORT else ""
        return Reference(trace_id=_trace_id(found[1]), typed=typed)
    if found := _GRAFANA.search(unquote(text)):  # The link names Grafana, and not the store.
        return Reference(trace_id=_trace_id(found[1]))
    usual = source.location.kind if source and source.location else ""
    if "/" in text and _HOST.match(text) and (linked := follow_link(text, usual)):
        return Reference(trace_id=_trace_id(linked[1]), server=linked[0])
    if "://" in text:
        raise TapeError(
            "That link does not point at one trace. Open the trace and copy that page's link, or "
            "give the trace id."
        )
    raise TapeError(
        f"{text[:200]!r} is not an existing file or folder, a trace id (up to 32 hex digits) "
        "or a link to a trace's page."
    )


def _trace_id(digits: str) -> str:
    if not digits.strip("0"):
        raise TapeError(
            "A trace id of all zeros means that no span was active where it was logged. "
            "Log the id inside the run, with a tracer provider set up."
        )
    return digits.lower().zfill(32)
