"""Langfuse's and Logfire's servers, which cannot run here: what they store, and how they answer.

Each is written from the store's API definition and client. test_langfuse.py and test_logfire.py
also ask them through those clients.
"""

import gzip
import json
import operator
import re
import sqlite3
from datetime import datetime

from otel_replay._sources.address import basic_login
from otel_replay._sources.documents import read_record
from otel_replay._sources.searching import iso_time
from tests.support.servers import Reply, Server, fresh

PUBLIC_KEY, SECRET_KEY = "pk-lf-test", "sk-lf-" + "test" * 4
WRITE_TOKEN, READ_TOKEN = "write" + "-token", "read" + "-token"
_PROJECT = {"id": "p1", "name": "shop", "metadata": {}, "organization": {"id": "o1", "name": "us"}}
_PROMPT = {"type": "text", "name": "ask", "version": 1, "config": {}, "labels": [], "tags": []}
_REFUSED = Reply({"message": "Invalid credentials"}, 401)


class _Store(Server):
    def __init__(self):
        super().__init__()
        self.spans = []

    def receive(self, request):
        packed = request.headers["Content-Encoding"] == "gzip"
        self.spans += read_record(gzip.decompress(request.body) if packed else request.body)
        return b""


class Langfuse(_Store):
    """Version 4 keeps attributes as text in flat metadata. Version 3 nests them, and has no v2."""

    _TESTS = {"=": operator.eq, ">=": operator.ge, "<": operator.lt, "ends with": str.endswith}  # noqa: RUF012

    def __init__(self, version=4):
        super().__init__()
        self.variables = {
            "LANGFUSE_BASE_URL": self.url,
            "LANGFUSE_PUBLIC_KEY": PUBLIC_KEY,
            "LANGFUSE_SECRET_KEY": SECRET_KEY,
        }
        routes = {"otel/v1/traces": self.receive, "observations": self._v1}
        routes["v2/observations"] = self._v2 if version == 4 else lambda _: Reply("Not found", 404)
        routes["projects"] = lambda _: {"data": [_PROJECT]}
        routes["v2/prompts/ask"] = lambda _: _PROMPT | {"prompt": f"{fresh()}: {{{{question}}}}"}
        routes["ingestion"] = lambda _: Reply({"successes": [], "errors": []}, 207)
        self.routes = {f"/api/public/{path}": self._guarded(it) for path, it in routes.items()}

    @staticmethod
    def _guarded(route):
        login = basic_login(PUBLIC_KEY, SECRET_KEY)
        return lambda asked: route(asked) if asked.headers["Authorization"] == login else _REFUSED

    def _rows(self):
        for span in sorted(self.spans, key=lambda span: span.start_ns, reverse=True):
            text = {
                k: v if isinstance(v, str) else json.dumps(v) for k, v in span.attributes.items()
            }
            yield {
                "id": span.span_id,
                "traceId": span.trace_id,
                "projectId": "p1",
                "parentObservationId": span.parent_id or None,
                "type": "SPAN",
                "name": span.name,
                "startTime": iso_time(span.start_ns // 1000)[:-4] + "Z",
                "endTime": iso_time(span.end_ns // 1000)[:-4] + "Z",
                "level": "ERROR" if span.error else "DEFAULT",
                "statusMessage": span.status_message,
                "userId": text.get("user.id", ""),
                "sessionId": text.get("session.id", ""),
                "metadata": {
                    "attributes": text,
                    "resourceAttributes": {"service.name": span.service},
                },
            }

    def _v2(self, request):
        asked = request.query
        limit, start = int(asked.get("limit", 50)), int(asked.get("cursor", 0))
        if limit > 1000:
            return Reply({"message": "Invalid request data"}, 400)
        rows = [
            row | {"metadata": flat}
            for row in self._rows()
            if asked.get("traceId") in (None, row["traceId"])
            for flat in [
                {f"{a}.{b}": v for a, it in row["metadata"].items() for b, v in it.items()}
            ]
            if all(self._holds(it, row, flat) for it in json.loads(asked.get("filter", "[]")))
        ]
        page, expanded = rows[start : start + limit], asked.get("expandMetadata", "").split(",")
        for row in page:
            row["metadata"] = {
                k: v if k in expanded else v[:200] for k, v in row["metadata"].items()
            }
            if "metadata" not in asked.get("fields", ""):
                del row["metadata"]
        return {
            "data": page,
            "meta": {"cursor": str(start + limit)} if rows[start + limit :] else {},
        }

    def _holds(self, condition, row, metadata):
        column, wanted = condition["column"], condition["value"]
        found = metadata.get(condition["key"], "") if column == "metadata" else row[column]
        if condition["type"] == "datetime":
            found, wanted = map(datetime.fromisoformat, (found, wanted))
        return self._TESTS[condition["operator"]](found, wanted)

    def _v1(self, request):
        asked = request.query
        limit, page = int(asked["limit"]), int(asked["page"])
        if limit > 100:
            return Reply({"message": "Invalid request data"}, 400)
        rows = [
            row
            for row in self._rows()
            if all(asked.get(name) in (None, row[name]) for name in ("traceId", "name"))
        ]
        meta = {"page": page, "totalPages": -(-len(rows) // limit)}
        return {"data": rows[(page - 1) * limit : page * limit], "meta": meta}


class Logfire(_Store):
    """SQLite runs the queries, in the place of DataFusion."""

    def __init__(self):
        super().__init__()
        self.variables = {
            "LOGFIRE_BASE_URL": self.url,
            "LOGFIRE_TOKEN": WRITE_TOKEN,
            "LOGFIRE_READ_TOKEN": READ_TOKEN,
        }
        project = {"project_name": "shop", "project_url": f"{self.url}/team/shop"}
        self.routes = {
            "/v1/info": lambda _: project,
            "/v1/traces": self.receive,
            "/v1/metrics": lambda _: b"",
            "/v1/logs": lambda _: b"",
            "/v2/query": self._query,
        }

    def _records(self):
        return [
            {
                "trace_id": span.trace_id,
                "span_id": span.span_id,
                "parent_span_id": span.parent_id or None,
                "kind": span.attributes.get("logfire.span_type", "span"),
                "span_name": span.name,
                "start_timestamp": iso_time(span.start_ns // 1000),
                "end_timestamp": iso_time(span.end_ns // 1000),
                "service_name": span.service,
                "otel_status_code": "ERROR" if span.error else "UNSET",
                "otel_status_message": span.status_message,
                "attributes": json.dumps(span.attributes),
            }
            for span in self.spans
        ]

    def _query(self, request):
        if request.headers.get("Authorization", "").removeprefix("Bearer ") != READ_TOKEN:
            return _REFUSED
        asked, records = request.json, self._records()
        if "min_timestamp" not in asked or asked.get("limit", 100) > 10_000:
            return Reply({"detail": "Invalid request"}, 422)
        if not records:
            return {"schema": {"fields": []}, "data": []}
        first, last = asked["min_timestamp"], asked.get("max_timestamp", "9")
        database = sqlite3.connect(":memory:")
        database.row_factory = sqlite3.Row
        database.create_function("as_text", 2, _as_text)
        database.execute(f"CREATE TABLE records ({', '.join(records[0])})")
        database.executemany(
            f"INSERT INTO records VALUES ({', '.join(f':{name}' for name in records[0])})",
            [record for record in records if first <= record["start_timestamp"] <= last],
        )
        sql = re.sub(r"attributes->>('[^']*')", r"as_text(attributes, \1)", asked["sql"])
        rows = list(map(dict, database.execute(sql).fetchmany(asked.get("limit", 100))))
        database.close()
        for row in rows:
            if "attributes" in row:
                row["attributes"] = json.loads(row["attributes"])
        return {"schema": {"fields": []}, "data": rows}


def _as_text(attributes, key):
    value = json.loads(attributes).get(key)
    return value if value is None or isinstance(value, str) else json.dumps(value)
