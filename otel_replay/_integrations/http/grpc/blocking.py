"""gRPC's blocking calls and futures. On replay the library's own objects get a recorded state."""

import copy
import functools
import queue
import sys
from collections.abc import Callable, Iterator
from typing import Any

from otel_replay._boundaries.clients import by_name, step
from otel_replay._boundaries.off_tape import off_tape
from otel_replay._boundaries.outside import reach
from otel_replay._core.calls import End
from otel_replay._core.errors import ignoring, ours
from otel_replay._core.values import register_for_now
from otel_replay._integrations.http.grpc.calls import (
    GRPC,
    SUCCEEDED,
    NoCall,
    Rpc,
    code_of,
    pairs,
    status_of,
    taped,
)
from otel_replay._integrations.http.grpc.messages import as_data
from otel_replay._patch.declaration import Change, Effect, Target
from otel_replay._patch.guard import caller
from otel_replay._run import Flow, ordered, passes_errors, raise_as_it_is
from otel_replay._run.owner import site_of
from otel_replay._schedule.hooks.threads import ThreadOfTheRun

_CHANNEL = "grpc._channel"
_PARTS = ("details", "debug_error_string", "initial_metadata", "trailing_metadata")
_LISTED: tuple[Any, ...] = (type(iter([])), type(iter(())))
_LOOK_AGAIN = 0.1


def _library() -> Any:
    return sys.modules[_CHANNEL]


def _status(rpc: Rpc, state: Any) -> dict[str, Any]:
    parts = {name: getattr(state, name) for name in _PARTS}
    return rpc.status(state.code, response=state.response, **parts)


def _metadata(stored: Any) -> tuple[Any, ...]:
    pair = sys.modules["grpc._cython.cygrpc"]._Metadatum
    return tuple(pair(*each) for each in stored or ())


def _state(status: dict[str, Any], state: Any = None) -> Any:
    state = state or _library()._RPCState((), None, None, None, None)
    state.code, state.details = status.get("code") and code_of(status), status.get("details", "")
    state.debug_error_string = status.get("debug_error_string")
    state.initial_metadata = _metadata(status.get("initial_metadata"))
    state.trailing_metadata = _metadata(status.get("trailing_metadata"))
    return state


def _store_states() -> Callable[[], None]:
    """An error holds its call's state, with a lock and the times, and may end a run or a tool."""

    def encode(state: Any) -> dict[str, Any]:
        return status_of(state.code, **{name: getattr(state, name) for name in _PARTS})

    return register_for_now(_library()._RPCState, encode, _state)


def _ended(rpc: Rpc, status: dict[str, Any], state: Any = None) -> Any:
    state = _state(status, state)
    state.response = rpc.message(status.get("response"))
    callbacks, state.callbacks = state.callbacks or (), None
    with off_tape():
        for callback in callbacks:
            callback()
    return state


class _Requests:
    """gRPC takes requests from an iterator in a thread of its own, which is no part of a run.

    So a thread of the run takes them, and hands each one over as an event.
    """

    def __init__(self, rpc: Rpc, source: Iterator[Any]) -> None:
        self._rpc, self._source = rpc, source
        self._next: queue.Queue[Any] = queue.Queue(1)
        self.is_over: Callable[[], bool] = bool

    def start(self) -> None:
        ThreadOfTheRun(target=self._hand_over, name="gRPC requests", daemon=True).start()

    def _hand_over(self) -> None:
        request: Any = None
        while type(request) is not End:
            try:
                request = next(self._source, End())
            except Exception as error:
                request = End(error)
            if type(request) is End:
                use = self._rpc.aside("done_writing", request.value and repr(request.value))
            else:
                use = self._rpc.aside("write", {"request": as_data(request)})
            put = functools.partial(self._put, request)
            flow = GRPC.taped()
            if not (GRPC.call(flow, use, put) if flow else put()):
                return

    def _put(self, request: Any) -> bool:
        while not self.is_over():
            with ignoring(queue.Full):
                self._next.put(request, timeout=_LOOK_AGAIN)
                return True
        return False

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if type(request := self._next.get()) is End:
            raise request.value or StopIteration
        return request


