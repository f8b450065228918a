"""gRPC's async calls. Interceptors and iterators of requests run for real in both modes."""

import asyncio
import functools
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from typing import Any

from otel_replay._boundaries.clients import astep, by_name
from otel_replay._boundaries.off_tape import off_tape
from otel_replay._core.calls import End
from otel_replay._core.errors import ours
from otel_replay._integrations.http.grpc.calls import (
    GRPC,
    SUCCEEDED,
    NoCall,
    Rpc,
    code_of,
    pairs,
    taped,
)
from otel_replay._integrations.http.grpc.messages import as_data
from otel_replay._patch.declaration import Target
from otel_replay._run import raise_as_it_is

_CALLS = "grpc.aio._call"
_OUTCOME = "_otel_replay_outcome"
_PARTS = ("details", "debug_error_string", "initial_metadata", "trailing_metadata")


def _library() -> Any:
    return sys.modules[_CALLS]


def _metadata(stored: Any) -> Any:
    return _library().Metadata(*map(tuple, stored or ()))


def _starting(kind: str, real: Any, /, *args: Any, **kwargs: Any) -> None:
    flow = taped()
    given = flow and by_name(real.__wrapped__, args, kwargs)
    if flow is None or not given:
        real(*args, **kwargs)
        return
    call, source = given.pop("self"), given.get("request_iterator")
    sent = {"request": as_data(given["request"])} if "request" in given else {}
    given |= {} if sent else {"request_iterator": None}
    rpc = Rpc(flow, given["method"], sent, given["metadata"], given["response_deserializer"])
    shape: Any = "coroutine" if kind.endswith("Unary") else "async generator"
    rpc.begin(flow, shape, lambda: real(call, **given))
    if "_cython_call" not in vars(call):
        _unconnected(call, kind, given)
    rpc.attach(call)
    if source is not None:  # As the constructor does, but in a task of the run.
        call._request_style = _library()._APIStyle.ASYNC_GENERATOR
        sending = call._consume_request_iterator(source)
        call._async_request_poller = given["loop"].create_task(sending)


def _unconnected(call: Any, kind: str, given: dict[str, Any]) -> None:
    names = ("metadata", "request_serializer", "response_deserializer", "loop")
    _library().Call.__init__(call, NoCall(), *(given[name] for name in names))
    if kind.startswith("Stream"):
        call._init_stream_request_mixin(None)
    if kind.endswith("Stream"):
        call._init_stream_response_mixin(NoCall())
    else:
        call._init_unary_response_mixin(NoCall())


async def _received(rpc: Rpc, call: Any, live: Callable[[], Awaitable[Any]], unary: bool) -> Any:
    """The next response, or `End`. It raises the call's error, as often as it is asked."""
    grpc = sys.modules["grpc"]

    async def read() -> Any:
        try:
            item = await live()
        except ours(grpc.aio.AioRpcError) as error:
            return End(error)
        return (
            End(None if item is grpc.aio.EOF else item) if unary or item is grpc.aio.EOF else item
        )

    def store(item: Any) -> Any:
        if type(item) is not End:
            return as_data(item)
        if isinstance(error := item.value, grpc.aio.AioRpcError):
            status = rpc.status(error.code(), **{name: getattr(error, name)() for name in _PARTS})
        else:
            status = rpc.status(grpc.StatusCode.OK, response=item.value)
        return status if unary else End(status)

    def rebuild(data: Any) -> Any:
        if not unary and type(data) is not End:
            return rpc.message(data)
        status = data if unary else data.value or SUCCEEDED
        with off_tape():
            call._cython_call.finish()
        if status["code"] == "OK":
            return End(rpc.message(status.get("response")))
        parts = {name: status.get(name) for name in _PARTS}
        parts |= {name: _metadata(parts[name]) for name in _PARTS if name.endswith("metadata")}
        return End(grpc.aio.AioRpcError(code_of(status), **parts))

    if not rpc.ended:
        use = rpc.aside("", store=store, rebuild=rebuild)
        use.tidy = lambda error: isinstance(error, asyncio.CancelledError) and call.cancel()
        if type(item := await astep(rpc.crossing, use, read)) is not End:
            return item
        vars(call)[_OUTCOME] = item
        rpc.end()
    if isinstance((end := vars(call)[_OUTCOME]).value, grpc.aio.AioRpcError):
        raise_as_it_is(end.value)
    return end


class _Awaitable:
    def __init__(self, steps: Callable[[], Generator[Any, Any, Any]]) -> None:
        self._steps = steps

    def __await__(self) -> Generator[Any, Any, Any]:
        return self._steps()


def _awaited(real: Any, call: Any, /) -> Any:
    async def response(rpc: Rpc) -> Any:
        return (await _received(rpc, call, lambda: _Awaitable(lambda: real(call)), True)).value

    return response(rpc).__await__() if (rpc := Rpc.of(call)) else real(call)


async def _read(real: Any, call: Any, /) -> Any:
    if (rpc := Rpc.of(call)) is None:
        return await real(call)
    item = await _received(rpc, call, lambda: real(call), False)
    return sys.modules["grpc"].aio.EOF if type(item) is End else item


def _iterated(real: Any, call: Any, /) -> Any:
    async def read() -> Any:
        if (item := await call._read()) is sys.modules["grpc"].aio.EOF:
            await call._raise_for_status()
        return item

    async def responses(rpc: Rpc) -> AsyncIterator[Any]:
        while type(item := await _received(rpc, call, read, False)) is not End:
            yield item

    return responses(rpc) if (rpc := Rpc.of(call)) else real(call)


async def _asked(name: str, real: Any, call: Any, /, *request: Any) -> Any:
    if (rpc := Rpc.of(call)) is None:
        return await real(call, *request)
    use = rpc.aside(name, {"request": as_data(request[0])} if request else None)
    if name.endswith("metadata"):
        use.store, use.rebuild = pairs, _metadata
    return await GRPC.acall(GRPC.taped(), use, lambda: real(call, *request))


_KINDS = ("UnaryUnary", "UnaryStream", "StreamUnary", "StreamStream")
_QUESTIONS = [
    *(f"Call.{name}" for name in ("code", *_PARTS)),
    *(f"_StreamRequestMixin.{name}" for name in ("_write", "_done_writing", "wait_for_connection")),
    *(f"Unary{kind}Call.wait_for_connection" for kind in ("Unary", "Stream")),
]

TARGETS = [
    *(Target(f"{_CALLS}:{k}Call.__init__", functools.partial(_starting, k)) for k in _KINDS),
    Target(f"{_CALLS}:_UnaryResponseMixin.__await__", _awaited),
    Target(f"{_CALLS}:_StreamResponseMixin.read", _read),
    Target(f"{_CALLS}:_StreamResponseMixin._fetch_stream_responses", _iterated),
    *(
        Target(f"{_CALLS}:{path}", functools.partial(_asked, path.partition(".")[2].lstrip("_")))
        for path in _QUESTIONS
    ),
    GRPC.upkeep("grpc.aio._channel:Channel._close"),
]
PRIVATE = [
    f"{_CALLS}:_APIStyle",
    f"{_CALLS}:UnaryUnaryCall._init_unary_response_mixin",
    *(
        f"{_CALLS}:StreamStreamCall._{name}"
        for name in (
            *("cython_call", "read", "raise_for_status", "request_style", "async_request_poller"),
            *(
                "consume_request_iterator",
                "init_stream_request_mixin",
                "init_stream_response_mixin",
            ),
        )
    ),
]
