"""Replays a web request: finds the middleware in an application, and sends the request into it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context
from types import ModuleType
from typing import Any

from otel_replay._core.errors import TapeError
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._integrations.kinds import Absent, EntryKind, NotInApp, StartUp
from otel_replay._integrations.web import asgi
from otel_replay._integrations.web.asgi.client import Connection
from otel_replay._integrations.web.asgi.layers import layers
from otel_replay._integrations.web.asgi.lifespan import Lifespan
from otel_replay._integrations.web.asgi.messages import Message, rebuild_scope
from otel_replay._run.entry import MARK

_ENTRY = re.compile(r"[^:]*:[A-Z]+ /\S*")


def _is_request(entry_name: str) -> bool:
    """Such as `main:POST /chat`."""
    return _ENTRY.fullmatch(entry_name) is not None


def _find(app: Any, tape: Tape) -> Any:
    """A module stands for the outermost application in it that has the middleware."""
    members = list(vars(app).values()) if isinstance(app, ModuleType) else [app]
    found = [each for each in members if _middleware_in(each)]
    if not found:
        raise NotInApp(
            f"The tape is of the web request {printable(tape.entry.partition(':')[2])}, and --app "
            "holds no application with ReplayMiddleware. Name it as you do for uvicorn: main:app."
        )
    return max(found, key=lambda each: len(list(layers(each))))


def _middleware_in(app: Any) -> list[tuple[asgi.ReplayMiddleware, Any]]:
    """Each with the Starlette application that it lies in, if there is one."""
    if isinstance(app, ModuleType | type) or not callable(app):
        return []
    found = list(layers(app, build=True))
    holders = [each for each in reversed(found) if hasattr(type(each), "build_middleware_stack")]
    return [
        (each, next((holder for holder in holders if _holds(holder, each)), None))
        for each in found
        if isinstance(each, asgi.ReplayMiddleware)
    ]


def _holds(holder: Any, layer: Any) -> bool:
    return any(each is layer for each in layers(holder))


@contextmanager
def _set_up(app: Any, start_up: StartUp) -> Iterator[Callable[..., Any]]:
    try:
        rebuild_scope(start_up.tape.header["arguments"]["request"]["request"], str)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise TapeError("The tape is damaged: its request is malformed.") from None
    module, _, name = start_up.tape.entry.partition(":")
    middleware, holder = _chosen(app, name)
    lifespan = Lifespan(app, start_up)

    async def body(request: dict[str, Any], _: Connection) -> Any:
        scope = rebuild_scope(request, Absent)
        scope["state"] = scope["state"] | lifespan.state | request["state"]
        if holder is not None:
            scope["app"] = holder
        try:
            return await asgi.respond(middleware.app, Connection(scope, _gone, _drop, Context()))
        finally:
            if "endpoint" in scope:  # So that a report points at the user's code.
                vars(getattr(entry, MARK).function)["__wrapped__"] = scope["endpoint"]

    entry = asgi.as_entry(body, module, name)
    with lifespan:
        yield entry


async def _gone() -> Message:
    return {"type": "http.disconnect"}


async def _drop(message: Message) -> None:
    pass


def _chosen(app: Any, name: str) -> tuple[asgi.ReplayMiddleware, Any]:
    found = _middleware_in(app)
    if not found:
        raise TypeError(
            f"The tape is of the web request {printable(name)}, so it needs the ASGI application "
            "that has ReplayMiddleware, such as main:app. None was found in this object."
        )
    route = name.partition(" ")[2]
    return next((pair for pair in found if route in pair[0]._paths()), found[0])


def _possible_cause(response: Any) -> str:
    if (response or {}).get("status") not in (401, 403):
        return ""
    return (
        "The application refused the request's credentials, which are placeholders on replay. Put "
        "@tool on the function that checks them, and record again."
    )


KINDS = [
    EntryKind(
        recognises=_is_request,
        find=_find,
        set_up=_set_up,
        possible_cause=_possible_cause,
        serves_requests=True,
    )
]
