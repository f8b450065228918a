"""Crossings for MCP, and the cancel scopes with which a transport ends its user's work."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from otel_replay._boundaries.tool import across
from otel_replay._core.calls import Call
from otel_replay._integrations.aside import aside, replaying
from otel_replay._run import Run, Strand, at_boundary

Live = Callable[[], Awaitable[Any]]

_LOST = "connection lost"
_links: weakref.WeakKeyDictionary[Run, list[tuple[int, list[Any]]]] = weakref.WeakKeyDictionary()
"""For each connection that a run has opened: its owner's id and, while it is open, its scopes."""


def mcp_strand() -> Strand | None:
    """The strand that answers for a call. None means that it is simply made."""
    strand = at_boundary()
    below = strand is not None and strand.mode == "opaque" and not strand.run.watches(strand)
    return None if below else strand


async def whole(strand: Strand, call: Call, live: Live) -> Any:
    """A call inside which nothing else is recorded."""

    async def apart() -> Any:
        with aside():
            return await live()

    return await across(strand, call, apart)


async def connect(strand: Strand, owner: Any, target: str, live: Live) -> Any:
    import anyio

    before = _scopes()
    result = await whole(strand, Call("mcp", "connect", target), live)
    if replaying():
        anyio.CancelScope().__enter__()  # In place of the transport's task group.
    added = [scope for scope in _scopes() if scope not in before]
    _links.setdefault(strand.run, []).append((id(owner), added))
    return result


async def leave(owner: Any, name: str, live: Live, failure: tuple[Any, ...]) -> Any:
    if (strand := mcp_strand()) is None:
        return await live()
    for key, scopes in _links.get(strand.run, ()):
        if key == id(owner) and scopes:
            if replaying():
                scopes[0].__exit__(*failure)
            scopes.clear()
    # The error comes out again inside a recorded group, so it has to be the same one.
    return await whole(strand, Call("mcp", name, list(_leaves(failure[1])) or None), live)


async def request(strand: Strand, call: Call, live: Live) -> Any:
    """A transport that fails cancels the task that opened it. That goes on the tape too."""
    import anyio

    if not (links := _links.get(strand.run)):
        return await whole(strand, call, live)

    async def watching() -> Any:
        try:
            return await live()
        except asyncio.CancelledError:
            for number, (_, scopes) in enumerate(links):
                if any(scope.cancel_called for scope in scopes):
                    guard.shield = True
                    return {_LOST: number}
            raise

    with anyio.CancelScope() as guard:
        result = await whole(strand, call, watching)
    if type(result) is not dict or result.keys() != {_LOST}:
        return result
    if replaying():
        links[result[_LOST]][1][0].cancel()
    await anyio.lowlevel.checkpoint()
    raise asyncio.CancelledError


def _scopes() -> list[Any]:
    """The cancel scopes around the running code."""
    import anyio

    found = []
    with anyio.CancelScope() as scope:
        while scope := getattr(scope, "_parent_scope", None):  # type: ignore[assignment]
            found.append(scope)
    return found


def _leaves(error: BaseException | None) -> Iterator[str]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _leaves(member)
    elif isinstance(error, Exception):
        yield f"{type(error).__name__}: {error}"
