"""What the commands share: the options that name a tape, JSON output, and exit codes."""

import functools
import io
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import click

from otel_replay._core.errors import TapeError
from otel_replay._core.spans import Span
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._load import choose_run, fetch, read_keys
from otel_replay._sources import Source
from otel_replay._wire.reader import read_tape

EXIT_CODES = {"reproduced": 0, "diverged": 1, "unusable": 3, "partial": 4, "altered": 5}


@dataclass(frozen=True)
class Tapes:
    """Where this command gets its tapes."""

    source: Source
    run: str | None
    keys: list[bytes]

    def spans(self, trace: str | None) -> list[Span]:
        if trace is None and self.source.file is None:
            raise click.UsageError("Give TRACE: a trace id, a Jaeger UI link or a file.")
        return fetch(trace, self.source, self.run)

    def load(self, trace: str | None) -> Tape:
        return read_tape(choose_run(self.spans(trace), self.run), self.keys)


_OPTIONS = [
    click.option("--jaeger", metavar="URL", help="Jaeger's address. [env: OTEL_REPLAY_JAEGER]"),
    click.option("--tempo", metavar="URL", help="Tempo's address. [env: OTEL_REPLAY_TEMPO]"),
    click.option("--file", metavar="PATH", help="A file or folder of traces."),
    click.option("--header", multiple=True, metavar="'NAME: VALUE'", help="Sent to that server."),
    click.option("--ca-file", metavar="FILE", help="The server's private certificate authority."),
    click.option(
        "--key", multiple=True, metavar="FILE", help="Private key. [env: OTEL_REPLAY_KEY]"
    ),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
]


def reads_tapes(command: Callable[..., None]) -> Callable[..., None]:
    """As `searches_tapes`, with `--run` too."""
    option = click.option("--run", metavar="ID", help="Which run, if the trace holds several.")
    return option(searches_tapes(command))


def searches_tapes(command: Callable[..., None]) -> Callable[..., None]:
    """Adds those options. The command gets `tapes` and `as_json`; a TapeError exits with 3."""

    @functools.wraps(command)
    def run(
        *, header: tuple[str, ...], key: tuple[str, ...], run: str | None = None, **given: Any
    ) -> None:
        where = {name: given.pop(name) for name in ("jaeger", "tempo", "file", "ca_file")}
        if sum(bool(where[name]) for name in ("jaeger", "tempo", "file")) > 1:
            raise click.UsageError("Give only one of --jaeger, --tempo and --file.")
        # A tape may hold characters that the output's encoding lacks.
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            source = Source.configured(headers=dict(map(_header, header)), **where)
            command(tapes=Tapes(source, run, read_keys(key)), **given)
        except TapeError as error:
            unusable(str(error), given["as_json"])

    for option in reversed(_OPTIONS):
        run = option(run)
    return run


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise click.UsageError("--header takes 'NAME: VALUE', such as 'Authorization: Bearer ...'.")
    return name.strip(), value.strip()


def unusable(reason: str, as_json: bool) -> NoReturn:
    if as_json:
        print_json({"status": "unusable", "reason": reason})
    else:
        tell(f"Error: {reason}")
    sys.exit(EXIT_CODES["unusable"])


def tell(text: str) -> None:
    """A message on stderr. It may quote a tape, so it stays text."""
    click.echo("\n".join(map(printable, text.split("\n"))), err=True)


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, default=repr, indent=2 if sys.stdout.isatty() else None))
