"""What blocking and async gRPC calls have in common.

A call is one event, whose steps are its responses and then its status. Each message that it
streams to the server is an event too, and so is each question about a call that has not ended.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

from otel_replay._boundaries.clients import Client, Use, compared_headers, without
from otel_replay._core.calls import Label, Shape
from otel_replay._integrations.http.grpc.messages import as_data, from_data
from otel_replay._run import Crossing, Flow, at_boundary

GRPC = Client("grpc", "rpc")
SUCCEEDED = {"code": "OK"}
"""The end of a stream whose messages `--answer` has given."""
_MARK = "_otel_replay_rpc"


def taped() -> Flow | None:
    """A span processor may export over gRPC in the middle of a run."""
    flow = GRPC.taped()
    return flow if flow and not flow.run.owner.exemption(sys._getframe()) else None


class Rpc:
    """One call in a run."""

    def __init__(
        self, flow: Flow, method: Any, given: dict[str, Any], metadata: Any, parse: Any
    ) -> None:
        self.name = os.fsdecode(method).lstrip("/")
        self._run = flow.run
        self._parse = parse
        self._attributes = {"rpc.system.name": "grpc", "rpc.method": self.name}
        self.ended = False
        self.crossing: Crossing
        sent = compared_headers(metadata or ())
        label = Label(self.name, self._attributes, libraries=("grpc",))
        self.use = Use(self.name, given | ({"metadata": sent} if sent else {}), label)

    def begin(self, flow: Flow, shape: Shape, start: Callable[[], object]) -> None:
        self.crossing = GRPC.stream(flow, self.use, shape, start)

    def end(self) -> None:
        self.ended = True
        self.crossing.close()

    def attach(self, call: Any) -> None:
        vars(call)[_MARK] = self

    @staticmethod
    def of(call: Any) -> "Rpc | None":
        """None for a call that another run began, or none: what it gives is on no tape."""
        rpc: Rpc | None = vars(call).get(_MARK)
        flow = at_boundary()
        return rpc if rpc and flow and flow.run is rpc._run and flow.mode != "opaque" else None

    def aside(self, what: str, given: Any = None, **how: Any) -> Use:
        name = f"{self.name} {what}"
        return Use(name, given, Label(name, kind="internal"), **how)

    def message(self, data: Any) -> Any:
        return from_data(data, self._parse)

    def status(self, code: Any, **parts: Any) -> dict[str, Any]:
        """How it ended, which its span says too."""
        self._attributes["rpc.response.status_code"] = code.name
        if code.name != "OK":
            self._attributes["error.type"] = code.name
        return status_of(code, **parts)


def status_of(code: Any, **parts: Any) -> dict[str, Any]:
    parts["response"] = as_data(parts.get("response"))
    for name in ("initial_metadata", "trailing_metadata"):
        parts[name] = pairs(parts.get(name)) or None
    return without({"code": code and code.name, **parts}, ())


def pairs(metadata: Any) -> list[list[Any]]:
    return [[name, value] for name, value in metadata or ()]


def code_of(status: dict[str, Any]) -> Any:
    return sys.modules["grpc"].StatusCode[status["code"]]


class NoCall:
    """Stands for the C core's part of a call, on replay."""

    def __init__(self) -> None:
        self._callbacks: list[Callable[[], object]] | None = []
        self._cancelled = False

    def done(self) -> bool:
        return self._callbacks is None

    def cancelled(self) -> bool:
        return self._cancelled

    def time_remaining(self) -> None:
        return None

    def add_done_callback(self, callback: Callable[[], object]) -> None:
        callback() if self._callbacks is None else self._callbacks.append(callback)

    def cancel(self, *why: Any) -> None:
        self._cancelled = self._cancelled or not self.done()
        self.finish()

    def finish(self) -> None:
        callbacks, self._callbacks = self._callbacks or [], None
        for callback in callbacks:
            callback()
