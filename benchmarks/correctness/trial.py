"""One recording or replay of one case, inside a contender's process."""

import asyncio
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.contenders import active
from benchmarks.correctness import cases


def describe() -> list[tuple[str, str, int]]:
    return [case[:3] for case in cases.CASES]


def _observe(run: Callable[[], Any]) -> dict[str, Any]:
    cases.effects.clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome, raised = repr(run()), False
        except (Exception, asyncio.CancelledError) as error:
            outcome, raised = repr(error), True
    warned = any(w.category.__module__.startswith(("rewind", "agenttape", "vcr")) for w in caught)
    return {"outcome": outcome, "raised": raised, "warned": warned, "effects": len(cases.effects)}


def record(number: int, folder: str) -> dict[str, Any]:
    return _observe(lambda: active().save(Path(folder), cases.CASES[number].entry))


def replay(number: int, folder: str, options: dict[str, Any]) -> dict[str, Any]:
    cases.edited, entry = True, cases.CASES[number].entry
    return _observe(lambda: active().replay(Path(folder), entry, entry, **options))


def secrecy(folder: str) -> str:
    stored = active().stored(Path(folder))
    # Any eight characters count, since a stream cuts a secret into pieces.
    secrets = (cases.PASSWORD, cases.API_KEY)
    if any(secret[at : at + 8] in stored for secret in secrets for at in range(len(secret) - 7)):
        return "stored"
    return "yes" if "ordinary" in stored else "call not recorded"
