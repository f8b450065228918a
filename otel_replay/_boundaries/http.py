"""The one HTTP event, which every client library shares.

A crossing's first step gives the `Head`, each later one a chunk of the body as it came over the
wire, and the last one `End`.
"""

import sys
from collections.abc import Iterable
from urllib.parse import urlsplit

from otel_replay._boundaries.outside import excuse
from otel_replay._core.calls import Call, Upload
from otel_replay._core.http import Request, is_model_path, steady_headers
from otel_replay._run import Crossing, Strand, at_boundary


def http_strand() -> Strand | None:
    """The strand that answers for a request. None means that it is simply sent."""
    strand = at_boundary()
    if strand is None or (strand.mode == "opaque" and not strand.run.watches(strand)):
        return None
    # An exporter's own requests are no part of the run. On replay the seal stops them.
    return None if excuse(sys._getframe(1)) == "telemetry" else strand


def open_exchange(
    strand: Strand, method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes | Upload
) -> Crossing:
    parts = urlsplit(url)
    kind = "model" if method == "POST" and is_model_path(parts.path) else "http"
    request = Request(method, url, steady_headers(headers, parts.netloc))
    return strand.run.open(strand, Call(kind, "", body, request))
