"""The stored form of what goes into a call. Recording and replay must agree on it."""

from collections.abc import Mapping
from typing import Any

from otel_replay._core import http
from otel_replay._core.calls import Call
from otel_replay._core.values import Codec
from otel_replay._wire.journal import input_bytes
from otel_replay._wire.redact import Joiner, Redactor

SCALARS = (str, bytes, int, float, bool, type(None))


class Inputs:
    def __init__(self, redactor: Redactor, modules: Mapping[str, str], version: int = 2) -> None:
        self.redactor = redactor
        self._handles: dict[int, str] = {}
        self._kept_alive: list[object] = []
        self.codec = Codec(self._handles, modules, natural=version > 1)

    def name_handle(self, name: str, value: object) -> None:
        """From now on the object is stored as its name alone."""
        if not isinstance(value, SCALARS):
            self._handles[id(value)] = name
            self._kept_alive.append(value)

    def handle_name(self, value: object) -> str | None:
        return self._handles.get(id(value))

    def value(self, value: Any, series: str) -> tuple[Any, list[str]]:
        """Tagged, redacted data, and the types in it that cannot be rebuilt."""
        data, unstorable = self.codec.encode(value)
        return self.redactor.data(data, series), unstorable

    def joiner(self, series: str) -> Joiner:
        return self.redactor.joiner(series, lambda item: self.codec.encode(item)[0])

    def snapshot(self, objects: Mapping[str, Any]) -> dict[str, Any]:
        if not objects:
            return {}
        return {
            name: self.codec.encode(value)[0]
            for name, value in objects.items()
            if not isinstance(value, SCALARS)
        }

    def request(self, request: http.Request, series: str) -> http.Request:
        headers = self.redactor.headers(request.headers, series)
        return http.Request(request.method, self.redactor.url(request.url, series), tuple(headers))

    def name(self, call: Call, request: http.Request | None, body: bytes, series: str) -> str:
        """`request` and `body` are the call's, redacted."""
        if request is None:
            name = self.redactor.text(call.name, series)
        else:
            model = call.kind == "model" and http.model_in(request, body)
            name = model or http.short_name(request)
        self.redactor.supplied.call = name
        return name

    def body(self, request: http.Request | None, given: Any, series: str) -> bytes:
        if request is None:
            return input_bytes(self.value(given, series)[0])
        return self.redactor.body(
            given,
            http.header(request.headers, "content-type"),
            series,
            http.header(request.headers, "content-encoding"),
        )
