"""Another time for a whole run, or another value for one clock or random read."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from otel_replay._core.diff import brief
from otel_replay._core.durations import seconds_in
from otel_replay._core.tape import Event, Read, Step, Tape, fixed_zone
from otel_replay._replay.options import BadOption
from otel_replay._replay.what_if.written import Written

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_FORMS = "Give a time such as 2026-03-29T02:30 or 2026-03-29T02:30Z, or a shift such as +2h or -1d."


def shift(tape: Tape, given: Any) -> tuple[Tape, str]:
    """Moves every read of the wall clock, libraries' too. Durations stay as they were."""
    started, zone = tape.header["started"], _zone(tape)
    now = _moment(given, started, zone)
    offset = _local(now, zone).utcoffset() or timedelta()
    header = {**tape.header, "started": now, "offset": int(offset.total_seconds())}
    reads = [
        read._replace(value=read.value + now - started) if _is_wall_clock(read) else read
        for read in tape.reads
    ]
    told = f"the run starts at {_text(now, zone)}, not at {_text(started, zone)}"
    return _with_reads(replace(tape, header=header), reads), told


def replace_read(tape: Tape, event: Event, given: Any) -> tuple[Tape, str]:
    old = next(read for read in tape.reads if read.step == event.step)
    if isinstance(given, Written):
        given = given.as_text() if isinstance(old.value, str) else given.data()
    if _is_wall_clock(old):
        value: Any = _moment(given, old.value, _zone(tape))
        told = _text(value, _zone(tape))
    else:
        value, told = _like(old, given), brief(given)
    reads = [read._replace(value=value) if read is old else read for read in tape.reads]
    return _with_reads(tape, reads), f"gives {told}"


def _like(old: Read, given: Any) -> Any:
    if old.name == "uuid4/bytes":
        try:
            if (chosen := UUID(str(given))).version == 4:
                return chosen.hex
        except ValueError:
            pass
        raise BadOption("give a version 4 UUID, such as 00000000-0000-4000-8000-000000000000.")
    if (type(old.value), type(given)) == (float, int):
        return float(given)
    if type(old.value) is not type(given):
        raise BadOption(f"give a value like the recorded one, {brief(old.value)}.")
    return given


def _is_wall_clock(read: Read) -> bool:
    return read.kind == "clock" and read.name == "time" and isinstance(read.value, int)


def _with_reads(tape: Tape, reads: list[Read]) -> Tape:
    values = {read.step: read.value for read in reads}
    events = (
        replace(event, steps=(Step("value", values[event.step]),)) if event.place else event
        for event in tape.events
    )
    return replace(tape, reads=tuple(reads), events=tuple(events))


def _moment(given: Any, recorded: int, zone: tzinfo) -> int:
    """In nanoseconds. A time without a zone is in the recorded one."""
    text = str(given).strip()
    try:
        if isinstance(given, timedelta):
            moment = recorded + given // _MICROSECOND * 1000
        elif sign := {"+": 1, "-": -1}.get(text[:1]):
            moment = recorded + sign * round(seconds_in(text[1:]) * 1e9)
        else:
            time = datetime.fromisoformat(text)
            moment = (time.replace(tzinfo=time.tzinfo or zone) - _EPOCH) // _MICROSECOND * 1000
    except ValueError:
        raise BadOption(f"{brief(given)} is not a time. {_FORMS}") from None
    if not 0 <= moment < 2**63:
        raise BadOption(f"{given} is outside what the clock can tell, 1970 to 2262.")
    return moment


def _zone(tape: Tape) -> tzinfo:
    """The named zone, which knows of daylight saving, if this machine has it and it agrees."""
    fixed, started = fixed_zone(tape), tape.header["started"]
    try:
        named = ZoneInfo(tape.header["zone"])
    except (ValueError, KeyError, OSError):
        return fixed
    return named if _local(started, named).utcoffset() == fixed.utcoffset(None) else fixed


def _local(moment: int, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(moment // 10**9, zone)


def _text(moment: int, zone: tzinfo) -> str:
    return _local(moment, zone).isoformat(" ")
