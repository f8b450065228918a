"""gRPC. It is not recorded, and its C core passes by our sockets, so each call is watched here."""

import os
from typing import Any

from otel_replay._boundaries.outside import forbidden
from otel_replay._patch.declaration import Integration

_KINDS = ("UnaryUnary", "UnaryStream", "StreamUnary", "StreamStream")
_CALLS = [
    *(f"aio._channel:{kind}MultiCallable.__call__" for kind in _KINDS),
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


INTEGRATIONS = [
    Integration(
        "grpc",
        [
            *(forbidden(f"grpc.{path}", _call) for path in _CALLS),
            *(forbidden(f"grpc.{path}", "a message of a gRPC stream") for path in _MESSAGES),
            *(forbidden(f"grpc.{path}", "a gRPC connection") for path in _CONNECTIONS),
        ],
        versions="grpcio>=1.63,<2",
        private=["grpc._channel:_UnaryUnaryMultiCallable._method"],
        acts_past_the_seal=True,
    )
]
