"""MLflow 3's tracking server. `#/experiments/ID` after the address keeps a search to that one."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from otel_replay._core.errors import TapeError
from otel_replay._core.spans import ENTRY, PART_SPAN_NAME, Span
from otel_replay._sources import searching
from otel_replay._sources.address import basic_login
from otel_replay._sources.query import Query
from otel_replay._sources.store import TraceStore

_LINK = re.compile(r"([^?#]+?)/?(?:\?[^#]*)?#/.*[=/]tr-([0-9a-f]{32})\b.*")
_EXPERIMENT = re.compile(r"#/experiments/(\d+)")


class MLflow(TraceStore):
    _usual_port = 5000

    _login_variables = (
        "MLFLOW_TRACKING_URI with MLFLOW_TRACKING_TOKEN, or with MLFLOW_TRACKING_USERNAME and "
        "MLFLOW_TRACKING_PASSWORD"
    )

    @staticmethod
    def read_link(link: str) -> tuple[str, str] | None:
        return (found[1], found[2]) if (found := _LINK.fullmatch(link)) else None

    @staticmethod
    def _login_in_environment() -> tuple[str, str]:
        address, token, name, password = (
            os.environ.get(f"MLFLOW_TRACKING_{each}", "")
            for each in ("URI", "TOKEN", "USERNAME", "PASSWORD")
        )
        return address, basic_login(name, password) if password else token and f"Bearer {token}"

    def trace(self, trace_id: str) -> list[Span]:
        params = {"trace_id": f"tr-{trace_id}", "allow_partial": "true"}
        answer = self.request("/api/3.0/mlflow/traces/get", params)
        if answer.status == 404 and "RESOURCE_DOES_NOT_EXIST" in answer.text:
            return []
        if not answer.is_ok and "not stored in tracking store" in answer.text:
            self.withheld = (
                f"{self} knows trace {trace_id}, but its spans are not in the database. They may "
                "still be on their way. Otherwise start the server with an SQL --backend-store-uri."
            )
            return []
        tags = answer.json()["trace"]["trace_info"].get("tags", {})
        service = str(tags.get("service.name", ""))
        return [replace(span, service=service) for span in self.spans(answer)]

    def search(self, query: Query) -> Iterator[str]:
        since, until = searching.window_of(query, self._days_searched)
        chosen = f"span.name = '{PART_SPAN_NAME}'"
        if attribute := searching.narrowest_attribute(query):
            chosen = "span.attributes.`{}` ILIKE '%{}%'".format(*attribute)
        elif searching.is_plain(query.entry):
            chosen = f"span.attributes.`{ENTRY}` LIKE '%{query.entry}%'"
        times = f"trace.timestamp_ms >= {since // 1000} AND trace.timestamp_ms <= {until // 1000}"
        body = {
            "locations": [
                {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": each}}
                for each in self._experiments()
            ],
            "filter": f"{times} AND {chosen}",
            "order_by": ["timestamp_ms DESC"],
            "max_results": 100,
        }
        for found in self._all("/api/3.0/mlflow/traces/search", "traces", body):
            yield found["trace_id"].removeprefix("tr-")

    def _experiments(self) -> list[str]:
        if named := _EXPERIMENT.search(self.url):
            return [named[1]]
        found = self._all("/api/2.0/mlflow/experiments/search", "experiments", {"max_results": 999})
        if experiments := [each["experiment_id"] for each in found]:
            return experiments
        raise TapeError(f"{self} shows you no experiment. Check the account's permissions.")

    def _all(self, path: str, key: str, body: dict[str, Any]) -> Iterator[Any]:
        def page(token: str | None) -> tuple[Any, Any]:
            answer = self.request(path, json=body | ({"page_token": token} if token else {})).json()
            return answer.get(key, ()), answer.get("next_page_token")

        return searching.by_cursor(page)
