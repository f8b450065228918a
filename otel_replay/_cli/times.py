"""Times as people type them: 2h, yesterday, 14:30, or ISO 8601."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

import click

from otel_replay._core.durations import seconds_in

_DAYS_BACK = {"today": 0, "yesterday": 1}
_TIME_OF_DAY = re.compile(r"(?:(today|yesterday) (?:at )?)?(\d\d?:\d\d.*)")


class Period(NamedTuple):
    """A whole day, or one moment."""

    start: datetime
    end: datetime


def parse_period(text: str, now: datetime) -> Period:
    """`now` is in the local zone, as is any time that names none."""
    text = " ".join(text.lower().split())
    if text in _DAYS_BACK:
        return _day(now.date() - timedelta(_DAYS_BACK[text]))
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return _day(date.fromisoformat(text))
    moment = _moment(re.sub(" ?(utc|z)$", "Z", text), now)
    return Period(moment, moment)


def _day(day: date) -> Period:
    return Period(*(datetime.combine(day, edge).astimezone() for edge in (time.min, time.max)))


def _moment(text: str, now: datetime) -> datetime:
    if text == "now":
        return now
    if found := _TIME_OF_DAY.fullmatch(text):
        clock = time.fromisoformat(re.sub(r"^(\d:)", r"0\1", found[2]))
        today, yesterday = (
            datetime.combine(now.date() - timedelta(back), clock).astimezone() for back in (0, 1)
        )
        return yesterday if found[1] == "yesterday" or (not found[1] and today > now) else today
    if re.match(r"\d{4}-", text):
        return datetime.fromisoformat(text.upper()).astimezone()
    return now - timedelta(seconds=seconds_in(text.removesuffix(" ago")))


def time_option(text: str) -> Period:
    try:
        return parse_period(text, datetime.now().astimezone())
    except (ValueError, OverflowError, OSError):
        raise click.BadParameter(
            f"{text!r} is not a time. Write 2h, yesterday, 14:30, 'yesterday 14:30', "
            "2026-03-01 or 2026-03-01T14:30Z."
        ) from None


def duration_option(text: str) -> timedelta:
    try:
        return timedelta(seconds=seconds_in(text.lower()))
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is not a duration. Write 90s, 10m, 2h or 1d.") from None
