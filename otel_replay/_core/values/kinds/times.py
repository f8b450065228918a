"""Dates, times, durations and time zones."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import TYPE_CHECKING, Any

from otel_replay._core.errors import ours
from otel_replay._core.values.classes import UnknownType, library_name, loaded_module
from otel_replay._core.values.form import Kind, Node, expect

if TYPE_CHECKING:
    from otel_replay._core.values.encoder import Encoder


def _zone_key(key: Any) -> str:
    """A key becomes a file's path, so it must stay inside the time zone database."""
    if not re.fullmatch(r"[\w+-]{1,40}(/[\w+-]{1,40}){0,3}", key, re.ASCII):
        raise ValueError("not the name of a time zone")
    return expect(str, key)


def _store_zone(zone: Any) -> list[Any] | None:
    """`[maker, *arguments]`, or None for a zone that only its own class understands."""
    name = library_name(type(zone))
    if name == "datetime:timezone":
        offset, *label = zone.__getinitargs__()
        return ["timezone", offset.total_seconds(), *label]
    if name == "zoneinfo:ZoneInfo" and zone.key:
        return ["zoneinfo", zone.key]
    if name == "pydantic_core:TzInfo":
        return ["pydantic", int(zone.utcoffset(None).total_seconds())]
    if name == "pytz:_FixedOffset":
        return ["pytz.FixedOffset", zone._minutes]
    if name.startswith("pytz:"):
        return ["pytz", *(zone.__reduce__()[1] or ["UTC"])]
    if name in ("dateutil:tzutc", "dateutil:tzlocal"):
        return [name.replace(":", ".")]
    if name == "dateutil:tzoffset":
        return ["dateutil.tzoffset", zone.tzname(None), zone.utcoffset(None).total_seconds()]
    if name == "dateutil:tzfile" and "zoneinfo/" in zone._filename:
        return ["dateutil.gettz", zone._filename.rpartition("zoneinfo/")[2]]
    return None


def _zone(stored: Any) -> Any:
    match stored:
        case ["timezone", 0]:
            return UTC
        case ["timezone", seconds, *label]:
            return timezone(timedelta(seconds=seconds), *label)
        case ["zoneinfo", key]:
            from zoneinfo import ZoneInfo

            return ZoneInfo(_zone_key(key))
        case ["pydantic", seconds]:
            return loaded_module("pydantic_core", "TzInfo").TzInfo(seconds)
        case ["pytz.FixedOffset", minutes]:
            return loaded_module("pytz", "FixedOffset").FixedOffset(minutes)
        case ["pytz", key, *period]:
            return loaded_module("pytz", "timezone")._p(_zone_key(key), *period)
        case ["dateutil.tzutc"]:
            return loaded_module("dateutil.tz", "tzutc").tzutc()
        case ["dateutil.tzlocal"]:
            return loaded_module("dateutil.tz", "tzlocal").tzlocal()
        case ["dateutil.tzoffset", label, seconds]:
            return loaded_module("dateutil.tz", "tzoffset").tzoffset(label, seconds)
        case ["dateutil.gettz", key]:
            return loaded_module("dateutil.tz", "tzfile").gettz(_zone_key(key))
    raise ValueError("not a time zone")


def _store_tzinfo(_: Encoder, zone: Any) -> Node:
    if (stored := _store_zone(zone)) is None:
        raise TypeError("the zone has no name")
    return {"value": stored}


def _store_moment(_: Encoder, moment: Any) -> Node:
    value = {"iso": moment.isoformat()}
    if moment.fold:
        value["fold"] = 1
    if moment.tzinfo is not None:
        zone = _store_zone(moment.tzinfo)
        if zone is None and (offset := moment.utcoffset()) is not None:
            zone = ["timezone", offset.total_seconds(), *filter(None, [moment.tzname()])]
        value["zone"] = zone
    return {"value": value}


def _moment(cls: Any, node: Node) -> Any:
    value = node["value"]
    fixed = cls.fromisoformat(value["iso"]).replace(fold=value.get("fold", 0))
    if value.get("zone") is None:
        return fixed
    try:
        zoned = fixed.replace(tzinfo=_zone(value["zone"]))
    except ours(UnknownType, KeyError):  # The library is not loaded, or it lacks the zone.
        return fixed
    # Where this machine's rules for the zone differ, the instant matters more than the name.
    return zoned if zoned.isoformat() == value["iso"] else fixed


_TZINFO = Kind("tzinfo", _store_tzinfo, lambda _, n: _zone(n["value"]))

BY_CLASS = {
    "datetime:date": Kind(
        "date", lambda _, v: {"value": v.isoformat()}, lambda _, n: date.fromisoformat(n["value"])
    ),
    "datetime:time": Kind("time", _store_moment, lambda _, n: _moment(time, n)),
    "datetime:datetime": Kind("datetime", _store_moment, lambda _, n: _moment(datetime, n)),
    "datetime:timedelta": Kind(
        "timedelta",
        lambda _, v: {"value": [v.days, v.seconds, v.microseconds]},
        lambda _, n: timedelta(*n["value"]),
    ),
    **dict.fromkeys(("datetime:timezone", "zoneinfo:ZoneInfo", "pydantic_core:TzInfo"), _TZINFO),
    **{f"dateutil:{name}": _TZINFO for name in ("tzutc", "tzlocal", "tzoffset", "tzfile")},
}
# Under freezegun these are the classes of every date, and the other side may run without it.
BY_CLASS["freezegun:FakeDate"] = BY_CLASS["datetime:date"]
BY_CLASS["freezegun:FakeDatetime"] = BY_CLASS["datetime:datetime"]
FAMILIES = [
    (lambda cls: issubclass(cls, tzinfo) and library_name(cls).startswith("pytz:"), _TZINFO),
]
