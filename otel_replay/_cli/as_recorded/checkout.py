"""The recorded commit, in a worktree of its own."""

import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import click

from otel_replay._cli.as_recorded.cache import Failed, cached, run
from otel_replay._cli.output import tell
from otel_replay._core.errors import TapeError
from otel_replay._core.text import plural, printable
from otel_replay._run.loaded import MARK_DIGITS, NAME_DIGITS, mark

_GIT = ("git", "-c", "core.hooksPath=/dev/null")
_WITHOUT = "Without --as-recorded, the run is replayed on the code that is here."
_UNCOMMITTED = "Production ran changes that were never committed"


class Checkout:
    def __init__(self, commit: str) -> None:
        self._commit = _checked(commit)
        self.repository = _repository()
        whole = _whole_hash(commit, self.repository)
        with cached("code", str(self.repository), whole) as self.folder:
            try:
                # This undoes what was edited there while debugging.
                run(*_GIT, "-C", self.folder, "--git-dir=.git", "reset", "--hard", whole)
            except Failed:
                shutil.rmtree(self.folder, ignore_errors=True)
                run(*_GIT, "worktree", "add", "--force", "--detach", self.folder, whole)
        self._link_settings()
        listed = run(*_GIT, "-C", self.folder, "ls-files", "-z").split("\0")
        self.files = [Path(name) for name in listed if (self.folder / name).is_file()]

    def _link_settings(self) -> None:
        """No commit has the .env file, without which many applications cannot be imported."""
        for folder in (Path.cwd(), *Path.cwd().parents):
            if folder.is_relative_to(self.repository) and (folder / ".env").is_file():
                with suppress(FileExistsError, FileNotFoundError):
                    link = self.folder / folder.relative_to(self.repository) / ".env"
                    link.symlink_to(folder / ".env")

    def check_files(self, recorded: str) -> None:
        """Raises unless the source files that production had loaded are the commit's."""
        marks = set(re.findall(f".{{{MARK_DIGITS}}}", recorded))
        names = {each[:NAME_DIGITS] for each in marks}
        found: dict[str, Path] = {}
        for file in (each for each in self.files if each.suffix == ".py"):
            # Any folder above it may have been on the import path.
            for path in ("/".join(file.parts[at:]) for at in range(len(file.parts))):
                if mark(path, b"")[:NAME_DIGITS] in names:
                    found[mark(path, (self.folder / file).read_bytes())] = file
        lacking = {each[:NAME_DIGITS] for each in marks - found.keys()}
        changed = {each: file for each, file in found.items() if each[:NAME_DIGITS] in lacking}
        if absent := lacking - {each[:NAME_DIGITS] for each in changed}:
            tell(
                f"note: Production had loaded {plural(len(absent), 'source file')} that the commit "
                "does not have, such as generated or untracked ones."
            )
        if changed:
            files = ", ".join(sorted({str(file) for file in changed.values()})[:10])
            problem = f"{_UNCOMMITTED}: {files} differed from commit {self._commit}."
            if not (sys.stdin.isatty() and agrees(f"{problem} Replay on the commit anyway?")):
                raise TapeError(f"{problem} The tape does not hold those changes. {_WITHOUT}")


def agrees(question: str) -> bool:
    try:
        return click.confirm(printable(question), err=True)
    except click.Abort:  # There is nobody to answer.
        tell("")
        return False


def _checked(commit: str) -> str:
    if not commit:
        raise TapeError(
            "The tape names no commit. Where production has no .git folder, set "
            f"OTEL_REPLAY_COMMIT to the commit's hash. {_WITHOUT}"
        )
    if commit.endswith("-dirty"):
        raise TapeError(f"{_UNCOMMITTED}: its commit is {printable(commit)}. {_WITHOUT}")
    if not re.fullmatch(r"[0-9a-f]{7,64}", commit):
        raise TapeError(
            f"The tape's commit, {printable(commit[:60])}, is no hash, and a name may have moved "
            f"since. In production, set OTEL_REPLAY_COMMIT to the commit's hash. {_WITHOUT}"
        )
    return commit


def _repository() -> Path:
    try:
        return Path(run(*_GIT, "rev-parse", "--show-toplevel"))
    except FileNotFoundError:
        raise TapeError("--as-recorded needs git. Install it.") from None
    except Failed as error:
        raise TapeError(f"Run --as-recorded in the application's repository. {error}") from None


def _whole_hash(commit: str, repository: Path) -> str:
    try:
        whole = run(*_GIT, "rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}")
    except Failed:
        whole = ""
    if not whole.startswith(commit):  # A branch may be named like a hash.
        raise TapeError(
            f"The run was recorded on commit {commit}, which {repository} does not have. "
            "`git fetch` may bring it, or `git fetch --unshallow` in a shallow clone."
        )
    return whole
