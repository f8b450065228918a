"""What a run's connections have done since they last committed or rolled back."""

from dataclasses import dataclass

from otel_replay._core.sql import Effect
from otel_replay._run import Flow, at_boundary
from otel_replay._run.signals import PerRun


@dataclass(slots=True)
class Transaction:
    writes: int = 0
    sets_up: bool = False
    """Its latest statement was set-up."""
    by_a_tool: bool = False
    """A tool has written too, which a replay does not see."""


_open: PerRun[dict[tuple[int, int | None], Transaction]] = PerRun()
"""By the connection's address, and the tool that uses it."""


def _of(flow: Flow, connection: object, within: int | None) -> Transaction:
    known, key = _open.get(flow.run) or _open.setdefault(flow.run, {}), (id(connection), within)
    return known.get(key) or known.setdefault(key, Transaction())


def note(flow: Flow, connection: object, effect: Effect) -> Effect:
    """Gives the statement's effect in the light of the one before it."""
    transaction = _of(flow, connection, flow.within)
    if effect == "create":  # A library asks whether a table is there before it creates it.
        effect = "set-up" if transaction.sets_up else "write"
    transaction.sets_up = effect == "set-up"
    if effect == "write":
        transaction.writes += 1
        if flow.within is not None:
            _of(flow, connection, None).by_a_tool = True
    return effect


def end(flow: Flow, connection: object) -> Transaction:
    ended = _open.get(flow.run, {}).pop((id(connection), flow.within), Transaction())
    if flow.within is not None:
        _of(flow, connection, None).by_a_tool = False
    return ended


def forget(connection: object) -> None:
    """It has just been made or handed out, perhaps at the address of another."""
    if flow := at_boundary():
        end(flow, connection)
