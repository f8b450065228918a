"""Runs under a test library's clock."""

import os
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from time import monotonic
from zoneinfo import ZoneInfo

import time_machine
from freezegun import freeze_time

from otel_replay import replayable, tool

THEN = datetime(2020, 5, 5, 12, 30, 15, 123457, UTC)


@dataclass
class Note:
    at: datetime = field(default_factory=lambda: datetime.now(UTC))


@tool
def due(day):
    return day + timedelta(days=int(os.urandom(1)[0]))


def read():
    return [
        str(datetime.now(UTC)),
        str(datetime.now()),
        str(datetime.now(ZoneInfo("Asia/Tokyo"))),
        str(datetime.today()),
        str(date.today()),
        time.time(),
        time.time_ns(),
        time.strftime("%F %T"),
        time.gmtime()[:6],
        time.localtime()[:6],
        str(Note().at),
    ]


@replayable
def _reads():
    steady = [monotonic(), time.monotonic_ns(), time.perf_counter()]
    return read(), steady, str(due(date.today())), str(due(datetime.now()))


def under(clock):
    def call():
        with clock():
            return _reads()

    return _reads, call


@replayable
def freezes_time_itself():
    before = time.time()
    with freeze_time(THEN) as frozen:
        first = read(), monotonic()
        frozen.tick(60)
        second = read(), monotonic()
    return before, first, second, monotonic(), time.time()


@replayable
def travels_itself():
    with time_machine.travel(THEN) as traveller:
        first = read()
        traveller.shift(60)
        return first, read(), time_machine.escape_hatch.is_travelling()


def observed():
    """All of this is the same in any process."""
    found = [time_machine.escape_hatch.is_travelling()]
    with freeze_time(THEN, tz_offset=-4):
        found += [read(), monotonic(), time.perf_counter_ns(), type(datetime.now()).__name__]
        # freezegun leaves `threading` its real clock, or this would never end.
        found.append(threading.Semaphore(0).acquire(timeout=0.01))
    with freeze_time(THEN, auto_tick_seconds=7):
        found += [read(), read()]
    with freeze_time(THEN, ignore=[__name__]):
        found.append(time.time() > THEN.timestamp() + 10**7)
    with time_machine.travel(THEN, tick=False) as traveller:
        found += [read(), time_machine.escape_hatch.datetime.datetime.now().year > 2020]
        traveller.shift(5)
        found += [read(), time_machine.escape_hatch.is_travelling()]
    return [*found, time_machine.escape_hatch.is_travelling(), date.today().year > 2020]


CASES = {
    "real": (_reads, _reads),
    "frozen": under(lambda: freeze_time(THEN)),
    "frozen with an offset": under(lambda: freeze_time(THEN, tz_offset=3)),
    "frozen and ticking": under(lambda: freeze_time(THEN, tick=True)),
    "travelling": under(lambda: time_machine.travel(THEN)),
}
