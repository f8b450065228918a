"""Acme's trace store, for `--source acme=URL`."""

from otel_replay.extend import TraceStore


class AcmeTraces(TraceStore):
    NAME = "Acme Traces"

    def trace(self, trace_id):
        cursor = ""
        while cursor is not None:
            answer = self.request("/spans", {"trace": trace_id, "cursor": cursor})
            if answer.status == 404:
                return
            page = answer.json()
            for row in page["rows"]:
                yield self.span(
                    trace_id=trace_id,
                    span_id=row["id"],
                    parent_id=row["parent"],
                    name=row["name"],
                    start_ns=row["start"],
                    end_ns=row["end"],
                    attributes=row["tags"],
                    service=row["service"],
                )
            cursor = page["next"]

    def search(self, query):
        filters = {"since": query.since_ns, "until": query.until_ns, "tags": dict(query.attributes)}
        return self.request("/search", json=filters).json()["newest_first"]

    @staticmethod
    def read_link(link):
        url, found, trace_id = link.partition("/ui/runs/")
        return (url, trace_id) if found else None
