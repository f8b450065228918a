"""The `replay_tape` fixture."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, get_args

import click
import pytest

from otel_replay._cli.app import AppError
from otel_replay._cli.app.choosing import apps_for, import_app
from otel_replay._cli.app.entries import find_entry
from otel_replay._cli.outcome import change_list, report_text
from otel_replay._cli.sealing.gatekeeper import no_calls_at_import
from otel_replay._core.calls import MODULE
from otel_replay._core.errors import TapeError
from otel_replay._core.matching import Attempt
from otel_replay._core.tape import Tape, parse_input
from otel_replay._core.values import Codec
from otel_replay._replay.options import BadOption, Options, Report, Status
from otel_replay._replay.seal import stand_in_keys, variables
from otel_replay._replay.steps import check_entered
from otel_replay._replay.what_if import WhatIf
from otel_replay._sources.loading import PathLike, load

_ENDINGS = tuple(status for status in get_args(Status) if status != "unusable")


@dataclass(frozen=True)
class Call:
    """A call that the agent attempted, redacted as on a tape."""

    kind: str
    name: str
    input: Any
    """Its arguments by name; for a request, its `method`, `url`, `headers` and `body`."""


class Replay:
    """How a replay went. Its text is the report."""

    def __init__(self, report: Report, tape: Tape) -> None:
        self._report, self._tape = report, tape
        self.status: str = report.status
        self.changes = change_list(report)
        self.unverified = list(report.unverified)
        """What could not be compared. Assert that it is empty, to be as strict as `--strict`."""
        self.calls = [Call(each.kind, each.name, _input(each)) for each in report.calls]

    def calls_to(self, name: str) -> list[Call]:
        """The calls with this name, or of this kind, such as "tool", "http" or "db"."""
        return [call for call in self.calls if name in (call.name, call.kind)]

    @property
    def result(self) -> Any:
        """What the entry returned. Raises what it raised, or what kept it from its end."""
        __tracebackhide__ = True
        return self._report.unwrap()

    def __str__(self) -> str:
        return click.unstyle(report_text(self._report, self._tape))

    def __repr__(self) -> str:
        return f"<Replay: {self.status}>"


def _input(attempt: Attempt) -> Any:
    given = attempt.input
    if attempt.request is None:
        with contextlib.suppress(TapeError):  # An argument that cannot be rebuilt shows as text.
            given = Codec().decode(parse_input(attempt.body))
    if isinstance(given, dict):
        given.pop(MODULE, None)  # It is there only if the test process has loaded a namesake.
    return given


@dataclass(frozen=True)
class ReplayTape:
    _request: pytest.FixtureRequest
    _app: list[str]
    _keys: list[Path]

    def __call__(
        self,
        tape: PathLike | Tape,
        entry: Callable[..., Any] | None = None,
        *,
        expect: str | Iterable[str] = "reproduced",
        run: str | None = None,
        key: PathLike | Iterable[PathLike] | None = None,
        arguments: Mapping[str, Any] | None = None,
        check_outcome: bool = True,
        answers: Mapping[Any, Any] | None = None,
        supply: Mapping[str, Any] | None = None,
        clock: str | datetime | timedelta | None = None,
        ignore: str | Iterable[str] = (),
        enter: str | Iterable[str] = (),
    ) -> Replay:
        """Replay a tape, and fail the test with the report unless it ends as `expect` says."""
        __tracebackhide__ = True
        expected = _several(expect)
        if not expected or set(expected) - set(_ENDINGS):
            raise ValueError(f"expect= takes one or several of {', '.join(_ENDINGS)}.")
        options = Options(
            arguments or {}, check_outcome, _several(ignore), _several(enter), keep_calls=True
        )
        try:
            if not isinstance(tape, Tape):
                tape = load(self._locate(tape), run=run, key=key or self._keys)
            check_entered(tape, options.enter)
            what_if = WhatIf(answers or {}, supply or {}, clock)
            report = what_if.replay(tape, entry or self._entry(tape), options)
        except (TapeError, BadOption, AppError) as error:
            problem = str(error)
        else:
            replay = Replay(report, tape)
            if report.status in expected:
                return replay
            problem = str(replay)
            if expected != ["reproduced"]:
                problem += f"\n\nThe test expects the replay to be {' or '.join(expected)}."
            elif report.status != "unusable":
                problem += f'\n\nIf the test means that, pass expect="{report.status}".'
        pytest.fail(problem, pytrace=False)

    def _locate(self, name: PathLike) -> Path:
        """Beside the test, or else from the project's root."""
        folders = (self._request.path.parent, self._request.config.rootpath, Path())
        paths = [folder / os.path.expanduser(name) for folder in folders]
        return next((path for path in paths if path.exists()), paths[0])

    def _entry(self, tape: Tape) -> Callable[..., Any]:
        config = self._request.config
        live = config.getoption("replay_live_import")
        gate = contextlib.nullcontext() if live else no_calls_at_import(tape)
        with contextlib.chdir(config.rootpath), variables(stand_in_keys(tape)), gate:
            return find_entry(import_app(apps_for(self._app, tape), tape), tape)


def _several(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
