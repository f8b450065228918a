"""What a tool does to one context is repeated on another, through the stored changes alone."""

from collections import deque
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from otel_replay._boundaries.tool_context import Changes
from otel_replay._core.values import Codec, plain_value
from otel_replay._run.owner import Owner


class Profile(BaseModel):
    seat: str | None = None
    flights: list[str] = []


class Client:
    def __init__(self):
        self.sent, self._socket = 0, None

    def close(self):
        pass


@dataclass(slots=True)
class Trip:
    profile: Profile = field(default_factory=Profile)
    notes: dict = field(default_factory=lambda: {"old": 1, "kept": "private"})
    client: Client = field(default_factory=Client)
    spare: object = None


def repeat(change, make):
    """The changed context, the one that the change was repeated on, and what was stored."""
    codec, recorded, replayed = Codec(), make(), make()
    watch = Changes({"context": recorded}, Owner([]))
    before = {path: codec.encode(view)[0] for path, view in watch.items()}
    change(recorded)
    after = {path: codec.encode(view)[0] for path, view in watch.items()}
    stored = {path: data for path, data in after.items() if data != before[path]}
    watch = Changes({"context": replayed}, Owner([]))
    assert all(codec.restore(watch[path], data) for path, data in stored.items())
    watch.apply()
    return recorded, replayed, stored


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (Trip, lambda trip: setattr(trip.profile, "seat", "4A")),
        (Trip, lambda trip: trip.profile.flights.append("LH1")),
        (Trip, lambda trip: setattr(trip, "profile", Profile(seat="9C"))),
        (Trip, lambda trip: setattr(trip, "profile", None)),
        (Trip, lambda trip: trip.notes.update(new=[1], old=2)),
        (Trip, lambda trip: trip.notes.pop("old")),
        (Profile, lambda profile: setattr(profile, "seat", "4A")),
        (SimpleNamespace, lambda space: setattr(space, "found", {"a": 1})),
        (lambda: {1: "a"}, lambda numbered: numbered.update({2: "b"})),
        (list, lambda items: items.append(1)),
        (deque, lambda items: items.append(1)),
    ],
)
def test_a_change_is_repeated_and_nothing_else_is_stored(make, change):
    recorded, replayed, stored = repeat(change, make)
    for trip in (recorded, replayed):
        if isinstance(trip, Trip):
            trip.client = None
    assert stored and replayed == recorded, plain_value(replayed)
    assert "private" not in repr(stored)


def test_a_clients_machinery_is_no_change():
    def connect(trip):
        trip.client.sent += 1
        trip.client._socket = "open"
        trip.spare = Client()

    _, replayed, stored = repeat(connect, Trip)
    assert stored == {"context.client.sent": {"sent": 1}}
    assert replayed.client.sent == 1
