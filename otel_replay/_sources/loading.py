"""From a trace id, link or file to a tape."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from otel_replay._core import spans as names
from otel_replay._core.errors import TapeError
from otel_replay._core.spans import Span
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._sources import Source, fetch_trace
from otel_replay._wire import encryption
from otel_replay._wire.parts import RUN_DIGITS, RunSpans, find_runs
from otel_replay._wire.reader import read_tape

PathLike = str | os.PathLike[str]


def load(
    trace: PathLike | int | None = None,
    *,
    jaeger: str | None = None,
    tempo: str | None = None,
    file: PathLike | None = None,
    source: str | None = None,
    run: str | None = None,
    key: PathLike | Iterable[PathLike] | None = None,
) -> Tape:
    """The tape of a run. `trace` is a trace id, its page's link or a file.

    `source` names any trace store, as `KIND=URL`.
    `run` picks one of several runs in the trace, by its id or its entry's name. `key` is the file
    that `otel-replay keygen` wrote, or several. Raises `TapeError` with the cause and the cure.
    """
    where = Source.configured(jaeger=jaeger, tempo=tempo, file=file, source=source)
    keys = read_keys(key)
    if isinstance(trace, int):  # As a SpanContext holds it.
        trace = f"{trace:032x}"
    run = None if run is None else str(run)
    return read_tape(choose_run(fetch(trace, where, run), run), keys)


def fetch(trace: PathLike | None, source: Source, run: str | None) -> list[Span]:
    """A trace's spans. A server is given a moment to receive the last of them."""

    def complete(spans: list[Span]) -> bool:
        runs = _named(find_runs(spans), run)
        return bool(runs) and all(each.complete for each in runs)

    return fetch_trace(trace, source, complete)


def choose_run(spans: Sequence[Span], wanted: str | None) -> RunSpans:
    runs = find_runs(spans)
    if not runs:
        raise TapeError(
            f"Trace {spans[0].trace_id if spans else ''} holds no tape. Check that the application "
            "adds ReplaySpanProcessor to its tracer provider, that the agent's entry is marked "
            "@replayable, and that no collector removes attributes that start with otel_replay."
        )
    chosen = _named(runs, wanted)
    if len(chosen) == 1:
        return chosen[0]
    listed = "".join(f"\n  {_describe(each)}" for each in (chosen or runs)[:50])
    problem = f"holds {len(chosen)} runs" if chosen else f"holds no run {printable(wanted)!r}"
    raise TapeError(
        f"Trace {runs[0].trace_id} {problem}. Pick one with --run ID (run= in Python), or take "
        f"them all with `replay --all`:{listed}"
    )


def _named(runs: list[RunSpans], wanted: str | None) -> list[RunSpans]:
    if not wanted:
        return runs
    return [
        each
        for each in runs
        if each.run == wanted.lower()[:RUN_DIGITS]
        or wanted in (each.entry, each.entry.partition(":")[2])
    ]


def _describe(run: RunSpans) -> str:
    facts = run.run, run.entry, first_span(run).service, status_of(run)
    return printable("  ".join(filter(None, facts)))


def first_span(run: RunSpans) -> Span:
    return run.own or run.parts[0]


def spans_of(run: RunSpans) -> list[Span]:
    return [*run.parts, run.own] if run.own else run.parts


def status_of(run: RunSpans) -> str:
    return str(run.own.attributes.get(names.STATUS, "")) if run.own else "unfinished"


def read_keys(key: PathLike | Iterable[PathLike] | None) -> list[bytes]:
    if isinstance(key, bytes):
        raise TypeError("key= takes the key file's path, or its content as text.")
    given = [key] if isinstance(key, str | os.PathLike) else list(key or ())
    if not given and (variable := os.environ.get("OTEL_REPLAY_KEY", "").strip()):
        given = (
            [variable] if encryption.PRIVATE_PREFIX in variable else [*variable.split(os.pathsep)]
        )
    return [found for each in given for found in _keys_in(os.fspath(each))]


def _keys_in(name: str) -> list[bytes]:
    if name.startswith(encryption.PUBLIC_PREFIX):
        raise TapeError("That is the public key. Give the file that `otel-replay keygen` wrote.")
    if encryption.PRIVATE_PREFIX in name:
        text, name = name, "The key"
    else:
        try:
            with Path(os.path.expanduser(name)).open("rb") as file:
                # A key is ASCII, so this reads it in UTF-16 too.
                text = file.read(2**20).replace(b"\0", b"").decode("latin-1")
        except OSError as error:
            raise TapeError(f"Cannot read the key file {name}: {error.strerror}.") from None
    if keys := encryption.private_keys(text):
        return keys
    if encryption.PUBLIC_PREFIX in text and encryption.PRIVATE_PREFIX not in text:
        raise TapeError(
            f"{name} holds only a public key. Give the file that `otel-replay keygen --out` wrote."
        )
    raise TapeError(
        f"{name} holds no whole private key. Give the file that `otel-replay keygen` wrote: it has "
        f"a line that starts with {encryption.PRIVATE_PREFIX}."
    )
