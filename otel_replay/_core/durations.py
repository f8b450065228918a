"""Durations as people type them: 90s, 1h30m, 2 days."""

import re

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_UNIT = "s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?"
_AMOUNT = rf"(\d{{1,10}}(?:\.\d+)?) ?({_UNIT})(?![a-z]) ?"


def seconds_in(text: str) -> float:
    """Raises ValueError for anything else."""
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise ValueError(text)
    return sum(float(count) * _SECONDS[unit[0]] for count, unit in re.findall(_AMOUNT, text))
