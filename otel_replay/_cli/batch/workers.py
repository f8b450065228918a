"""Replays many runs, each in a process that no other run has touched.

Runs that need the same start-up share a worker. It is sent each run with `marshal`, and answers
with a line of JSON: a `result`, what the import `raised`, or a `fatal` error; and `again` if it can
take another run.
"""

import contextlib
import json
import marshal
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from otel_replay._cli.app import AppError
from otel_replay._cli.as_recorded import Preparer, Recorded
from otel_replay._cli.plan import Plan
from otel_replay._cli.process import hash_seed_variable
from otel_replay._cli.script import is_script
from otel_replay._core.errors import TapeError
from otel_replay._core.spans import as_row
from otel_replay._core.tape import Tape
from otel_replay._integrations.kinds import serves_requests
from otel_replay._wire.parts import RunSpans
from otel_replay._wire.reader import read_tape

TIMEOUT = 300.0

Result = dict[str, Any]
"""What `--json` prints for one run, and under "text" its report."""

_MOST_WORKERS = 4
# These must be right before the application is imported, so each mix has a worker of its own.
_START_UP = ("hash_seed", "zone", "offset", "captures", "variables", "same_values")
_SERVE = "from otel_replay._cli.batch.worker import serve; serve()"


class Workers:
    def __init__(
        self, plan: Plan, keys: Sequence[bytes], timeout: float = TIMEOUT, folder: str = "."
    ) -> None:
        self._keys, self._folder = list(keys), folder
        self._job = {"plan": asdict(plan), "keys": self._keys, "timeout": timeout}
        self._preparer = Preparer() if plan.as_recorded else None
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._has_imported = False
        self._raised: dict[str, str] = {}
        """What the import raised, by start-up and entry, so that it is tried once for each."""
        self.tools: set[str] = set()
        """The names of the tools on the tapes so far, to check `--enter` against."""

    def replay(self, run: RunSpans) -> Result:
        """Raises AppError if the application cannot be found or imported, whatever the tape."""
        try:
            tape = read_tape(run, self._keys)
            code = self._preparer.prepare(tape) if self._preparer else None
        except TapeError as error:
            return {"entry": run.entry, **failure("unusable", str(error))}
        self.tools.update(event.name for event in tape.events if not event.request)
        package = tape.entry.partition(":")[0].partition(".")[0]  # A worker for each service.
        shape = is_script(tape.entry), serves_requests(tape.entry), tape.version, package
        kind = repr([shape, code, *map(tape.header.get, (*_START_UP, "at_import"))])
        if raised := self._raised.get(kind + tape.entry):
            return {"entry": tape.entry, **failure("error", raised)}
        worker = self._running.pop(kind) if kind in self._running else self._start(tape, code)
        self._running[kind] = worker
        assert worker.stdin and worker.stdout
        spans = [run.own and as_row(run.own), *map(as_row, run.parts)]
        job = {**self._job, "path": sys.path, "run": (run.run, run.trace_id, spans)}
        with contextlib.suppress(BrokenPipeError):
            worker.stdin.write(marshal.dumps(job))
            worker.stdin.flush()
        answer = json.loads(worker.stdout.readline() or "{}")
        if not answer.get("again"):
            self._stop(kind)
        if len(self._running) > _MOST_WORKERS:
            self._stop(next(iter(self._running)))
        if "raised" in answer:
            self._raised[kind + tape.entry] = answer["raised"]
            return {"entry": tape.entry, **failure("error", answer["raised"])}
        if "fatal" in answer:
            if not self._has_imported:
                raise AppError(answer["fatal"])
            # This tape's variables or commit differ from those that worked.
            return {"entry": tape.entry, **failure("error", answer["fatal"])}
        self._has_imported |= "result" in answer
        return {"entry": tape.entry, **(answer.get("result") or _died(self._job["timeout"]))}

    def _start(self, tape: Tape, code: Recorded | None) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [*([code.python, "-P"] if code else [sys.executable]), "-c", _SERVE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self._folder,
            env={**os.environ, **(code.variables if code else {}), **hash_seed_variable(tape)},
        )

    def _stop(self, kind: str) -> None:
        with contextlib.suppress(BrokenPipeError), self._running.pop(kind) as worker:
            worker.terminate()

    def close(self) -> None:
        for kind in list(self._running):
            self._stop(kind)


def failure(status: str, reason: str) -> Result:
    return {"status": status, "reason": reason, "unverified": [], "text": reason}


def _died(timeout: object) -> Result:
    return failure(
        "error",
        f"The replay's process crashed, exited or ran for more than {timeout:g} s. Its last "
        "words are on stderr.",
    )
