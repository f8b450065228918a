"""`--as-recorded`: the recorded commit in a worktree, and the recorded packages around it.

A tape is untrusted. It only chooses among the commits that the repository has, and among the
packages that the user has, that the commit names, or that the user agrees to.
"""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from otel_replay._cli.app import AppError
from otel_replay._cli.app.choosing import named_apps
from otel_replay._cli.as_recorded.checkout import Checkout
from otel_replay._cli.as_recorded.environment import environment_for
from otel_replay._cli.as_recorded.project import Project
from otel_replay._cli.output import tell
from otel_replay._cli.process import hash_seed_variable
from otel_replay._core.errors import TapeError
from otel_replay._core.tape import Tape
from otel_replay._run.owner import is_installed

_PLACES = "_OTEL_REPLAY_AS_RECORDED"
"""For the process that replays: the repository, its worktree, and the folders to import from."""


@dataclass(frozen=True)
class Recorded:
    """How to start a process on the code that ran."""

    python: str
    variables: dict[str, str]

    def restart(self, tape: Tape) -> NoReturn:
        """Runs this command again, there."""
        command = [self.python, "-P", "-m", "otel_replay", *sys.argv[1:]]
        os.execve(
            self.python, command, {**os.environ, **self.variables, **hash_seed_variable(tape)}
        )


class Preparer:
    """Does each piece of work, and asks each question, once for all the runs of a batch."""

    def __init__(self) -> None:
        self._known: dict[str, Recorded | TapeError] = {}
        self._checkouts: dict[str, Checkout] = {}

    def prepare(self, tape: Tape) -> Recorded:
        """Raises TapeError, which says what is missing."""
        key = repr([tape.header["environment"], tape.header.get("files")])
        if key not in self._known:
            try:
                self._known[key] = self._prepare(tape)
            except TapeError as error:
                self._known[key] = error
            except OSError as error:
                self._known[key] = TapeError(f"--as-recorded cannot go on: {error}.")
        if isinstance(found := self._known[key], TapeError):
            raise found
        return found

    def _prepare(self, tape: Tape) -> Recorded:
        versions = dict(tape.header["environment"])
        commit, python = versions.pop("commit", ""), versions.pop("python", "")
        checkout = self._checkouts.get(commit) or Checkout(commit)
        self._checkouts[commit] = checkout
        checkout.check_files(tape.header.get("files", ""))
        if "files" not in tape.header:
            tell("note: This older tape names no distributions, so today's packages are used.")
        project = Project(checkout.folder, checkout.files)
        pins = {name: versions[name] for name in versions if name not in project.own}
        interpreter = environment_for(python, pins if "files" in tape.header else None, project)
        tell(f"Replaying on commit {commit}, in {checkout.folder}")
        folders = (checkout.repository, checkout.folder)
        # Where today's import path leads into the repository, as an editable install's does.
        path = [_moved(each, *folders) for each in ("", "src", *sys.path)]
        path += map(str, project.import_folders(versions))
        inside = [each for each in path if Path(each).is_relative_to(checkout.folder)]
        places = [*map(str, folders), *filter(os.path.isdir, dict.fromkeys(inside))]
        variables = {"PYTHONPATH": "", "OTEL_REPLAY_COMMIT": commit, _PLACES: json.dumps(places)}
        return Recorded(interpreter, variables)


def runs_on_recorded_code() -> bool:
    return _PLACES in os.environ


def in_worktree(path: str) -> str:
    """A path in the user's checkout, as one in the worktree."""
    return _moved(path, *map(Path, json.loads(os.environ[_PLACES])[:2]))


def _moved(path: str, repository: Path, worktree: Path) -> str:
    real = Path(os.path.realpath(os.path.expanduser(path)))
    if real.is_relative_to(repository) and not is_installed(str(real)):
        return str(
            real if real.is_relative_to(worktree) else worktree / real.relative_to(repository)
        )
    return str(real)


def enter_worktree(given: Sequence[str]) -> list[str]:
    """Gives the names of the apps there. Without `--app`, the commit's own come before today's."""
    _, worktree, *folders = json.loads(os.environ[_PLACES])
    path = [*folders, *sys.path]
    names = [_app_in_worktree(name, worktree) for name in named_apps(given)]
    sys.path[:] = path  # Reading today's pyproject.toml has put its folder there.
    os.chdir(folder if os.path.isdir(folder := in_worktree(os.getcwd())) else worktree)
    return names if given else named_apps(()) or names


def _app_in_worktree(name: str, worktree: str) -> str:
    file, suffix, rest = name.rpartition(".py")
    if not suffix or rest[:1] not in ("", ":"):
        return name
    if not Path(moved := in_worktree(file + suffix)).is_relative_to(worktree):
        raise AppError(f"--as-recorded replays the repository's code, and {name} is outside it.")
    return moved + rest
