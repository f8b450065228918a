"""Grafana Tempo's trace by id: the v2 API, then v1 for older servers."""

from otel_replay._core.spans import Span
from otel_replay._sources.server import Server


class Tempo(Server):
    NAME = "Tempo"
    USUAL_PORT = 3200

    def trace(self, trace_id: str) -> list[Span]:
        """No spans means that the trace is not there."""
        answer = v2 = self.get(f"/api/v2/traces/{trace_id}")
        if not v2.is_ok:
            answer = self.get(f"/api/traces/{trace_id}")
        if not answer.is_ok:
            # "404 page not found" is what any Go server says of a path that it does not serve.
            if answer.status == 404 and v2.status == 404 and "page not found" not in answer.text:
                return []
            raise self.failure(v2, answer)

        documents = self.documents(answer)
        self.withheld = ""
        if answer.status == 206 or documents[0].get("status") in ("PARTIAL", 1):
            reason = self.quote(str(documents[0].get("message", "no reason given")))
            self.withheld = (
                f"{self} returned only part of trace {trace_id} ({reason}). Raise Tempo's "
                "max_bytes_per_trace, or load the trace from your archive with --file."
            )
        return self.spans(documents)
