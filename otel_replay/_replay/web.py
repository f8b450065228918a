"""Replays a web request: finds the middleware in an application, and sends the request into it."""

import dataclasses
import functools
from collections.abc import Callable
from contextvars import Context
from types import ModuleType
from typing import Any

from otel_replay import _integrations
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._integrations.web import asgi
from otel_replay._integrations.web.asgi.client import Connection
from otel_replay._integrations.web.asgi.layers import layers
from otel_replay._integrations.web.asgi.messages import Message, rebuild_scope
from otel_replay._replay import seal
from otel_replay._replay.lifespan import Absent, Lifespan
from otel_replay._replay.options import Options, Report
from otel_replay._run import PROCESS
from otel_replay._run.entry import MARK
from otel_replay._wire.redact.ledger import REDACTED

RunReplay = Callable[[Tape, Callable[..., Any], Options], Report]

_REFUSED = (
    "The application refused the request's credentials, which are placeholders on replay. Put "
    "@tool on the function that checks them, and record again."
)


def stand_in_keys(tape: Tape) -> dict[str, str]:
    """A request's credentials are placeholders, so a key that they must equal is one too."""
    keys = seal.stand_in_keys(tape)
    return dict.fromkeys(keys, REDACTED) if asgi.is_request(tape.entry) else keys


def middleware_in(app: Any) -> list[tuple[asgi.ReplayMiddleware, Any]]:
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


def takes_applications(run_replay: RunReplay) -> RunReplay:
    """Lets an ASGI application stand where the entry would, for the tape of a request."""

    @functools.wraps(run_replay)
    def run(tape: Tape, app: Callable[..., Any], options: Options) -> Report:
        if not asgi.is_request(tape.entry) or PROCESS.seal is not None:
            return run_replay(tape, app, options)
        try:
            rebuild_scope(tape.header["arguments"]["request"]["request"], str)
        except (AttributeError, LookupError, TypeError, ValueError):
            return Report("unusable", reason="The tape is damaged: its request is malformed.")
        _integrations.install([*tape.header["captures"], "replay"])
        with seal.variables(stand_in_keys(tape)):
            return _send_again(run_replay, tape, app, options)

    return run


def _send_again(run_replay: RunReplay, tape: Tape, app: Any, options: Options) -> Report:
    module, _, name = tape.entry.partition(":")
    middleware, holder = _chosen(app, name)
    lifespan = Lifespan(app, tape)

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
        report = run_replay(tape, entry, options)
    if report.divergence and (report.result or {}).get("status") in (401, 403):
        report.divergence.causes.insert(0, _REFUSED)
    return dataclasses.replace(report, notes=[*lifespan.notes, *report.notes])


async def _gone() -> Message:
    return {"type": "http.disconnect"}


async def _drop(message: Message) -> None:
    pass


def _chosen(app: Any, name: str) -> tuple[asgi.ReplayMiddleware, Any]:
    found = middleware_in(app)
    if not found:
        raise TypeError(
            f"The tape is of the web request {printable(name)}, so it needs the ASGI application "
            "that has ReplayMiddleware, such as main:app. None was found in this object."
        )
    route = name.partition(" ")[2]
    return next((pair for pair in found if route in pair[0]._paths()), found[0])
