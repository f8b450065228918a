"""The applications that a project names, and which of them a tape belongs to."""

import operator
import os
import sys
import tomllib
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from otel_replay._cli import script
from otel_replay._cli.app import AppError
from otel_replay._cli.app.entries import Script, find_entry
from otel_replay._cli.app.importing import import_with_tasks
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._integrations.kinds import entry_kind
from otel_replay._run.entry import MARK


class NoSuchApp(AppError):
    """None of the project's apps fits this tape. Its other tapes may still replay."""


def named_apps(given: Sequence[str]) -> list[str]:
    """Those of the command line, or else of pyproject.toml."""
    return list(dict.fromkeys(filter(None, given))) or _from_pyproject()


def apps_for(given: Sequence[str], tape: Tape) -> list[str]:
    """Those whose names are most like the tape's entry come first."""
    if not (names := named_apps(given)):
        raise AppError(
            f"Which code? The tape was recorded from {printable(tape.entry)}. Name it with --app "
            '(a module, path.py or module:object.method), or put app = "..." under '
            "[tool.otel-replay] in pyproject.toml."
        )
    return sorted(names, key=lambda name: _likeness(name, tape.entry), reverse=True)


def _likeness(name: str, entry: str) -> tuple[bool, int]:
    """Whether the name can run a script's tape, and how many leading parts it shares with it."""
    target = name.rpartition(":")[0] or name
    recorded = entry.partition(":")[0].split(".")
    if target.endswith(".py"):
        parts = list(Path(target).with_suffix("").parts)
        parts = parts[parts.index(recorded[0]) :] if recorded[0] in parts else []
    else:
        parts = target.split(".")
    runs_a_script = script.is_script(entry) and target.endswith(".py")
    return runs_a_script, sum(takewhile(bool, map(operator.eq, parts, recorded)))


def _from_pyproject() -> list[str]:
    projects = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    if (project := next(filter(Path.is_file, projects), None)) is None:
        return []
    try:
        settings = tomllib.loads(project.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise AppError(f"{project} cannot be read: {error}") from None
    match settings:
        case {"tool": {"otel-replay": own}}:
            given = own.get("app") if isinstance(own, dict) else None
        case {"tool": {"otel_replay": _}}:
            raise AppError(f"{project}: write [tool.otel-replay], with a hyphen.")
        case _:
            return []
    names: list[Any] = given if isinstance(given, list) else [given]
    if not names or not all(isinstance(name, str) and name for name in names):
        raise AppError(
            f"{project}: app under [tool.otel-replay] takes a name, or a list of them: "
            'app = "myapp.agent" or app = ["myapp.api:app", "myapp.worker"]'
        )
    if (folder := str(project.parent)) not in sys.path[:1]:
        sys.path.insert(0, folder)
    return [
        os.path.join(folder, name) if name.partition(":")[0].endswith(".py") else name
        for name in names
    ]


def import_app(names: Sequence[str], tape: Tape) -> Any:
    """Imports one after another, as far as the first that the tape was recorded from."""
    if script.is_script(tape.entry):
        return Script(names[0])
    if len(names) == 1:
        return import_with_tasks(names[0], tape)
    kind, possible = entry_kind(tape.entry), []
    for app in (import_with_tasks(name, tape) for name in names):
        try:
            entry = find_entry(app, tape)
        except AppError:
            continue
        if kind.is_recorded_from(entry, tape) if kind else getattr(entry, MARK).name == tape.entry:
            return app
        # The code may have moved to another module since.
        if kind or getattr(entry, MARK).qualname == tape.entry.partition(":")[2]:
            possible.append(app)
    if len(possible) != 1:
        raise NoSuchApp(
            f"The tape was recorded from {printable(tape.entry)}, which is in none of these apps: "
            f"{', '.join(names)}. Add its app, or name the one to use with a single --app."
        )
    return possible[0]
