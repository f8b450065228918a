"""`--watch`: the value of an expression, each time that a line is about to run."""

import contextlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

import click

from otel_replay._cli.app import AppError
from otel_replay._cli.watch import probes
from otel_replay._cli.watch.expressions import Expression
from otel_replay._core.tape import Event
from otel_replay._core.text import plural, printable
from otel_replay._replay.failures import error_text
from otel_replay._replay.options import Report
from otel_replay._report.terminal import event_lines
from otel_replay._run import FLOW, Unwind
from otel_replay._run.debugger import pause

_FORM = re.compile(r"(.+?):([0-9]{1,9})\s*=(.*)", re.DOTALL)
_MOST_VALUES = 10_000
_WIDTH = 2000
_LINES_AHEAD = 20
_NOT_SEARCHED = ("site-packages", "node_modules")


@dataclass(eq=False)
class _Watch:
    file: str
    line: int
    expression: str
    code: Expression
    path: str = ""
    times: int = 0


def _parsed(text: str) -> _Watch:
    found = _FORM.fullmatch(text)
    if not (found and (expression := found[3].strip())):
        raise click.BadParameter("it takes FILE:LINE=EXPRESSION, such as agent.py:61='day, now'.")
    try:
        return _Watch(found[1], int(found[2]), expression, Expression(expression))
    except (SyntaxError, ValueError) as error:
        why = getattr(error, "msg", error)
        raise click.BadParameter(f"{printable(expression)} is no expression: {why}.") from None


def _checked(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [text for text in dict.fromkeys(given) if _parsed(text)]


watch_option = click.option(
    "--watch",
    multiple=True,
    metavar="FILE:LINE=EXPRESSION",
    callback=_checked,
    help="Show the expression's value each time that line is about to run. Repeatable.",
)


def relocated(text: str, move: Callable[[str], str]) -> str:
    """With its file moved, unless that is found from the working folder."""
    file = _parsed(text).file
    return move(file) + text[len(file) :] if file.startswith(("/", "~")) else text


def _find(file: str) -> Path:
    """From here, from the import path, or anywhere below here if only one file fits."""
    for folder in ("", *sys.path):
        if (path := Path(folder, os.path.expanduser(file))).is_file():
            return path.resolve()
    found = []
    for parent, folders, _ in os.walk("."):
        folders[:] = [n for n in folders if n[0] != "." and n not in _NOT_SEARCHED]
        found += [path for path in [Path(parent, file)] if path.is_file()]
    if len(found) > 1:
        some = " or ".join(sorted(map(str, found))[:5])
        raise AppError(f"--watch: {file} could be {some}. Give one of these paths.")
    if not found:
        raise AppError(f"--watch: there is no file {file}. Give its path from this folder.")
    return found[0].resolve()


def _check_line(watch: _Watch) -> None:
    try:
        source = Path(watch.path).read_bytes()
        ahead = range(watch.line, watch.line + _LINES_AHEAD)
        line = next((each for each in ahead if probes.can_probe(source, each)), None)
    except (OSError, SyntaxError, ValueError) as error:
        raise AppError(f"--watch: {watch.file} cannot be read as Python: {error}.") from None
    if line != watch.line:
        length = plural(len(source.splitlines()), "line")
        hint = f"The next that has is {line}." if line else f"The file has {length}."
        raise AppError(f"--watch: line {watch.line} of {watch.file} has no code to run. {hint}")


class Watches:
    """Made before the application is imported."""

    def __init__(self, given: Sequence[str] = (), prints: bool = False) -> None:
        """With `prints`, values and steps are printed as they come, ahead of any prompt."""
        self._watches = [*map(_parsed, given)]
        self._values: list[dict[str, Any]] = []
        self._out = sys.stdout if prints else None  # The application may redirect its own.
        self._step = 0
        self._evaluating: set[int] = set()
        self._depths: dict[int | None, int] = {None: -1}
        self.on_step = self._answered if given else None
        for watch in self._watches:
            watch.path = str(_find(watch.file))
            _check_line(watch)
        if self._watches:
            probes.install([*map(self._probe, self._watches)])

    def _probe(self, watch: _Watch) -> probes.Probe:
        def reached(frame: FrameType) -> None:
            if (thread := threading.get_ident()) in self._evaluating:
                return  # An expression has reached the line, and not the run.
            watch.times += 1
            if watch.times <= _MOST_VALUES:
                with _apart_from_the_run():
                    self._evaluating.add(thread)
                    try:
                        pause(lambda: self._evaluate(watch, frame))
                    finally:
                        self._evaluating.discard(thread)

        return probes.Probe(watch.path, watch.line, reached)

    def _evaluate(self, watch: _Watch, frame: FrameType) -> None:
        found: dict[str, Any] = {
            "file": watch.file,
            "line": watch.line,
            "expression": watch.expression,
            "step": self._step,
            "value": None,
        }
        try:
            found["value"] = repr(watch.code.value({**frame.f_globals, **frame.f_locals}))
        except (KeyboardInterrupt, Unwind):
            raise
        except BaseException as error:
            found["error"] = error_text(error)
        self._values.append(found)
        self._print(click.style(f"{'':23}{place_text(found)} {value_text(found)}", fg="cyan"))

    def _answered(self, event: Event) -> None:
        self._step = event.step
        if self._out and event.step not in self._depths:
            self._depths[event.step] = depth = self._depths.get(event.parent, 0) + 1
            with _apart_from_the_run():
                self._print("\n".join(event_lines(event, depth)))

    def _print(self, text: str) -> None:
        if self._out:
            with contextlib.suppress(OSError, ValueError):  # It must not reach the application.
                click.echo(text, file=self._out)

    def add_to(self, report: Report) -> Report:
        if self._watches:
            report.watches = list(self._values)
            report.notes += dict.fromkeys(filter(None, map(_remark, self._watches)))
            if calling := [w.expression for w in self._watches if w.code.may_have_changed]:
                warning = (
                    f"--watch ran {' and '.join(calling)}, which may have changed the run's "
                    "objects, and so the verdict. Replay without it to be sure."
                )
                if report.divergence:
                    report.divergence.causes.append(f"Possible cause: {warning}")
                else:
                    report.notes.append(warning)
            self._print("")
            self._out = None
        return report


@contextlib.contextmanager
def _apart_from_the_run() -> Iterator[None]:
    """It takes no recorded read and no turn, and the steering of threads does not see it."""
    token, tracer = FLOW.set(None), sys.gettrace()
    steers = type(getattr(tracer, "__self__", None)).__module__.startswith("otel_replay.")
    if steers:
        sys.settrace(None)
    try:
        yield
    finally:
        if steers:
            sys.settrace(tracer)
        FLOW.reset(token)


def _remark(watch: _Watch) -> str:
    place = f"{watch.file}:{watch.line}"
    if watch.path not in probes.imported:
        return f"--watch: {watch.file} was never imported. Name the copy that --app uses."
    if watch.times > _MOST_VALUES:
        return (
            f"--watch: {place} was reached {watch.times:,} times, and only the first "
            f"{_MOST_VALUES:,} values are kept."
        )
    if not watch.times:
        return f"--watch: {place} was never reached. A line in a tool's body needs --enter TOOL."
    return ""


def place_text(found: dict[str, Any]) -> str:
    return printable(f"{found['file']}:{found['line']}  {found['expression']}")


def value_text(found: dict[str, Any]) -> str:
    text = f"raised {found['error']}" if "error" in found else f"= {found['value']}"
    return printable(text if len(text) <= _WIDTH else f"{text[:_WIDTH]}... (--json has all)")
