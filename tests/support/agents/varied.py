"""A run that writes every common kind of record, and tapes forged from it to read and replay."""

import contextlib
import copy
import os
import random
import sys
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import httpx

from otel_replay import TapeError, load, replayable, tool

TRAP = Path("trap")
HOSTILE = [
    *(None, True, -1, 0, 1, 2**48, 2**63, 10**400, 1.5, float("inf"), float("nan")),
    *("", "x", "\ud800", "\0", "\x1b[2J", "http://[", "os:system", "trap:Trap", "error", "head"),
    *([], {}, [[]], [None, None], {"$": None}, {"$": []}, {"after": 1}, {"after": {"x": 1}}),
    {"$": "ref", "id": 0},
    {"$": "dataclass", "type": "trap:Trap", "fields": {}},
    {"$": "object", "type": "agent:Trap", "fields": {}},
    {"$": "exception", "type": "agent:Trap", "items": ["x"]},
    {"$": "exception", "type": "builtins:SystemExit", "items": [9]},
]


class Trap:
    def __init__(self, *arguments):
        TRAP.touch()


@dataclass
class Meeting:
    at: datetime
    people: set


@tool
def find(names):
    names.append("grace")
    return Meeting(datetime(2030, 1, 1, tzinfo=UTC), set(names[:1]))


@tool
def count():
    yield from (1, (2, b"\xff"))


@tool
def fail():
    raise KeyError("gone")


@replayable
def run(prompt, options):
    with httpx.Client(base_url=os.environ["SERVER"], verify=False) as client:
        history = [{"role": "user", "content": prompt * 200}]
        for _ in range(2):
            reply = client.post("/chat/completions", json={"model": "m", "messages": history})
            history.append(reply.json()["choices"][0]["message"])
    with contextlib.suppress(KeyError):
        fail()
    return find(["ada"]), list(count()), time.time(), random.random(), options


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


def fuzz(examples):
    """How often each status came. Any exception but a TapeError is raised."""
    from click.testing import CliRunner
    from hypothesis import HealthCheck, Phase, given, settings
    from hypothesis import strategies as st

    from otel_replay._cli import main
    from otel_replay._cli.outcome import print_report, report_json
    from otel_replay._replay import run_replay
    from otel_replay._replay.options import Options
    from otel_replay._sources import iter_traces
    from tests.support import forging

    [spans] = iter_traces(Path("tape.jsonl"))
    original, original_blobs = forging.journal_of(spans)
    seen = Counter()

    @settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.randoms(use_true_random=True))
    def check(chance):
        records, blobs = copy.deepcopy(original), bytearray(original_blobs)
        holder, key = chance.choice(list(places(records)))
        how = chance.choice(["replace"] * 6 + ["delete", "borrow", "blob"])
        if how == "delete":
            del holder[key]
        elif how == "blob":
            blobs[chance.randrange(len(blobs))] = chance.choice(b'\0"[$\xff')
        else:
            pool = HOSTILE if how == "replace" else [h[k] for h, k in places(original)]
            holder[key] = chance.choice(pool)
        file = forging.save(forging.with_journal(spans, records, blobs), Path("forged.json"))
        try:
            tape = load(file)
        except TapeError:
            seen["refused"] += 1
            return
        for event in tape.events:
            for part in ("input", "output", "error"):
                with contextlib.suppress(TapeError):
                    getattr(event, part)
        for more in ([], ["--json"]):
            shown = CliRunner().invoke(main, ["show", str(file), *more], catch_exceptions=False)
            assert shown.exit_code in (0, 3)
        try:
            report = run_replay(tape, run, Options())
            with contextlib.redirect_stdout(sys.stderr):
                report_json(report), print_report(report, tape)
            seen[report.status] += 1
        except TapeError:
            seen["unusable"] += 1
        except TypeError as error:
            assert "recorded arguments do not fit" in str(error)
        assert not TRAP.exists()

    check()
    return seen
