"""`otel-replay replay`."""

import contextlib
import os
import sys
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path
from typing import Any, NoReturn

import click

from otel_replay._cli import process
from otel_replay._cli.app import AppError
from otel_replay._cli.app.choosing import named_apps
from otel_replay._cli.batch import junit
from otel_replay._cli.batch import results as batch
from otel_replay._cli.batch.gathering import gather, is_folder
from otel_replay._cli.batch.workers import TIMEOUT, Workers
from otel_replay._cli.filters import selects_runs
from otel_replay._cli.options import pairs
from otel_replay._cli.outcome import exit_code, print_report, report_json
from otel_replay._cli.output import print_json, tell
from otel_replay._cli.plan import Plan, as_wrong_usage
from otel_replay._cli.query import RunQuery
from otel_replay._cli.replay_options import replay_options
from otel_replay._cli.stopping import Breakpoints, PostMortem
from otel_replay._cli.tapes import Tapes, reads_tapes
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._replay.steps import find_step
from otel_replay._sources.loading import choose_run
from otel_replay._wire.parts import find_runs
from otel_replay._wire.reader import read_tape


def _answers(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    texts = pairs(ctx, option, given).items()
    return {name: _read(text[1:]) if text.startswith("@") else text for name, text in texts}


def _read(name: str) -> str:
    try:
        content = Path(os.path.expanduser(name)).read_bytes()
        if 0 in content and not content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            return content.decode(errors="surrogateescape")  # A binary body goes as it is.
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise click.BadParameter(
            f"cannot read {name}: {error.strerror}. Put text that starts with @ in double quotes."
        ) from None
    except UnicodeDecodeError:
        raise click.BadParameter(f"{name} is not UTF-8. Save it as UTF-8.") from None
    if not text:
        raise click.BadParameter(f"{name} is empty. For an empty answer, put nothing after the =.")
    # An editor's last line break is no part of a reply, but a stream of events ends with two.
    return text if text.endswith("\n\n") else text.removesuffix("\n")


@click.command("replay")
@click.argument("traces", nargs=-1, metavar="[TRACE]...")
@click.option(
    "--app",
    multiple=True,
    help="The code: module, path.py or module:object.method. Repeat it for several services.",
)
@replay_options
@click.option("--pdb", "use_pdb", is_flag=True, help="Stop at the divergence or the exception.")
@click.option(
    "--break-at",
    multiple=True,
    metavar="STEP",
    help="Call breakpoint() in your code, just before this step.",
)
@click.option(
    "--answer",
    "answers",
    multiple=True,
    metavar="STEP=VALUE",
    callback=_answers,
    help="Replace a recorded answer with JSON, text, a time, 'raise NAME: why', 'status 503' "
    "or @FILE.",
)
@click.option(
    "--supply",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_answers,
    help="Answer a call that is not on the tape. NAME is a tool or a part of a URL.",
)
@click.option("--clock", metavar="TIME", help="Start the run at this ISO time, or shift it: +2h.")
@click.option("--strict", is_flag=True, help="Exit with 5 if anything could not be compared.")
@click.option("--all", "every", is_flag=True, help="Replay every run in the file or trace.")
@click.option("--junit", "xml", metavar="FILE", help="Write JUnit XML.")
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
    strict: bool,
    every: bool,
    xml: str | None,
    timeout: float,
    query: RunQuery,
    tapes: Tapes,
    as_json: bool,
    **asked: Any,
) -> None:
    """Run the code again against recorded runs, offline.

    TRACE is a trace id, its page's link, a file or a folder. The filters of `find` select runs
    too. A STEP is a number that `show` prints, or the name of a tool that is called once.

    Exits with 0 if reproduced, 1 if diverged, 2 for wrong usage, 3 for an unusable tape, 4 for
    one whose end is missing, 5 if altered or, with --strict, not compared in full. Of many runs,
    the lowest code above 0 counts.

    \b
    Examples:
      otel-replay replay 4bf92f3577b34da6a3ce929d0e0e4736 \\
        --jaeger http://localhost:16686 --app myapp.agent
      otel-replay replay bad.json --app myapp.agent --break-at 7
      otel-replay replay bad.json --app myapp.agent --watch agent.py:61='day, now'
      otel-replay replay bad.json --app myapp.agent --as-recorded --pdb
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
        _replay_many(traces, query, tapes, plan, timeout, xml, strict, as_json)
    spans = tapes.spans(trace)
    several = not (option or tapes.run) and len(find_runs(spans)) > 1
    if several and len(named_apps(plan.app)) > 1:
        _replay_many(traces, query, tapes, plan, timeout, xml, strict, as_json)
    tape = read_tape(choose_run(spans, tapes.run), tapes.keys)
    _replay_one(tape, plan, use_pdb, break_at, strict, as_json)


def _replay_one(
    tape: Tape, plan: Plan, use_pdb: bool, break_at: tuple[str, ...], strict: bool, as_json: bool
) -> NoReturn:
    with as_wrong_usage():
        breakpoints = Breakpoints({find_step(tape, step, plan.enter).step for step in break_at})
    debugger = PostMortem()
    report = plan.replay_here(
        tape,
        keep_stdout=as_json,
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
    process.leave(exit_code(report.status, report.unverified, strict))


def _replay_many(
    traces: tuple[str, ...],
    query: RunQuery,
    tapes: Tapes,
    plan: Plan,
    timeout: float,
    xml: str | None,
    strict: bool,
    as_json: bool,
) -> NoReturn:
    xml_path = junit.prepare(xml) if xml else None
    with contextlib.closing(Workers(plan, tapes.keys, timeout)) as workers:
        results = batch.replay_all(gather(traces, tapes, query), workers)
    if xml_path:
        junit.write(xml_path, results, strict)
    if as_json:
        print_json(batch.batch_json(results))
    else:
        click.echo("\n".join(batch.summary(results)))
    if workers.tools and (unknown := set(plan.enter) - workers.tools):
        raise AppError(f"None of these runs called a tool {printable(min(unknown))}.")
    sys.exit(batch.exit_code(results, strict))
