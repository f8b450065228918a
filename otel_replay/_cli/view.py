"""`otel-replay view`."""

import os
from pathlib import Path

import click

from otel_replay._cli import process
from otel_replay._cli.app import configured_app, find_entry, import_object, prepare_process
from otel_replay._cli.common import Tapes, print_json, reads_tapes, tell
from otel_replay._cli.outcome import report_json
from otel_replay._cli.plan import Plan
from otel_replay._core.tape import Tape
from otel_replay._replay.options import Report
from otel_replay._report.page import GENERATOR, render


@click.command("view")
@click.argument("trace", required=False)
@click.option(
    "--out", "-o", metavar="FILE", help="Where to write; - is stdout. [default: TRACE_ID.html]"
)
@click.option("--app", help="Replay against this code first, and show the divergence in place.")
@click.option(
    "--argument", multiple=True, metavar="NAME=MODULE:OBJECT", help="With --app: as for replay."
)
@click.option("--enter", multiple=True, metavar="TOOL", help="With --app: as for replay.")
@click.option("--ignore", multiple=True, metavar="WHAT", help="With --app: as for replay.")
@reads_tapes
def command(
    trace: str | None,
    out: str | None,
    app: str | None,
    argument: tuple[str, ...],
    enter: tuple[str, ...],
    ignore: tuple[str, ...],
    tapes: Tapes,
    as_json: bool,
) -> None:
    """Write a recorded run as one HTML page, which needs no network.

    TRACE is a trace id, a Jaeger UI link or a file. Prints the page's path. The page holds the
    run's content in the clear, even if the tape is encrypted.

    \b
    Example:
      otel-replay view 4bf92f3577b34da6a3ce929d0e0e4736 --jaeger http://localhost:16686
      otel-replay view bad.json --app myapp.agent --out bad.html
    """
    if (argument or enter or ignore) and not app:
        raise click.UsageError("--argument, --enter and --ignore are for a replay. Add --app.")
    if not all(":" in text.partition("=")[2] for text in argument):
        raise click.UsageError("--argument takes NAME=MODULE:OBJECT, such as client=myapp.llm:api.")
    if as_json and out == "-":
        raise click.UsageError("--json and --out - both print to stdout. Give one of them.")
    tape = tapes.load(trace)
    out = out or f"{tape.trace_id}.html"
    # Before the application runs, since it may change the directory.
    path = None if out == "-" else _checked(out)
    report = None
    if app:
        arguments = dict(text.split("=", 1) for text in argument)
        report = _replay(tape, Plan(app=app, arguments=arguments, enter=enter, ignore=ignore))
    page = render(tape, report).encode()
    if path is None:
        click.echo(page, nl=False)
    else:
        _write(path, page)
        if as_json:
            replayed = {"replay": report_json(report)} if report else {}
            print_json({"file": out, "trace_id": tape.trace_id, **replayed})
        else:
            tell(f"Open {path.as_uri()}")
            click.echo(out)
    if report:
        process.leave(0)


def _replay(tape: Tape, plan: Plan) -> Report:
    app = configured_app(plan.app, tape)
    process.restart_with_hash_seed(tape)
    prepare_process(tape)
    with process.lent_to_application(keep_stdout=True):
        report = plan.replay(tape, find_entry(import_object(app), tape))
    detail = report.divergence.message if report.divergence else report.reason
    tell(f"Replay: {report.status}{': ' * bool(detail)}{detail or '.'}")
    return report


def _checked(out: str) -> Path:
    path = Path(os.path.expanduser(out)).absolute()
    try:
        if path.is_file() or path.is_dir():
            with path.open("rb") as existing:
                start = existing.read(200)
            if start and GENERATOR.encode() not in start:
                raise click.UsageError(
                    f"{out} holds something else. Choose another --out, or delete it."
                )
    except OSError as error:
        raise _cannot_write(path, error) from None
    return path


def _write(path: Path, page: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(page)
    except OSError as error:
        raise _cannot_write(path, error) from None


def _cannot_write(path: Path, error: OSError) -> click.UsageError:
    return click.UsageError(f"Cannot write {path}: {error.strerror}. Choose another --out.")