def _starting(how: str, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`how` is "call", "with_call", "future" or "stream"."""
    flow = taped()
    given = flow and by_name(real.__wrapped__, args, kwargs)
    if flow is None or not given:
        return real(*args, **kwargs)
    stub, source, requests = given.pop("self"), given.get("request_iterator"), None
    sent = {"request": as_data(given["request"])} if "request" in given else {}
    if isinstance(source, _LISTED):
        sent["requests"] = list(map(as_data, copy.copy(source)))
    rpc = Rpc(flow, stub._method, sent, given.get("metadata"), stub._response_deserializer)
    if not sent:
        if flow.mode != "ordered" or not isinstance(source, Iterator):
            return real(*args, **kwargs)
        given["request_iterator"] = requests = _Requests(rpc, source)
    live = functools.partial(real, stub, **given)
    if how in ("future", "stream"):
        return _begun(flow, rpc, how, live, requests)
    return _waited_for(flow, rpc, how == "with_call", live, requests)


def _waited_for(
    flow: Flow, rpc: Rpc, with_call: bool, live: Callable[[], Any], requests: _Requests | None
) -> Any:
    failure = sys.modules["grpc"].RpcError

    def call() -> Any:
        try:
            return live()
        except ours(failure) as error:
            return error

    def store(result: Any) -> Any:
        if isinstance(result, failure) or with_call:
            return _status(rpc, (result if isinstance(result, failure) else result[1])._state)
        return rpc.status(sys.modules["grpc"].StatusCode.OK, response=result)

    def rebuild(status: Any) -> Any:
        finish = _library()._end_unary_response_blocking
        try:
            return finish(_ended(rpc, status), NoCall(), with_call, None)
        except ours(failure) as error:
            return error

    rpc.use.store, rpc.use.rebuild = store, rebuild
    rpc.crossing = GRPC.open(flow, rpc.use)
    try:
        if requests:
            requests.is_over = lambda: rpc.ended
            requests.start()
        result = step(rpc.crossing, rpc.use, call)
    finally:
        rpc.end()
    if isinstance(result, failure):
        raise_as_it_is(result)
    return result


def _begun(
    flow: Flow, rpc: Rpc, how: str, live: Callable[[], Any], requests: _Requests | None
) -> Any:
    made: list[Any] = []
    rpc.begin(flow, "coroutine" if how == "future" else "generator", lambda: made.append(live()))
    if not made:
        state = _library()._RPCState((), None, None, None, None)
        made.append(_library()._MultiThreadedRendezvous(state, NoCall(), None, None))
    call = made.pop()
    rpc.attach(call)
    if requests:
        state = call._state  # Not the call, which is cancelled when it is dropped.
        requests.is_over = lambda: state.code is not None
        requests.start()
    return call


def _settled(real: Any, call: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A future's result. Once the call has ended, the real method only reads its state."""
    if (rpc := Rpc.of(call)) and not rpc.ended:

        def wait() -> None:
            with ignoring(sys.modules["grpc"].RpcError):
                real(call, *args, **kwargs)

        use = rpc.aside("", store=lambda _: _status(rpc, call._state))
        use.rebuild = lambda status: _ended(rpc, status, call._state)
        step(rpc.crossing, use, wait)
        rpc.end()
    return real(call, *args, **kwargs)


def _next(real: Any, call: Any, /) -> Any:
    if (rpc := Rpc.of(call)) is None:
        return real(call)

    def read() -> Any:
        try:
            return real(call)
        except ours(StopIteration, sys.modules["grpc"].RpcError):
            return End()

    def store(item: Any) -> Any:
        return End(_status(rpc, call._state)) if type(item) is End else as_data(item)

    def rebuild(data: Any) -> Any:
        if type(data) is not End:
            return rpc.message(data)
        return End(_ended(rpc, data.value or SUCCEEDED, call._state))

    if not rpc.ended:
        item = step(rpc.crossing, rpc.aside("", store=store, rebuild=rebuild), read)
        if type(item) is not End:
            return item
        rpc.end()
    return _raise_its_end(call)


@passes_errors
def _raise_its_end(call: Any) -> Any:
    return call._next()


def _asked(name: str, real: Any, call: Any, /) -> Any:
    if (rpc := Rpc.of(call)) is None or rpc.ended:
        return real(call)
    use = rpc.aside(name)
    if name.endswith("metadata"):
        use.store, use.rebuild = pairs, _metadata
    elif name == "cancel":
        use.rebuild = lambda cancelled: cancelled and real(call)
    return GRPC.call(GRPC.taped(), use, lambda: real(call))


def _called_back(real: Any, call: Any, /, *args: Any, **kwargs: Any) -> Any:
    """gRPC calls it in a thread of its own. An instrumentation's callback only ends a span."""
    rpc, flow = Rpc.of(call), ordered()
    if rpc and flow and not rpc.ended and flow.run.owner.is_users(site_of(caller())):
        reach(lambda: f"a callback for the gRPC call {rpc.name}", caller())
    return real(call, *args, **kwargs)


_WAYS = {
    "UnaryUnary": {"__call__": "call", "with_call": "with_call", "future": "future"},
    "StreamUnary": {"__call__": "call", "with_call": "with_call", "future": "future"},
    "UnaryStream": {"__call__": "stream"},
    "StreamStream": {"__call__": "stream"},
}
_QUESTIONS = """
    cancel cancelled done running is_active time_remaining code details debug_error_string
    initial_metadata trailing_metadata
"""
_CALL = f"{_CHANNEL}:_MultiThreadedRendezvous"

TARGETS: list[Change] = [
    Effect(f"{_CHANNEL}:_RPCState", _store_states),
    *(
        Target(f"{_CHANNEL}:_{kind}MultiCallable.{name}", functools.partial(_starting, how))
        for kind, ways in _WAYS.items()
        for name, how in ways.items()
    ),
    *(Target(f"{_CALL}.{name}", _settled) for name in ("result", "exception", "traceback")),
    *(Target(f"{_CALL}.{name}", _next) for name in ("__next__", "next")),
    *(Target(f"{_CALL}.{name}", functools.partial(_asked, name)) for name in _QUESTIONS.split()),
    *(Target(f"{_CALL}.{name}", _called_back) for name in ("add_done_callback", "add_callback")),
]
PRIVATE = [
    *(f"{_CHANNEL}:{name}" for name in ("_RPCState", "_end_unary_response_blocking")),
    f"{_CHANNEL}:_MultiThreadedRendezvous",
    f"{_CALL}._state",
    f"{_CALL}._next",
    f"{_CHANNEL}:_UnaryUnaryMultiCallable._method",
    f"{_CHANNEL}:_UnaryUnaryMultiCallable._response_deserializer",
    "grpc._cython.cygrpc:_Metadatum",
]
