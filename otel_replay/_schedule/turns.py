"""For a boundary whose own work takes another time on replay than it did live."""

from collections.abc import Awaitable, Callable

from otel_replay._run import Flow
from otel_replay._schedule.protocol import Wake


async def in_turn(flow: Flow, what: str, live: Callable[[], Awaitable[object]]) -> None:
    """Await `live`, which runs off the tape, and go on at the same point in both modes."""
    await flow.run.schedule.await_in_turn(Wake(flow.next_id(what), what), live)
