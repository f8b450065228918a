"""What Jaeger holds, read with no help from otel-replay."""

import json
import urllib.error
import urllib.request
from typing import Any

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def download(jaeger: str, trace: str) -> bytes:
    """The trace as OTLP JSON; empty if Jaeger has none of it."""
    try:
        with _direct.open(f"{jaeger}/api/v3/traces/{trace}", timeout=60) as response:
            return response.read()
    except urllib.error.HTTPError as error:
        if error.code != 404:
            raise
        return b""


def attributes_by_span(document: bytes) -> list[dict[str, Any]]:
    resources = json.loads(document)["result"]["resourceSpans"] if document else []
    spans = {
        span["spanId"]: span.get("attributes", [])
        for resource in resources
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
    }
    return [
        {each["key"]: next(iter(each["value"].values()), "") for each in attributes}
        for attributes in spans.values()
    ]
