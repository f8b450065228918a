"""MCP calls through the tape, and the cancel scopes with which a transport ends its user's work."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from importlib import import_module
from typing import Any, NamedTuple

from otel_replay._boundaries.crossing import across
from otel_replay._boundaries.off_tape import nothing, off_tape
from otel_replay._core.calls import Call
from otel_replay._run import Flow, at_boundary, passes_errors
from otel_replay._run.signals import PerRun

Live = Callable[[], Awaitable[Any]]
Instead = Callable[[Any], object]
"""Takes a result that came from the tape, and sets up what the live call would have."""

_LOST = "connection lost"


class _Link(NamedTuple):
    """A connection that a run has opened. It has no scopes once it is closed."""

    owner_id: int
    scopes: list[Any]
    stand_in: Any
    """Takes the place of the transport's task group, if no transport was opened."""


_links: PerRun[list[_Link]] = PerRun()


def mcp_flow() -> Flow | None:
    """The flow that answers for a call. None means that it is simply made."""
    flow = at_boundary()
    below = flow is not None and flow.mode == "opaque" and not flow.run.watches(flow)
    return None if below else flow


async def as_one_step(flow: Flow, call: Call, live: Live, instead: Instead = nothing) -> Any:
    """A call inside which nothing else is recorded."""
    made = False

    async def unrecorded() -> Any:
        nonlocal made
        made = True
        with off_tape():
            return await live()

    result = await across(flow, call, unrecorded)
    if not made:
        instead(result)
    return result


async def connect(
    flow: Flow, owner: Any, target: str, live: Live, instead: Instead = nothing
) -> Any:
    """Notes the cancel scopes that the transport leaves open. A replay opens one in their place."""
    before, stand_in = _scopes(), _new_scope()

    def without_transport(result: Any) -> None:
        instead(result)
        stand_in.__enter__()

    result = await as_one_step(flow, Call("mcp", "connect", target), live, without_transport)
    added = [scope for scope in _scopes() if scope not in before]
    _links.setdefault(flow.run, []).append(_Link(id(owner), added, stand_in))
    return result


async def leave(owner: Any, name: str, live: Live, failure: tuple[Any, ...]) -> Any:
    if (flow := mcp_flow()) is None:
        return await live()
    for link in _links.get(flow.run, ()):
        if link.owner_id == id(owner):
            if link.stand_in in link.scopes:
                _leave_scope(link.stand_in, failure)
            link.scopes.clear()
    # The error comes out again inside a recorded group, so it has to be the same one.
    return await as_one_step(flow, Call("mcp", name, list(_leaves(failure[1])) or None), live)


async def request(flow: Flow, call: Call, live: Live, instead: Instead = nothing) -> Any:
    """A transport that fails cancels the task that opened it. That goes on the tape too."""
    if not (links := _links.get(flow.run)):
        return await as_one_step(flow, call, live, instead)

    async def watching() -> Any:
        try:
            return await live()
        except asyncio.CancelledError:
            for number, link in enumerate(links):
                if any(scope.cancel_called for scope in link.scopes):
                    guard.shield = True
                    return {_LOST: number}
            raise

    def unless_lost(result: Any) -> None:
        if _is_loss(result):
            links[result[_LOST]].stand_in.cancel()
        else:
            instead(result)

    with _new_scope() as guard:
        result = await as_one_step(flow, call, watching, unless_lost)
    if not _is_loss(result):
        return result
    await import_module("anyio.lowlevel").checkpoint()
    raise asyncio.CancelledError


def _is_loss(result: Any) -> bool:
    return type(result) is dict and result.keys() == {_LOST}


def _new_scope() -> Any:
    return import_module("anyio").CancelScope()


@passes_errors
def _leave_scope(scope: Any, failure: tuple[Any, ...]) -> None:
    """It takes its own cancellation out of a group of errors, and raises the rest."""
    scope.__exit__(*failure)


def _scopes() -> list[Any]:
    """The cancel scopes around the running code."""
    found = []
    with _new_scope() as scope:
        while scope := getattr(scope, "_parent_scope", None):
            found.append(scope)
    return found


def _leaves(error: BaseException | None) -> Iterator[str]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _leaves(member)
    elif isinstance(error, Exception):
        yield f"{type(error).__name__}: {error}"
