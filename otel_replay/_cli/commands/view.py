"""`otel-replay view`."""

import re
import shlex
from pathlib import Path
from typing import Any, BinaryIO

import click

from otel_replay._cli import process
from otel_replay._cli.app.choosing import named_apps
from otel_replay._cli.conversations import conversation_option, load_runs
from otel_replay._cli.files import replaceable, writing
from otel_replay._cli.outcome import report_json
from otel_replay._cli.output import print_json, tell
from otel_replay._cli.plan import Plan
from otel_replay._cli.replay_options import replay_options
from otel_replay._cli.tapes import Tapes, reads_tapes
from otel_replay._core.spans import CONVERSATION
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._replay.options import Report
from otel_replay._report.page import GENERATOR, render


@click.command("view")
@click.argument("trace", required=False)
@conversation_option
@click.option(
    "--out", "-o", metavar="FILE", help="Where to write; - is stdout. [default: TRACE_ID.html]"
)
@click.option(
    "--app", multiple=True, help="Replay against this code first, and show the divergence in place."
)
@replay_options
@reads_tapes
def command(
    trace: str | None,
    conversation: str | None,
    out: str | None,
    tapes: Tapes,
    as_json: bool,
    **asked: Any,
) -> None:
    """Write a recorded run, or a conversation, as one HTML page, which needs no network.

    TRACE is a trace id, a link, a file or a conversation's id. Prints the page's path. The page
    holds the run's content in the clear, even if the tape is encrypted.

    \b
    Example:
      otel-replay view 4bf92f3577b34da6a3ce929d0e0e4736 --jaeger http://localhost:16686
      otel-replay view bad.json --app myapp.agent --watch agent.py:61=day --out bad.html
    """
    plan = Plan(**asked)
    replays = any(asked.values())
    if replays and not (plan.as_recorded or named_apps(plan.app)):
        option = next(name for name in asked if asked[name]).replace("_", "-").removesuffix("s")
        raise click.UsageError(f"--{option} is for a replay. Add --app.")
    if as_json and out == "-":
        raise click.UsageError("--json and --out - both print to stdout. Give one of them.")
    runs = load_runs(trace, conversation, tapes)
    tape = runs.tapes[0]
    if replays and runs.conversation:
        raise click.UsageError(
            "A page shows the replay of one run. To replay them all: otel-replay replay --attr "
            f"{CONVERSATION}={shlex.quote(printable(runs.conversation))}"
        )
    name = re.sub(r"[^\w-]", "_", runs.conversation)[:100]
    out = out or (f"conversation-{name}.html" if name else f"{tape.trace_id}.html")
    path = None if out == "-" else replaceable(out, GENERATOR)
    if replays:
        plan.restart_for(tape)  # Before the file is made, or the next process would find it.
    new = str(path) if path and not path.exists() else ""
    # A sealed process can write only to what it has open.
    file = _opened(path) if path else None
    report = _replay(tape, plan, new) if replays else None
    page = render(runs.tapes, report, runs.conversation, runs.gaps).encode()
    if path is None or file is None:
        click.echo(page, nl=False)
    else:
        with writing(path), file:
            if file.seekable() and file.tell():
                file.truncate(0)
            file.write(page)
        if as_json:
            replayed = {"replay": report_json(report)} if report else {}
            named = {"conversation": runs.conversation} if name else {"trace_id": tape.trace_id}
            print_json({"file": out, **named, **replayed})
        else:
            tell(f"Open {path.as_uri()}")
            click.echo(out)
    if report:
        process.leave(0)


def _opened(path: Path) -> BinaryIO:
    with writing(path):
        return path.open("ab")


def _replay(tape: Tape, plan: Plan, output: str) -> Report:
    report = plan.replay_here(tape, keep_stdout=True, output=output)
    detail = report.divergence.message if report.divergence else report.reason
    tell(f"Replay: {report.status}{': ' * bool(detail)}{detail or '.'}")
    return report
