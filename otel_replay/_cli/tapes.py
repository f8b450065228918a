"""The options that say where tapes are, and the loading of a tape by them."""

import functools
import io
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import click

from otel_replay._cli.options import Command, with_options
from otel_replay._cli.output import EXIT_CODES, print_json, tell
from otel_replay._core.errors import TapeError
from otel_replay._core.spans import Span
from otel_replay._core.tape import Tape
from otel_replay._sources import Source
from otel_replay._sources.kinds import entry_point
from otel_replay._sources.loading import choose_run, fetch, read_keys
from otel_replay._sources.reference import parse_reference
from otel_replay._sources.source import ONLY_ONE, Location
from otel_replay._wire.reader import read_tape


@dataclass(frozen=True)
class Tapes:
    """Where this command gets its tapes."""

    source: Source
    run: str | None
    keys: list[bytes]

    def spans(self, trace: str | None) -> list[Span]:
        if trace is None and self.source.file is None:
            raise click.UsageError("Give TRACE: a trace id, a link to its page or a file.")
        if trace and not self.source.is_given:
            named = parse_reference(trace, self.source)
            if not (named.path or named.server):
                raise click.UsageError(
                    f"Where is trace {named.trace_id}? Give --jaeger URL, --tempo URL, --source "
                    "KIND=URL or --file PATH, or set OTEL_REPLAY_JAEGER or OTEL_REPLAY_SOURCE."
                )
        return fetch(trace, self.source, self.run)

    def load(self, trace: str | None) -> Tape:
        return read_tape(choose_run(self.spans(trace), self.run), self.keys)


def _known_source(_: click.Context, option: click.Parameter, given: str | None) -> str | None:
    try:
        if given:
            entry_point(Location.parse(given).kind)
    except TapeError as error:
        raise click.UsageError(str(error)) from None
    return given


_SOURCES = [
    click.option("--jaeger", metavar="URL", help="Jaeger's address. [env: OTEL_REPLAY_JAEGER]"),
    click.option("--tempo", metavar="URL", help="Tempo's address. [env: OTEL_REPLAY_TEMPO]"),
    click.option(
        "--source",
        metavar="KIND=URL",
        callback=_known_source,
        help="mlflow, phoenix, langfuse, logfire or a plug-in's. [env: OTEL_REPLAY_SOURCE]",
    ),
    click.option("--file", metavar="PATH", help="A file or folder of traces."),
]
_RUN = click.option("--run", metavar="ID", help="Which run, if the trace holds several.")
_KEY = click.option(
    "--key", multiple=True, metavar="FILE", help="Private key. [env: OTEL_REPLAY_KEY]"
)
_JSON = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def _with_tapes(options: Sequence[Callable[[Command], Command]], command: Command) -> Command:
    """The command gets the options as `tapes` and `as_json`. A TapeError exits with 3."""

    @functools.wraps(command)
    def call(*, key: tuple[str, ...] | None = None, run: str | None = None, **given: Any) -> None:
        where = {name: given.pop(name) for name in ("jaeger", "tempo", "source", "file")}
        if sum(map(bool, where.values())) > 1:
            raise click.UsageError(ONLY_ONE)
        # A tape may hold characters that the output's encoding lacks.
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            keys = [] if key is None else read_keys(key)
            command(tapes=Tapes(Source.configured(**where), run, keys), **given)
        except TapeError as error:
            if given["as_json"]:
                print_json({"status": "unusable", "reason": str(error)})
            else:
                tell(f"Error: {error}")
            sys.exit(EXIT_CODES["unusable"])

    return with_options(options, call)


reads_tapes = functools.partial(_with_tapes, [*_SOURCES, _RUN, _KEY, _JSON])
searches_tapes = functools.partial(_with_tapes, [*_SOURCES, _KEY, _JSON])
reads_own_traces = functools.partial(_with_tapes, [*_SOURCES, _JSON])
