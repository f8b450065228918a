"""Decorated calls that are not recorded."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from benchmarks.contenders import active

contender = active()


def function(text: str, limit: int = 0) -> str:
    return text


async def coroutine(text: str, limit: int = 0) -> str:
    return text


def _call(called: Callable[..., Any], count: int) -> None:
    for _ in range(count):
        called("text", limit=1)


def _await(called: Callable[..., Any], count: int) -> None:
    async def repeat() -> None:
        for _ in range(count):
            await called("text", limit=1)

    next(repeat().__await__(), None)


def per_call(decorator: str, shape: str, count: int, in_trace: bool) -> tuple[float, float]:
    """Microseconds, decorated and not."""
    plain, repeat = (function, _call) if shape == "sync" else (coroutine, _await)
    decorated = {"replayable": contender.entry, "tool": contender.tool}[decorator](plain)

    def cpu(called: Callable[..., Any]) -> float:
        start = time.process_time()
        repeat(called, count)
        return (time.process_time() - start) / count * 1e6

    with contender.tracer.start_as_current_span("request") if in_trace else nullcontext():
        return cpu(decorated), cpu(plain)
