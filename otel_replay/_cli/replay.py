"""`otel-replay replay`."""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from otel_replay._cli import batch, junit, process
from otel_replay._cli.app import (
    AppError,
    configured_app,
    find_entry,
    import_object,
    prepare_process,
)
from otel_replay._cli.common import EXIT_CODES, Tapes, print_json, reads_tapes, tell
from otel_replay._cli.gathering import gather, is_folder
from otel_replay._cli.outcome import print_report, report_json
from otel_replay._cli.plan import Plan
from otel_replay._cli.query import RunQuery, selects_runs
from otel_replay._cli.stopping import Breakpoints, PostMortem
from otel_replay._cli.workers import TIMEOUT, Workers
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._replay.options import BadOption
from otel_replay._replay.steps import check_entered, find_step

_Command = Callable[..., None]


def _pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for name, equals, value in (text.partition("=") for text in given):
        if not (name and equals) or (option.name == "arguments" and ":" not in value):
            raise click.BadParameter(f"it takes {option.metavar}.")
        if name in pairs:
            raise click.BadParameter(f"{name} is given twice.")
        pairs[name] = _read(value[1:]) if value.startswith("@") else value
    return pairs


def _read(name: str) -> str:
    try:
        content = Path(os.path.expanduser(name)).read_bytes()
    except OSError as error:
        raise click.BadParameter(
            f"cannot read {name}: {error.strerror}. Put text that starts with @ in double quotes."
        ) from None
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise click.BadParameter(f"{name} is saved as UTF-16. Save it as UTF-8.")
    if not content:
        raise click.BadParameter(f"{name} is empty. For an empty answer, put nothing after the =.")
    try:
        # A zero byte marks a binary body, which goes as it is.
        text = content.decode("utf-8-sig", "surrogateescape" if 0 in content else "strict")
    except UnicodeDecodeError as error:
        raise click.BadParameter(
            f"{name} is not UTF-8 (at byte {error.start}). Save it as UTF-8."
        ) from None
    # An editor ends a file with a line break, which is no part of a reply. Two end a stream.
    return text if text.endswith(("\n\n", "\n\r\n")) else text.removesuffix("\n").removesuffix("\r")


def _many(*names: str, **how: Any) -> Callable[[_Command], _Command]:
    return click.option(*names, multiple=True, **how)


