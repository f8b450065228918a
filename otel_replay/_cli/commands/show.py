"""`otel-replay show`."""

import click

from otel_replay._cli.conversations import conversation_option, load_runs
from otel_replay._cli.output import print_json
from otel_replay._cli.tapes import Tapes, reads_tapes
from otel_replay._report.as_json import tape_json
from otel_replay._report.terminal import conversation_lines, timeline


@click.command("show")
@click.argument("trace", required=False)
@conversation_option
@reads_tapes
def command(trace: str | None, conversation: str | None, tapes: Tapes, as_json: bool) -> None:
    """Print a recorded run as a timeline, or all the runs of a conversation.

    TRACE is a trace id, a link, a file or a conversation's id. --json holds the decoded payloads.

    \b
    Example:
      otel-replay show 4bf92f3577b34da6a3ce929d0e0e4736 --jaeger http://localhost:16686
      otel-replay show --conversation chat-1207 --file runs.jsonl
    """
    found, name, gaps = load_runs(trace, conversation, tapes)
    if as_json:
        runs = [*map(tape_json, found)]
        print_json({"conversation": name, "runs": runs, "left_out": gaps} if name else runs[0])
    else:
        for line in conversation_lines(name, found) if name else timeline(found[0]):
            click.echo(line)
