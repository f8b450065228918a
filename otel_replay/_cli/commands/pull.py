"""`otel-replay pull`."""

import re
from pathlib import Path

import click

from otel_replay._cli.files import Occupied, writing
from otel_replay._cli.output import print_json, tell
from otel_replay._cli.tapes import Tapes, reads_tapes
from otel_replay._core.errors import TapeError
from otel_replay._core.text import plural
from otel_replay._sources import to_otlp_json
from otel_replay._sources.loading import choose_run, spans_of
from otel_replay._wire.parts import assemble, find_runs

_SPAN_ID = re.compile(r'"spanId": ?"(\w+)"')


@click.command("pull")
@click.argument("trace", required=False)
@click.option(
    "--out", "-o", metavar="FILE", help="Where to write; - is stdout. [default: TRACE_ID.json]"
)
@reads_tapes
def command(trace: str | None, out: str | None, tapes: Tapes, as_json: bool) -> None:
    """Save a trace's tape to a file, before it expires or to commit it.

    TRACE is a trace id, its page's link or a file. The same trace always gives the same bytes,
    and an encrypted tape stays encrypted.

    \b
    Example:
      otel-replay pull 4bf92f3577b34da6a3ce929d0e0e4736 \\
        --jaeger http://localhost:16686 --out tests/tapes/wrong-day.json
    """
    spans = tapes.spans(trace)
    runs = find_runs(spans)
    if tapes.run or not runs:
        runs = [choose_run(spans, tapes.run)]
    out = out or f"{runs[0].trace_id}.json"
    _write(out, to_otlp_json(span for run in runs for span in spans_of(run)))
    try:
        for run in runs:
            assemble(run)
    except TapeError as error:
        raise TapeError(f"{error} What there is has been saved to {out}.") from None
    whole = all(run.own for run in runs)
    if not whole:
        tell("Warning: a run has no end yet. Pull again once it has ended.")
    if out == "-":
        return
    if as_json:
        listed = [run.run for run in runs]
        print_json({"file": out, "trace_id": runs[0].trace_id, "runs": listed, "complete": whole})
    else:
        tell(f"Saved {plural(len(runs), 'run')}.")
        click.echo(out)


def _may_replace(path: Path, text: str) -> bool:
    """An empty file, or an earlier pull: no span in it would be lost."""
    size = path.stat().st_size
    if not 0 < size <= 4 * len(text) + 2**12:
        return not size
    old = set(_SPAN_ID.findall(path.read_text("latin-1")))
    return bool(old) and old <= set(_SPAN_ID.findall(text))


def _write(out: str, text: str) -> None:
    if out == "-":
        click.echo(text.encode(), nl=False)
        return
    with writing(out) as path:
        if path.is_file() and not _may_replace(path, text):
            raise Occupied(out)
        with click.open_file(path, "w", encoding="utf-8", atomic=path.is_file()) as file:
            file.write(text)
