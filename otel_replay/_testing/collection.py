"""Folders of tapes as tests: one for each run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from otel_replay._cli.app import AppError
from otel_replay._cli.batch.gathering import files_in, is_named_as_a_tape, runs_in_file
from otel_replay._cli.batch.workers import Workers
from otel_replay._cli.plan import Plan
from otel_replay._core.errors import TapeError
from otel_replay._core.text import printable
from otel_replay._sources.loading import read_keys
from otel_replay._wire.parts import RunSpans


class TapeFolders:
    """A plugin, which is registered only when there are such folders."""

    def __init__(
        self, config: pytest.Config, folders: list[Path], app: list[str], keys: list[Path]
    ) -> None:
        self._files: set[Path] = set()
        for folder in folders:
            if not (files := set(filter(is_named_as_a_tape, files_in(folder)))):
                raise pytest.UsageError(
                    f"{folder} is no folder of tapes. `otel-replay pull TRACE --out FILE.json` "
                    "saves one."
                )
            self._files |= files
        try:
            plan = Plan(app, live_import=config.getoption("replay_live_import"))
            self._workers = Workers(plan, read_keys(keys), folder=str(config.rootpath))
        except TapeError as error:
            raise pytest.UsageError(str(error)) from None
        config.add_cleanup(self._workers.close)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        lines = [
            printable(f"{report.nodeid}: {line}")
            for report in terminalreporter.getreports("passed")
            for name, line in report.user_properties
            if name == "unverified"
        ]
        if lines:
            terminalreporter.section("reproduced, but unverified", yellow=True)
            terminalreporter.line("\n".join(lines))

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.File | None:
        if file_path not in self._files:
            return None
        return TapeFile.from_parent(parent, path=file_path, workers=self._workers)


class TapeFile(pytest.File):
    def __init__(self, *, workers: Workers, **node: Any) -> None:
        super().__init__(**node)
        self._workers = workers

    def collect(self) -> Iterator[pytest.Item]:
        runs: dict[str, RunSpans | TapeError]
        try:
            runs = {f"replay[{run.run}]": run for run in runs_in_file(self.path)}
        except TapeError as error:  # An error in collection would keep every test from running.
            runs = {"replay": error}
        for name, run in runs.items():
            yield TapeRun.from_parent(self, name=name, run=run, workers=self._workers)


class TapeRun(pytest.Item):
    def __init__(self, *, run: RunSpans | TapeError, workers: Workers, **node: Any) -> None:
        super().__init__(**node)
        self._run, self._workers = run, workers

    def runtest(self) -> None:
        if isinstance(self._run, TapeError):
            raise self._run
        result = self._workers.replay(self._run)
        self.user_properties += [("unverified", line) for line in result["unverified"]]
        if result["status"] != "reproduced":
            pytest.fail(result["text"], pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, TapeError | AppError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name} {self.name}"