@click.command("replay")
@click.argument("traces", nargs=-1, metavar="[TRACE]...")
@click.option("--app", help="The code: module, path.py or module:object.method.")
@_many(
    "--argument",
    "arguments",
    metavar="NAME=MODULE:OBJECT",
    callback=_pairs,
    help="Supply a skipped argument.",
)
@click.option("--pdb", "use_pdb", is_flag=True, help="Stop at the divergence or the exception.")
@_many("--break-at", metavar="STEP", help="Call breakpoint() in your code, just before this step.")
@_many("--enter", metavar="TOOL", help="Run this tool's body against its recorded calls.")
@_many(
    "--answer",
    "answers",
    metavar="STEP=VALUE",
    callback=_pairs,
    help="Replace a recorded answer with JSON, text, a time, 'raise NAME: why', 'status 503' "
    "or @FILE.",
)
@_many(
    "--supply",
    metavar="NAME=VALUE",
    callback=_pairs,
    help="Answer a call that is not on the tape. NAME is a tool or a part of a URL.",
)
@click.option("--clock", metavar="TIME", help="Start the run at this ISO time, or shift it: +2h.")
@_many(
    "--ignore",
    metavar="WHAT",
    help="Go on past a change to a field (messages[0].content), header:NAME, host, clock, rng "
    "or timer.",
)
@click.option("--all", "every", is_flag=True, help="Replay every run in the file or trace.")
@click.option(
    "--junit", "xml", type=click.Path(path_type=Path), metavar="FILE", help="Write JUnit XML."
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 10**6, min_open=True),
    default=TIMEOUT,
    metavar="SECONDS",
    help="Among many runs, give up on one after this long.",
    show_default=True,
)
@selects_runs
@reads_tapes
def command(
    traces: tuple[str, ...],
    use_pdb: bool,
    break_at: tuple[str, ...],
    every: bool,
    xml: Path | None,
    timeout: float,
    query: RunQuery,
    tapes: Tapes,
    as_json: bool,
    **asked: Any,
) -> None:
    """Run the code again against recorded runs, offline.

    TRACE is a trace id, a Jaeger UI link, a file or a folder. The filters of `find` select runs
    too. A STEP is a number that `show` prints, or the name of a tool that is called once.

    Exits with 0 if reproduced, 1 if diverged, 2 for wrong usage, 3 for an unusable tape, 4 for
    one whose end is missing, 5 if altered. Of many runs, the lowest code above 0 counts.

    \b
    Examples:
      otel-replay replay 4bf92f3577b34da6a3ce929d0e0e4736 \\
        --jaeger http://localhost:16686 --app myapp.agent
      otel-replay replay bad.json --app myapp.agent --break-at 7
      otel-replay replay bad.json --app myapp.agent --answer '3={"seats": 0}'
      otel-replay replay --since yesterday --app myapp.agent --junit replay.xml
    """
    plan = Plan(**asked)
    trace = traces[0] if traces else None
    many = len(traces) > 1 or every or query.given
    of_one = {"--pdb": use_pdb, "--break-at": break_at, "--answer": plan.answers}
    option = next((name for name, given in of_one.items() if given), None)
    if (option and (many or xml)) or (tapes.run and many):
        raise click.UsageError(
            f"{option or '--run'} is for one run, without --all, --junit or filters. "
            "`otel-replay find` gives its trace id."
        )
    if many or xml or (is_folder(trace or tapes.source.file) and not (option or tapes.run)):
        _replay_many(traces, query, tapes, plan, timeout, xml, as_json)
    _replay_one(tapes.load(trace), plan, use_pdb, break_at, as_json)


def _replay_one(
    tape: Tape, plan: Plan, use_pdb: bool, break_at: tuple[str, ...], as_json: bool
) -> NoReturn:
    app = configured_app(plan.app, tape)
    try:
        check_entered(tape, plan.enter)
        breakpoints = Breakpoints({find_step(tape, step, plan.enter).step for step in break_at})
    except BadOption as error:
        raise AppError(printable(error)) from None
    process.restart_with_hash_seed(tape)
    prepare_process(tape)
    debugger = PostMortem()
    with process.lent_to_application(keep_stdout=as_json):
        report = plan.replay(
            tape,
            find_entry(import_object(app), tape),
            before=breakpoints.before if break_at else None,
            on_divergence=debugger.at_divergence if use_pdb else None,
            on_raise=debugger.at_error if use_pdb else None,
        )
    if as_json:
        print_json(report_json(report))
    else:
        print_report(report, tape)
    if use_pdb and not debugger.stopped:
        tell("--pdb did not stop: the entry had already returned.")
    for step in sorted(breakpoints.left):
        tell(f"--break-at did not stop: the replay never came to step {step}.")
    process.leave(EXIT_CODES[report.status])


def _replay_many(
    traces: tuple[str, ...],
    query: RunQuery,
    tapes: Tapes,
    plan: Plan,
    timeout: float,
    xml: Path | None,
    as_json: bool,
) -> NoReturn:
    if xml:
        junit.prepare(xml)
    with contextlib.closing(Workers(plan, tapes.keys, timeout)) as workers:
        results = batch.replay_all(gather(traces, tapes, query), workers)
    if xml:
        junit.write(xml, results)
    if as_json:
        print_json(batch.batch_json(results))
    else:
        click.echo("\n".join(batch.summary(results)))
    if workers.names and (unknown := set(plan.enter) - workers.names):
        raise AppError(f"None of these runs called a tool {printable(min(unknown))}.")
    sys.exit(batch.exit_code(results))
