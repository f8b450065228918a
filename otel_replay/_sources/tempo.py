"""Grafana Tempo's trace by id: the v2 API, then v1 for older servers."""

from otel_replay._core.spans import Span
from otel_replay._sources.address import PAGE
from otel_replay._sources.store import TraceStore


class Tempo(TraceStore):
    USUAL_PORT = 3200

    _page = PAGE
    _instead_of_search = (
        'Find the run in Grafana with { span.otel_replay.entry != "" }, then give its trace id.'
    )

    def trace(self, trace_id: str) -> list[Span]:
        answer = v2 = self.request(f"/api/v2/traces/{trace_id}")
        if not v2.is_ok:
            answer = self.request(f"/api/traces/{trace_id}")
        if not answer.is_ok:
            # "404 page not found" is what any Go server says of a path that it does not serve.
            if answer.status == 404 and v2.status == 404 and "page not found" not in answer.text:
                return []
            raise self.failure(v2, answer)

        documents = self._server.documents(answer)
        document = documents[0]
        if answer.status == 206 or document.get("status") in ("PARTIAL", 1):
            reason = self._quote(str(document.get("message", "no reason given")))
            self.withheld = (
                f"{self} returned only part of trace {trace_id} ({reason}). Raise Tempo's "
                "max_bytes_per_trace, or load the trace from your archive with --file."
            )
        return self._server.spans(documents)
