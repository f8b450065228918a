"""The process behind `Workers`. It imports the application once, and forks for each run."""

import contextlib
import faulthandler
import importlib
import json
import marshal
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NoReturn

import click

from otel_replay._cli.app import AppError
from otel_replay._cli.app.choosing import NoSuchApp, apps_for, import_app
from otel_replay._cli.app.entries import find_entry
from otel_replay._cli.app.importing import ImportRaised
from otel_replay._cli.batch.snapshot import Snapshot
from otel_replay._cli.batch.workers import Result, failure
from otel_replay._cli.outcome import report_json, report_text
from otel_replay._cli.plan import Plan
from otel_replay._cli.process import lent_to_application, prepare_process
from otel_replay._cli.sealing import Seal
from otel_replay._cli.watch.watches import Watches
from otel_replay._core.spans import Span
from otel_replay._core.tape import Tape
from otel_replay._run.entry import MARK
from otel_replay._wire.parts import RunSpans
from otel_replay._wire.reader import read_tape

_SLOW_TO_START = ("anthropic", "anyio", "h11", "httpcore", "httpcore2", "openai")


def serve() -> NoReturn:
    """Jobs come on stdin and answers go to stdout, both out of the application's reach."""
    jobs, answers = open(os.dup(0), "rb"), open(os.dup(1), "w")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    faulthandler.enable()
    app, answer = None, dict[str, Any](again=True)
    while answer.get("again") and jobs.peek(1):
        job = marshal.load(jobs)
        run, trace_id, (own, *parts) = job["run"]
        spans = RunSpans(run, trace_id, [Span(*row) for row in parts], own and Span(*own))
        tape = read_tape(spans, job["keys"])
        try:
            if app is None:
                plan = Plan(**job["plan"])
                if plan.as_recorded:
                    plan = plan.on_the_recorded_code()
                else:
                    sys.path[:] = job["path"]
                apps = apps_for(plan.app, tape)
                prepare_process(tape)
                watches = Watches(plan.watch)
                with lent_to_application(keep_stdout=False):
                    seal, app = plan.import_sealed(apps, tape)
                snapshot = Snapshot(seal.scratch)
            elif len(apps := apps_for(plan.app, tape)) > 1:
                with lent_to_application(keep_stdout=False), seal.gatekeeper.importing():
                    app = import_app(apps, tape)
        except AppError as error:
            answer = {"raised" if isinstance(error, ImportRaised) else "fatal": error.message}
            # Other runs may still replay. So may those that need only the apps imported so far.
            if isinstance(error, NoSuchApp) or plan.as_recorded or app is not None:
                answer = {"result": failure("error", error.message)}
        else:
            replay = partial(_replay, seal, watches, app, tape, plan, job["timeout"])
            if _can_fork():
                answer = {"result": _in_a_fork(replay, seal, tape), "again": snapshot.restore()}
            else:
                answer = {"result": replay()}
        _flush()
        print(json.dumps(answer), file=answers, flush=True)
    os._exit(0)


def _can_fork() -> bool:
    """A fork loses the application's threads, and is not safe with macOS's system libraries."""
    threads = [each for each in threading.enumerate() if not each.name.startswith("Otel")]
    # With gevent's patches in place, the wait for a child's answer never ends.
    return sys.platform == "linux" and len(threads) == 1 and "gevent.monkey" not in sys.modules


def _in_a_fork(replay: Callable[[], Result], seal: Seal, tape: Tape) -> Result | None:
    """None if the child died."""
    _flush()
    reading, writing = os.pipe()
    with seal.gatekeeper.own_call():
        child = os.fork()
    if child == 0:
        try:
            with open(writing, "w") as pipe:
                json.dump([replay(), list(sys.modules)], pipe)
            _flush()
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        written = pipe.read()
    if os.waitpid(child, 0)[1] or not written:
        return None
    result, modules = json.loads(written)
    _preload(modules, tape)
    return dict(result)


def _preload(modules: list[str], tape: Tape) -> None:
    """The SDKs import most of themselves on first use, which would be most of each replay."""
    for name in modules:
        package = name.partition(".")[0]
        if package in _SLOW_TO_START and package not in tape.header["app"]:
            with contextlib.suppress(ImportError):
                importlib.import_module(name)


def _replay(
    seal: Seal, watches: Watches, app: Any, tape: Tape, plan: Plan, timeout: float
) -> Result:
    faulthandler.dump_traceback_later(timeout, exit=True)
    try:
        entry = find_entry(app, tape)
        recorded = tape.entry.partition(":")[2]
        # `find_entry` falls back on a module's only entry. In a batch of runs of several
        # entries, that would report the others as diverged.
        mark = getattr(entry, MARK, None) if isinstance(app, ModuleType) else None
        if mark and mark.qualname != recorded:
            raise AppError(
                f"--app has no @replayable called {recorded}. Leave such runs out with --entry or, "
                "if it was renamed, name the function: --app module:function."
            )
        with lent_to_application(keep_stdout=False):
            report = watches.add_to(seal.add_to(plan.replay(tape, entry, on_step=watches.on_step)))
        result = {**report_json(report), "text": click.unstyle(report_text(report, tape))}
        result.pop("result", None)  # Thousands of these would fill the memory.
        return result
    except AppError as error:
        return failure("error", error.message)
    except Exception:
        return failure("error", traceback.format_exc())


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
