"""`otel-replay replay`."""

import contextlib

import click

from otel_replay._cli import process
from otel_replay._cli.app import (
    AppError,
    configured_app,
    find_entry,
    import_object,
    prepare_process,
)
from otel_replay._cli.common import EXIT_CODES, Tapes, print_json, reads_tapes, tell
from otel_replay._cli.outcome import print_report, report_json
from otel_replay._cli.stopping import PostMortem
from otel_replay._replay import run_replay
from otel_replay._replay.options import Options


@click.command("replay")
@click.argument("trace", required=False)
@click.option("--app", help="The code: module, path.py or module:object.method.")
@click.option(
    "--argument", multiple=True, metavar="NAME=MODULE:OBJECT", help="Supply a skipped argument."
)
@click.option("--pdb", "use_pdb", is_flag=True, help="Stop at the divergence or the exception.")
@click.option(
    "--enter",
    multiple=True,
    metavar="TOOL",
    help="Run this tool's body against its recorded calls.",
)
@click.option(
    "--ignore",
    multiple=True,
    metavar="WHAT",
    help="Go on past a change to a field (messages[0].content), header:NAME, host, clock, rng "
    "or timer.",
)
@reads_tapes
def command(
    trace: str | None,
    app: str | None,
    argument: tuple[str, ...],
    use_pdb: bool,
    enter: tuple[str, ...],
    ignore: tuple[str, ...],
    tapes: Tapes,
    as_json: bool,
) -> None:
    """Run the code again against a recorded run, offline.

    TRACE is a trace id, a Jaeger UI link or a file. Exits with 0 if reproduced, 1 if diverged,
    2 for wrong usage, 3 for an unusable tape, 4 for one whose end is missing, 5 if altered.

    \b
    Example:
      otel-replay replay 4bf92f3577b34da6a3ce929d0e0e4736 \\
        --jaeger http://localhost:16686 --app myapp.agent
    """
    tape = tapes.load(trace)
    app = configured_app(app, tape)
    process.restart_with_hash_seed(tape)
    prepare_process(tape)
    debugger = PostMortem()
    with process.output_to_stderr() if as_json else contextlib.nullcontext():
        entry = find_entry(import_object(app), tape)
        options = Options(
            arguments=dict(map(_argument, argument)),
            ignore=ignore,
            enter=enter,
            on_divergence=debugger.at_divergence if use_pdb else None,
            on_raise=debugger.at_error if use_pdb else None,
        )
        try:
            report = run_replay(tape, entry, options)
        except TypeError as error:
            raise AppError(str(error)) from None
    if as_json:
        print_json(report_json(report))
    else:
        print_report(report, tape)
    if use_pdb and not debugger.stopped:
        tell("--pdb did not stop: the entry had already returned.")
    process.leave(EXIT_CODES[report.status])


def _argument(text: str) -> tuple[str, object]:
    name, _, target = text.partition("=")
    if ":" not in target:
        raise click.UsageError(
            "--argument takes NAME=MODULE:OBJECT, such as client=myapp.llm:client."
        )
    return name, import_object(target)
