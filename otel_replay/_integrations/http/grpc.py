"""gRPC. It is not recorded, and its C core passes by our sockets, so each call is watched here."""

import os
from importlib import import_module
from typing import Any

from otel_replay._boundaries.outside import watched
from otel_replay._patch.rebinding import replace_method

_KINDS = ("UnaryUnary", "UnaryStream", "StreamUnary", "StreamStream")

_call = watched(lambda method, *args, **kwargs: f"the gRPC call {os.fsdecode(method._method)}")
_message = watched(lambda *args, **kwargs: "a message of a gRPC stream")
_connection = watched(lambda *args, **kwargs: "a gRPC connection")


def hook(grpc: Any) -> None:
    channel, aio = import_module("grpc._channel"), import_module("grpc.aio._channel")
    calls = import_module("grpc.aio._call")
    places = [
        *((getattr(aio, f"{kind}MultiCallable"), _call, ["__call__"]) for kind in _KINDS),
        *(
            (getattr(channel, f"_{kind}MultiCallable"), _call, ["__call__", "with_call", "future"])
            for kind in (*_KINDS, "SingleThreadedUnaryStream")
        ),
        # A stream may have been opened before the run.
        (channel._Rendezvous, _message, ["__next__"]),
        (calls._StreamResponseMixin, _message, ["_read"]),
        (calls._StreamRequestMixin, _message, ["_write"]),
        (channel.Channel, _connection, ["subscribe"]),
        (aio.Channel, _connection, ["channel_ready"]),
    ]
    for cls, watch, names in places:
        for name in names:
            replace_method(cls, name, watch)
