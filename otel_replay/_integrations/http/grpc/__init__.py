"""gRPC. Its C core passes by our sockets, so a call that is not recorded is watched here."""

import os
from typing import Any

from otel_replay._boundaries.clients import Use
from otel_replay._boundaries.off_tape import nothing
from otel_replay._boundaries.outside import forbidden
from otel_replay._core.calls import Label
from otel_replay._integrations.http.grpc import aio, blocking
from otel_replay._integrations.http.grpc.calls import GRPC, taped
from otel_replay._patch.declaration import Integration

_KINDS = ("UnaryUnary", "UnaryStream", "StreamUnary", "StreamStream")
_ASYNC_CALLS = [f"aio._channel:{kind}MultiCallable.__call__" for kind in _KINDS]
_CALLS = [
    *(f"_channel:_{kind}MultiCallable.__call__" for kind in (*_KINDS, "SingleThreadedUnaryStream")),
    *(
        f"_channel:_{kind}MultiCallable.{name}"
        for kind in ("UnaryUnary", "StreamUnary")
        for name in ("with_call", "future")
    ),
]
# A stream may have been opened before the run.
_MESSAGES = [
    "_channel:_Rendezvous.__next__",
    "aio._call:_StreamResponseMixin._read",
    "aio._call:_StreamRequestMixin._write",
]
_CONNECTIONS = ["_channel:Channel.subscribe", "aio._channel:Channel.channel_ready"]


def _call(method: Any, *args: Any, **kwargs: Any) -> str:
    return f"the gRPC call {os.fsdecode(method._method)}"


def _is_recorded(*args: Any) -> bool:
    return taped() is not None


def _ready(waiter: Any, given: dict[str, Any]) -> Use:
    label = Label("channel ready", kind="internal")
    return Use("channel ready", None, label, store=bool, rebuild=nothing, empty=False, sets_up=True)


INTEGRATIONS = [
    Integration(
        "grpc",
        [
            *(forbidden(f"grpc.{path}", _call) for path in _CALLS),
            *(forbidden(f"grpc.{path}", "a message of a gRPC stream") for path in _MESSAGES),
            *(forbidden(f"grpc.{path}", "a gRPC connection") for path in _CONNECTIONS),
            *(forbidden(f"grpc.{path}", _call, unless=_is_recorded) for path in _ASYNC_CALLS),
            # These stand around those above, and call them only for a call that is really made.
            *blocking.TARGETS,
            *aio.TARGETS,
            GRPC.upkeep("grpc._utilities:_ChannelReadyFuture.start", nothing),
            GRPC.method("grpc._utilities:_ChannelReadyFuture.result", _ready),
            GRPC.method("grpc.aio._channel:Channel.channel_ready", _ready),
        ],
        versions="grpcio>=1.63,<2",
        private=[*blocking.PRIVATE, *aio.PRIVATE],
        acts_past_the_seal=True,
    )
]
