"""What a command line asks of each replay."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from otel_replay._cli import as_recorded, process
from otel_replay._cli.app import AppError
from otel_replay._cli.app.choosing import apps_for, import_app
from otel_replay._cli.app.entries import find_entry
from otel_replay._cli.app.importing import import_object
from otel_replay._cli.sealing import Seal
from otel_replay._cli.watch.watches import Watches, relocated
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._replay.options import BadOption, Options, Report
from otel_replay._replay.steps import check_entered
from otel_replay._replay.what_if import WhatIf, Written


@dataclass(frozen=True)
class Plan:
    """It holds only plain values, so that it can be sent to a batch's worker."""

    app: Sequence[str] = ()
    arguments: Mapping[str, str] = field(default_factory=dict)
    enter: Sequence[str] = ()
    ignore: Sequence[str] = ()
    answers: Mapping[str, str] = field(default_factory=dict)
    supply: Mapping[str, str] = field(default_factory=dict)
    clock: str | None = None
    live_import: bool = False
    allow_write: Sequence[str] = ()
    watch: Sequence[str] = ()
    as_recorded: bool = False

    def restart_for(self, tape: Tape) -> None:
        """Replaces the process, if the run needs another Python, other packages or a hash seed."""
        if self.as_recorded and not as_recorded.runs_on_recorded_code():
            as_recorded.Preparer().prepare(tape).restart(tape)
        process.restart_with_hash_seed(tape)

    def on_the_recorded_code(self) -> "Plan":
        """Moves this process into the worktree, so open the user's files before."""
        watch = [relocated(text, as_recorded.in_worktree) for text in self.watch]
        return replace(self, app=as_recorded.enter_worktree(self.app), watch=watch)

    def import_sealed(self, apps: list[str], tape: Tape, output: str = "") -> tuple[Seal, Any]:
        """Seal the process for good, and import the application. Gives the seal and the app."""
        seal = Seal(tape, self.allow_write, self.live_import, output)
        with seal.importing():
            found = import_app(apps, tape)
            for target in self.arguments.values():
                import_object(target)
        return seal, found

    def replay(self, tape: Tape, entry: Callable[..., Any], **hooks: Any) -> Report:
        arguments = {name: import_object(target) for name, target in self.arguments.items()}
        options = Options(arguments, ignore=self.ignore, enter=self.enter, **hooks)
        what_if = WhatIf(_written(self.answers), _written(self.supply), self.clock)
        with as_wrong_usage():
            return what_if.replay(tape, entry, options)

    def replay_here(
        self, tape: Tape, *, keep_stdout: bool, output: str = "", **hooks: Any
    ) -> Report:
        """Imports the application into this process, which may be restarted first."""
        with as_wrong_usage():
            check_entered(tape, self.enter)
        self.restart_for(tape)
        plan = self.on_the_recorded_code() if self.as_recorded else self
        apps = apps_for(plan.app, tape)
        process.prepare_process(tape)
        watches = Watches(plan.watch, prints=not keep_stdout)
        with process.lent_to_application(keep_stdout):
            seal, found = self.import_sealed(apps, tape, output)
            report = self.replay(tape, find_entry(found, tape), on_step=watches.on_step, **hooks)
            return watches.add_to(seal.add_to(report))


@contextmanager
def as_wrong_usage() -> Iterator[None]:
    try:
        yield
    except (TypeError, BadOption) as error:
        raise AppError(printable(error)) from None


def _written(texts: Mapping[str, str]) -> dict[str, Written]:
    return {name: Written(text) for name, text in texts.items()}
