"""Pull runs from Jaeger, replay them, and compare with what the service really answered."""

import asyncio
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import asyncpg
import httpx

from benchmarks.load import store
from benchmarks.load.agent import answer
from otel_replay import ReplayDivergence, Tape, TapeError, load, replay
from otel_replay._core.spans import MANIFEST, PART

arguments: dict[str, Any] = {"client": httpx.AsyncClient(), "pool": None}


def use_database(url: str | None) -> None:
    """The server has been stopped, and the pool is never opened."""
    arguments["pool"] = url and asyncpg.create_pool(url, loop=asyncio.new_event_loop())


def _outcome(read: Callable[[], Tape], truth: Any) -> str:
    try:
        result = replay(read(), answer, arguments=arguments)
    except TapeError:
        return "reported incomplete"
    except ReplayDivergence as error:
        print(error, file=sys.stderr)
        return "diverged"
    return "reproduced" if result == truth else "reproduced wrongly"


def by_trace_id(jaeger: str, runs: list[Any]) -> Counter[str]:
    return Counter(
        _outcome(lambda run=run: load(run["trace"], jaeger=jaeger), run["result"]) for run in runs
    )


def by_loss(jaeger: str, runs: list[Any]) -> Counter[str]:
    """Counts of "state: outcome". It goes through a file, as `load` would wait for lost spans."""
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        for run in runs:
            document = store.download(jaeger, run["trace"])
            spans = store.attributes_by_span(document)
            found = sum(PART in span or MANIFEST in span for span in spans)
            state = "whole" if found == run["tape_spans"] else "cut" if found else "lost"
            path.write_bytes(document or json.dumps({"resourceSpans": []}).encode())
            counts[f"{state}: {_outcome(lambda: load(path), run['result'])}"] += 1
    return counts
