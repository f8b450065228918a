"""Celery: a task is found behind its proxy, and has its recorded request on replay."""

import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import chain, count
from typing import Any

from otel_replay._core.tape import Tape
from otel_replay._core.text import words
from otel_replay._integrations.kinds import WorkerKind
from otel_replay._patch.additions import assign
from otel_replay._patch.declaration import Integration
from otel_replay._run.entry import MARK, Entry

# The arguments are stored by name, which redaction needs. The rest is of the worker's process.
_LEFT_OUT = words("args kwargs argsrepr kwargsrepr logfile loglevel")


def _function_of(task: Any) -> Any:
    """`autoretry_for` puts a wrapper around it, which lies outside the run."""
    return getattr(task, "_orig_run", task.run)


def _running(entry: Entry) -> dict[str, Any] | None:
    if (task := sys.modules["celery._state"].get_current_task()) is None:
        return None
    request, function = task.request, _function_of(task)
    fields = {k: v for k, v in vars(request).items() if k not in _LEFT_OUT and k[0] != "_"}
    job = {"task": task.name, "request": fields, "args": {}, "kwargs": {}}
    names = list(entry.signature.parameters)[hasattr(function, "__self__") :]
    if getattr(function, MARK, None) is entry and entry.skip.isdisjoint(names):
        job["args"] = dict(zip(chain(names, map(str, count())), request.args or (), strict=False))
        job["kwargs"] = request.kwargs or {}
    return job


def _functions_in(held: Any) -> Iterator[Any]:
    if issubclass(type(held), sys.modules["celery.local"].Proxy):
        held = held._get_current_object()
    if issubclass(type(held), sys.modules["celery"].Task):
        yield _function_of(held)
    elif _is_app(held):
        yield from map(_function_of, held.tasks.values())


def _is_app(held: Any) -> bool:
    return issubclass(type(held), sys.modules["celery"].Celery)


def _load(held: Any) -> None:
    if _is_app(held):
        held.loader.import_default_modules()


def _perform(job: dict[str, Any], tape: Tape, body: Callable[[], None]) -> None:
    state, signals = sys.modules["celery._state"], import_module("celery.signals")
    apps = (state.get_current_app(), *state._get_active_apps())
    if (task := next((a.tasks[job["task"]] for a in apps if job["task"] in a.tasks), None)) is None:
        return
    started = signals.worker_process_init.send(sender=job["request"].get("hostname"))
    args, kwargs = list(job["args"].values()), job["kwargs"]

    def run(*_: Any, **__: Any) -> None:
        undo()  # The task may call itself.
        state._task_stack.push(task)
        task.push_request(job["request"], args=args, kwargs=kwargs)
        try:
            body()
        finally:
            task.pop_request()
            state._task_stack.pop()

    # A base class's `__call__` may set the scene, as the one that gives Flask's context does.
    undo = assign(task, "run", run)
    try:
        task(*args, **kwargs)
    finally:
        undo()
    for _, answer in started:
        if isinstance(answer, Exception):
            raise answer


KINDS = [
    WorkerKind(
        module="celery._state",
        running=_running,
        perform=_perform,
        functions_in=_functions_in,
        load=_load,
    )
]
# Nothing is patched, but a replay reads these names.
INTEGRATIONS = [
    Integration(
        "celery._state",
        [],
        versions="celery>=5.3,<6",
        private=[
            "celery._state:_get_active_apps",
            "celery._state:_task_stack",
            "celery.local:Proxy._get_current_object",
        ],
        needs=["replay"],
    )
]
