"""What the demo does and says. It checks each thing before it says it."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import httpx

from otel_replay._cli._demo import folder
from otel_replay._cli._demo.runs import REQUEST, Production, Run
from otel_replay._cli.endpoint import Endpoint
from otel_replay._cli.output import EXIT_CODES
from otel_replay._core.text import plural, printable
from otel_replay._replay.failures import error_text

_RIGHT_RUNS_SHOWN = 3
_RERUNS = 3


@dataclass(frozen=True)
class Recorded:
    last: Run
    """The run that shows the bug, if one does."""
    good: Run | None
    count: int


def introduce(moved: list[Path], model: str | None, collector: Endpoint | None) -> None:
    click.echo(f'Each user asks a calendar agent:\n   "{REQUEST}"')
    stand_in = "a local stand-in (a script with some chance in it, not a language model)"
    _say(f"The model is {model or stand_in}.", indent="")
    _say("The calendar and the emails are made up.", indent="")
    if collector:
        _say(f"Traces go to {collector}.", indent="")
    if moved:
        click.echo("\nThese files were in the way, so they have been moved:")
        click.echo("\n".join(f"  {path.as_posix()}" for path in moved))


def record(production: Production, most: int) -> Recorded:
    _heading("1. Record runs until one goes wrong")
    good, right = None, 0
    for number in range(1, most + 1):
        run = production.serve(f"user-{1000 + number}")
        if number == 1 and run.error and sum(e.kind == "model" for e in run.tape.events) < 2:
            raise _model_failed(run.error)
        if run.is_right:
            good, right = run, right + 1
        if not run.is_right or right <= _RIGHT_RUNS_SHOWN:
            if run.shows_bug and right > _RIGHT_RUNS_SHOWN:
                _say(f"... and {plural(right - _RIGHT_RUNS_SHOWN, 'more right run')}")
            _list(run)
        if run.shows_bug:
            run.save(folder.BAD_TAPE)
            _say(f"Tomorrow is {run.tomorrow:%A %Y-%m-%d}, when {run.right_chair} chairs.")
            good = _run_again(production, run) or good
            break
    else:
        _say(
            f"The bug did not come in {plural(most, 'run')}, of which {right} went right. It needs "
            "a model that calls move_meeting with the word 'tomorrow', and some luck. Try more "
            "--runs or another model."
        )
    if good:
        good.save(folder.GOOD_TAPE)
    return Recorded(run, good, production.count)


def _run_again(production: Production, bad: Run) -> Run | None:
    _heading(f"2. Run {bad.user}'s request again, live")
    again = []
    for _ in range(_RERUNS):
        again.append(production.serve(bad.user))
        _list(again[-1])
    if times := sum(run.shows_bug for run in again):
        _say(f"The bug came back in {times} of {_RERUNS} runs.")
    else:
        _say("The bug does not come back.")
    return next((run for run in again if run.is_right), None)


def replay(recorded: Recorded, jaeger: str | None, stand_in_stopped: bool) -> None:
    run = recorded.last
    if jaeger:
        tape = [run.tape.trace_id, "--jaeger", jaeger]
    elif run.shows_bug:
        tape = [folder.BAD_TAPE.as_posix()]
    else:
        tape = [run.tape.trace_id, "--file", folder.ARCHIVE.as_posix()]
    which = "3. Replay the bad run" if run.shows_bug else "2. Replay the last run instead"
    _heading(f"{which}, {'with the model stopped' if stand_in_stopped else 'offline'}")
    _reproduce(run, _replay_command(tape, folder.AGENT))
    if run.shows_bug:
        _heading("4. Replay it against the fixed agent")
        _try_fix(run, _replay_command(tape, folder.FIXED_AGENT))
    _suggest(recorded, tape)


def _reproduce(run: Run, command: list[str]) -> None:
    click.echo(f"   $ {_pasted(command)}")
    report = json.loads(_output([*command, "--json"], "reproduced"))
    live = error_text(run.error) if run.error else run.answer
    if report.get("result", report.get("error")) != live:
        raise click.ClickException(printable(f"The replay gave {report}, and the run {live!r}."))
    same = "the same wrong result" if run.shows_bug else "the same result"
    _say(f"Reproduced, with no live call, to {same}:")
    _say(json.dumps(textwrap.shorten(live, 300), ensure_ascii=False))


def _try_fix(run: Run, command: list[str]) -> None:
    click.secho(f"   - {folder.BUG}", fg="red")
    click.secho(f"   + {folder.FIX}", fg="green")
    click.echo(f"   $ {_pasted(command)}\n")
    divergence: dict[str, Any] = json.loads(_output([*command, "--json"], "diverged"))["divergence"]
    click.echo(textwrap.indent(_output(command, "diverged"), "   "))
    if not any(str(run.tomorrow) in each["replayed"] for each in divergence["differences"]):
        raise click.ClickException(f"The fixed agent did not ask for {run.tomorrow}.")
    _say(
        "The fixed agent leaves the tape by asking for the right day. The bug took three things: "
        "the model said 'tomorrow' instead of a date, the calendar gave the meeting in a "
        "colleague's time zone, and by the clock it was another day there."
    )


def _suggest(recorded: Recorded, tape: list[str]) -> None:
    run, archive = recorded.last, folder.ARCHIVE.as_posix()
    _heading("Try next")
    _say(f"{folder.FOLDER}/ holds the agent, and the tapes of {plural(recorded.count, 'run')}.")
    commands = [
        ["find", "--file", archive, "--attr", f"user.id={run.user}"],
        ["show", *tape],
        ["view", *tape],
        _replay_command(tape, folder.AGENT),
    ]
    if run.shows_bug:
        commands.append([*_replay_command(tape, folder.FIXED_AGENT), "--pdb"])
    if run.shows_bug and recorded.good:
        commands.append(["diff", folder.GOOD_TAPE.as_posix(), folder.BAD_TAPE.as_posix()])
    click.echo()
    for command in commands:
        click.echo(f"   {_pasted(command)}")


def _replay_command(tape: list[str], agent: Path) -> list[str]:
    return ["replay", *tape, "--app", agent.as_posix()]


def _output(command: list[str], status: str) -> str:
    """Run a command as the user would, in a process of its own."""
    done = subprocess.run(
        [sys.executable, "-B", "-m", "otel_replay", *command],
        capture_output=True,
        encoding="utf-8",
        env={"OTEL_REPLAY_WAIT": "20", **os.environ, "PYTHONIOENCODING": "utf-8"},
    )
    if done.returncode == EXIT_CODES["unusable"]:
        raise click.ClickException(
            f"{json.loads(done.stdout)['reason']}\n`otel-replay doctor` finds what a pipeline does "
            f"to tapes. This one is whole in {folder.ARCHIVE.as_posix()}."
        )
    if done.returncode != EXIT_CODES[status] or not done.stdout:
        raise click.ClickException(f"The replay has not {status}:\n{done.stdout}{done.stderr}")
    return done.stdout


def _pasted(command: list[str]) -> str:
    """As it must be typed here: the environment that holds otel-replay may not be active."""
    script = shutil.which("otel-replay", path=sysconfig.get_path("scripts"))
    on_path = shutil.which("otel-replay")
    if script and on_path and os.path.samefile(script, on_path):
        program = ["otel-replay"]
    elif script:
        inside = Path(script).is_relative_to(Path.cwd())
        program = [os.path.relpath(script) if inside else script]
    else:
        program = [sys.executable, "-m", "otel_replay"]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([*program, *command])


def _model_failed(error: Exception) -> click.ClickException:
    if isinstance(error, httpx.HTTPStatusError):
        text = error.response.text
        if key := os.environ.get("OPENAI_API_KEY", "").strip():
            text = text.replace(key, "...")
        what = f"answered {error.response.status_code}: {textwrap.shorten(text, 300)}"
    elif isinstance(error, httpx.TransportError):
        what = f"cannot be reached: {type(error).__name__}"
    else:
        what = f"did not answer as OpenAI's chat API does: {type(error).__name__}"
    return click.ClickException(
        f"The model {printable(what)}\nCheck --base-url (it usually ends in /v1), --model (it must "
        "take tools) and OPENAI_API_KEY."
    )


def _list(run: Run) -> None:
    verdict = "right" if run.is_right else "WRONG" if run.shows_bug else "other"
    colour = {"right": "green", "WRONG": "red"}.get(verdict)
    click.echo(f"   {run.user}  {click.style(verdict, fg=colour)}  {printable(str(run))}")


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _say(text: str, indent: str = "   ") -> None:
    lines = textwrap.wrap(printable(text), 97, break_long_words=False, break_on_hyphens=False)
    click.echo("\n".join(indent + line for line in lines))
