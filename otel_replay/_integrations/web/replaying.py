"""Replays a web request: finds the middleware in an application, and sends the request into it."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import Context
from types import ModuleType
from typing import Any
from urllib.parse import unquote

from otel_replay._core.calls import End
from otel_replay._core.errors import MALFORMED, TapeError
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._integrations.kinds import Absent, EntryKind, NotInApp, StartUp
from otel_replay._integrations.web import asgi, wsgi
from otel_replay._integrations.web.asgi.client import Connection
from otel_replay._integrations.web.asgi.lifespan import Lifespan
from otel_replay._integrations.web.asgi.scope import Message, rebuild_scope
from otel_replay._integrations.web.layers import layers, view_of
from otel_replay._integrations.web.middleware import Middleware
from otel_replay._integrations.web.wsgi.environ import rebuild_environ
from otel_replay._patch.walker import members
from otel_replay._run.entry import MARK
from otel_replay._run.generators import push

_ENTRY = re.compile(r"[^:]*:[A-Z]+ /\S*")


def _is_request(entry_name: str) -> bool:
    """Such as `main:POST /chat`."""
    return _ENTRY.fullmatch(entry_name) is not None


def _class_for(tape: Tape) -> type[Middleware]:
    return (
        wsgi.ReplayWSGIMiddleware if tape.header["shape"] == "function" else asgi.ReplayMiddleware
    )


def _find(app: Any, tape: Tape) -> Any:
    """A module stands for the outermost application in it that has the middleware."""
    held = list(vars(app).values()) if isinstance(app, ModuleType) else [app]
    found = [each for each in held if _middleware_in(each, tape)]
    if not found:
        raise NotInApp(
            f"The tape is of the web request {printable(tape.entry.partition(':')[2])}, and --app "
            f"holds no application with {_class_for(tape).__name__}. Name it as you do for uvicorn "
            "or gunicorn: main:app, or 'main:create_app()'."
        )
    return max(found, key=lambda each: len(list(layers(each))))


def _middleware_in(app: Any, tape: Tape) -> list[tuple[Middleware, Any]]:
    """Each with the Starlette application that it lies in, if there is one."""
    if issubclass(type(app), ModuleType | type) or not callable(app):
        return []
    found = list(layers(app, build=True))
    holders = [each for each in reversed(found) if hasattr(type(each), "build_middleware_stack")]
    return [
        (each, next((holder for holder in holders if _holds(holder, each)), None))
        for each in found
        if issubclass(type(each), _class_for(tape))
    ]


def _holds(holder: Any, layer: Any) -> bool:
    return any(each is layer for each in layers(holder))


def _is_recorded_from(app: Any, tape: Tape) -> bool:
    """Two services may share a route, such as `/*`, and never the module of its endpoint."""
    module, _, name = tape.entry.partition(":")
    middleware = _chosen(app, tape)[0]
    route = name.partition(" ")[2]
    return route in middleware._paths() and module in _modules(middleware, tape)


def _modules(middleware: Middleware, tape: Tape) -> set[str]:
    """Those that the tape's route may be named after, whichever request came first."""
    entry = middleware._new_entry(tape.entry.partition(":")[2], _path(tape))
    held = [members(layer) for layer in layers(middleware)]
    views = [each["endpoint"] for each in held if "endpoint" in each]
    views += [view for each in held for view in each.get("view_functions", {}).values()]
    return {getattr(each, "__module__", "") for each in (entry, *views)}


def _request(tape: Tape) -> dict[str, Any]:
    return dict(tape.header["arguments"]["request"]["request"])


def _path(tape: Tape) -> str:
    with suppress(*MALFORMED):
        request = _request(tape)
        return unquote(request["target"].partition("?")[0]).removeprefix(request["root_path"])
    return "/"


def _set_up(app: Any, start_up: StartUp) -> AbstractContextManager[Callable[..., Any]]:
    middleware, holder = _chosen(app, start_up.tape)
    is_asgi = isinstance(middleware, asgi.ReplayMiddleware)
    try:
        request = _request(start_up.tape)
        rebuild_scope(request, str) if is_asgi else rebuild_environ(request, start_up.tape)
    except MALFORMED:
        raise TapeError("The tape is damaged: its request is malformed.") from None
    if is_asgi:
        return _asgi_entry(middleware, holder, app, start_up)
    return nullcontext(_wsgi_entry(middleware, start_up.tape))


@contextmanager
def _asgi_entry(
    middleware: Middleware, holder: Any, app: Any, start_up: StartUp
) -> Iterator[Callable[..., Any]]:
    lifespan = Lifespan(app, start_up)

    async def body(request: dict[str, Any], _: Connection) -> Any:
        scope = rebuild_scope(request, Absent)
        scope["state"] = scope["state"] | lifespan.state | request["state"]
        if holder is not None:
            scope["app"] = holder
        connection = Connection(scope, _gone, _drop, Context(), start_up.tape.version == 1)
        try:
            return await asgi.respond(middleware.app, connection)
        finally:
            _point_at(entry, scope.get("endpoint"))

    entry = asgi.as_entry(body, *start_up.tape.entry.split(":", 1))
    with lifespan:
        yield entry


def _wsgi_entry(middleware: Middleware, tape: Tape) -> Callable[..., Any]:
    def body(request: dict[str, Any]) -> Any:
        steps = wsgi.exchange(middleware.app, rebuild_environ(request, tape), lambda *_: len)
        try:
            step = push(steps, "send", None)
            while type(step) is not End:
                step = push(steps, "send", "next")
            return step.value
        finally:
            _point_at(entry, view_of(middleware.app, _path(tape), request["method"]))

    entry = wsgi.as_entry(body, *tape.entry.split(":", 1))
    return entry


def _point_at(entry: Callable[..., Any], endpoint: Any) -> None:
    """So that a report shows the user's code."""
    if endpoint is not None:
        vars(getattr(entry, MARK).function)["__wrapped__"] = endpoint


async def _gone() -> Message:
    return {"type": "http.disconnect"}


async def _drop(message: Message) -> None:
    pass


def _chosen(app: Any, tape: Tape) -> tuple[Middleware, Any]:
    name = tape.entry.partition(":")[2]
    if not (found := _middleware_in(app, tape)):
        raise TypeError(
            f"The tape is of the web request {printable(name)}, so it needs the application that "
            f"has {_class_for(tape).__name__}, such as main:app. None was found in this object."
        )
    route = name.partition(" ")[2]
    return next((pair for pair in found if route in pair[0]._paths()), found[0])


def _is_refusal(response: Any) -> bool:
    return isinstance(response, dict) and response.get("status") in (401, 403)


KINDS = [
    EntryKind(
        recognises=_is_request,
        find=_find,
        is_recorded_from=_is_recorded_from,
        set_up=_set_up,
        is_refusal=_is_refusal,
        serves_requests=True,
    )
]
