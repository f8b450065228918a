"""The pytest plugin. Every test run loads it, so the work is imported only when it is needed."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from otel_replay._testing.fixture import ReplayTape


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("otel-replay")
    tapes, keys = "Replay each tape in this folder as a test.", "Private key of encrypted tapes."
    group.addoption("--replay-tapes", action="append", metavar="FOLDER", help=tapes)
    group.addoption("--replay-key", action="append", metavar="FILE", help=keys)
    group.addoption(
        "--replay-app",
        action="append",
        default=[],
        metavar="APP",
        help="The code, if not app under [tool.otel-replay]. Repeat it for several services.",
    )
    group.addoption(
        "--replay-live-import",
        action="store_true",
        help="Let the application reach the outside while it is imported.",
    )
    parser.addini("replay_tapes", tapes, type="paths")
    parser.addini("replay_key", keys, type="paths")


def pytest_configure(config: pytest.Config) -> None:
    if not (folders := _paths(config, "replay_tapes")):
        return
    from otel_replay._testing.collection import TapeFolders

    app, keys = config.getoption("replay_app"), _paths(config, "replay_key")
    config.pluginmanager.register(TapeFolders(config, folders, app, keys))
    # Someone who names tests does not want every tape that the project's settings name too.
    if config.getoption("replay_tapes") or config.args_source != config.ArgsSource.ARGS:
        named = [_absolute(config, argument) for argument in config.args]
        config.args += [
            str(folder)
            for folder in folders
            if not any(folder.is_relative_to(p) or p.is_relative_to(folder) for p in named)
        ]


@pytest.fixture
def replay_tape(request: pytest.FixtureRequest) -> ReplayTape:
    """`replay_tape(file, entry)` replays a run, and fails with the report if it does not match."""
    from otel_replay._testing.fixture import ReplayTape

    config = request.config
    return ReplayTape(request, config.getoption("replay_app"), _paths(config, "replay_key"))


def _paths(config: pytest.Config, name: str) -> list[Path]:
    return [_absolute(config, path) for path in config.getoption(name) or config.getini(name)]


def _absolute(config: pytest.Config, path: str | Path) -> Path:
    return Path(os.path.abspath(config.invocation_params.dir / os.path.expanduser(path)))
