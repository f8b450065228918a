"""`otel-replay show`."""

import click

from otel_replay._cli.common import Tapes, print_json, reads_tapes
from otel_replay._report.as_json import tape_json
from otel_replay._report.terminal import timeline


@click.command("show")
@click.argument("trace", required=False)
@reads_tapes
def command(trace: str | None, tapes: Tapes, as_json: bool) -> None:
    """Print a recorded run as a timeline.

    TRACE is a trace id, a Jaeger UI link or a file. --json holds the decoded payloads.

    \b
    Example:
      otel-replay show 4bf92f3577b34da6a3ce929d0e0e4736 --jaeger http://localhost:16686
    """
    tape = tapes.load(trace)
    if as_json:
        print_json(tape_json(tape))
    else:
        for line in timeline(tape):
            click.echo(line)
