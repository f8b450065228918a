"""Warnings, each given once: they would otherwise come with every run."""

import logging

log = logging.getLogger("otel_replay")

_warned: set[str] = set()


def warn_once(key: str, message: str) -> None:
    if key not in _warned and len(_warned) < 1000:
        _warned.add(key)
        log.warning("otel-replay %s", message)
