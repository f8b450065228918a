"""Handing work to a queue, and asking for its result: Celery and RQ.

The event is the task with its arguments, whatever the broker and however it is serialised.
"""

import sys
from collections import UserList, deque
from collections.abc import Mapping
from typing import Any

from otel_replay._boundaries.clients import Client, Use, untraced, without
from otel_replay._boundaries.outside import forbidden, reach
from otel_replay._core.calls import Label
from otel_replay._core.text import words
from otel_replay._patch.declaration import Integration

_QUEUE = Client("queue", "db")

_OF_THIS_PROCESS = words("""
    connection producer publisher router result_cls task_type reply_to add_to_parent
    callback on_message on_interval
""")
_UNSENT = "00000000-0000-0000-0000-000000000000"


def _sending(system: str, queue: Any) -> Label:
    queue = str(getattr(queue, "name", queue) or "")
    attributes = {
        "messaging.system": system,
        "messaging.operation.name": "send",
        "messaging.operation.type": "send",
    }
    content = {"messaging.destination.name": queue}
    return Label("send", attributes, queue, content, "producer", (system,))


def _asking(system: str, name: str) -> Label:
    attributes = {"messaging.system": system, "messaging.operation.name": name}
    return Label(name, attributes)


def _plain(value: Any) -> Any:
    """A signature is a dict that also holds its application."""
    if isinstance(value, dict) and hasattr(type(value), "freeze"):
        arguments = {name: _plain(value[name]) for name in ("args", "kwargs")}
        return {**value, **arguments, "options": _options(value["options"])}
    if type(value) is dict:
        return {name: _plain(each) for name, each in value.items()}
    is_listed = type(value) in (list, tuple, deque) or isinstance(value, UserList)
    return list(map(_plain, value)) if is_listed else value


def _options(given: Mapping[str, Any]) -> dict[str, Any]:
    found = without(given, _OF_THIS_PROCESS)
    # Tracers also keep their context in a header that is itself called so.
    found["headers"] = without(dict(untraced(found.get("headers", {}).items())), ["headers"])
    found |= {n: getattr(found[n], "name", found[n]) for n in ("queue", "exchange") if n in found}
    return {name: _plain(v) for name, v in found.items() if not _is_unset(v)}


def _is_unset(option: Any) -> bool:
    return option is False or (type(option) in (dict, list, tuple) and not option)


def _task_sent(app: Any, given: dict[str, Any]) -> Use:
    def rebuild(task_id: str) -> Any:
        result = (given.get("result_cls") or app.AsyncResult)(task_id)
        result.ignored = given.get("ignore_result")
        return result

    queue = given.get("queue") or app.conf.task_default_queue
    return Use(
        str(given["name"]),
        _options(without(given, ["name"])),
        _sending("celery", queue),
        store=lambda result: result.id,
        rebuild=rebuild,
        empty=_UNSENT,
    )


def _waited_for(name: str, result: Any, given: dict[str, Any]) -> Use | None:
    if any(given.get(each) for each in ("callback", "on_message", "on_interval")):
        # These are the application's code, which a replay must not skip.
        reach(lambda: "a wait for a Celery task, with a callback", sys._getframe())
        return None
    ids = [each.id for each in result.results] if hasattr(result, "results") else result.id
    return Use(name, {"id": ids, **given}, _asking("celery", name))


def _state_read(result: Any, given: dict[str, Any]) -> Use:
    def store(state: dict[str, Any]) -> dict[str, Any]:
        children = state.get("children") or ()
        return state | {"children": [getattr(c, "as_tuple", lambda c=c: c)() for c in children]}

    def rebuild(state: dict[str, Any]) -> dict[str, Any]:
        make = sys.modules["celery.result"].result_from_tuple
        return state | {"children": [make(c, result.app) for c in state.get("children", ())]}

    empty = {"status": "PENDING", "result": None}
    label = _asking("celery", "state")
    return Use("state", {"id": result.id}, label, store=store, rebuild=rebuild, empty=empty)


def _told(name: str, sender: Any, given: dict[str, Any]) -> Use:
    return Use(name, _options(given), _asking("celery", name))


_JOB_OPTIONS = words("""
    result_ttl ttl failure_ttl retries_left retry_intervals repeats_left repeat_intervals group_id
    rate_limit_key rate_limit_concurrency _dependency_ids _success_callback_name
    _failure_callback_name _stopped_callback_name timeout _id
""")
_SET_BY_ENQUEUING = ("_id", "origin", "timeout", "created_at", "enqueued_at")


def _job(job: Any) -> dict[str, Any]:
    options = {name.lstrip("_"): getattr(job, name, None) for name in sorted(_JOB_OPTIONS)}
    options |= {"instance": job.instance, "meta": dict(untraced(job.meta.items()))}
    return _options({"args": job.args, "kwargs": job.kwargs, **options})


def _enqueued(job: Any) -> dict[str, Any]:
    state = {name.lstrip("_"): getattr(job, name) for name in _SET_BY_ENQUEUING}
    return state | {"status": job.get_status(refresh=False).value}


def _as_enqueued(job: Any, state: dict[str, Any]) -> Any:
    for name in _SET_BY_ENQUEUING:
        setattr(job, name, state.get(name.lstrip("_"), getattr(job, name)))
    job._status = sys.modules["rq.job"].JobStatus(state["status"])
    return job


def _is_whole(queue: Any, given: dict[str, Any]) -> bool:
    """Otherwise the job runs here and now, or joins the caller's pipeline of Redis commands."""
    return bool(queue.is_async) and given.get("pipeline") is None


def _job_sent(queue: Any, given: dict[str, Any]) -> Use | None:
    if not _is_whole(queue, given):
        return None
    job = given.pop("job")
    return Use(
        str(job.func_name),
        {"queue": queue.name, **_job(job), **given},
        _sending("rq", queue),
        store=_enqueued,
        rebuild=lambda state: _as_enqueued(job, state),
        empty={"status": "queued", "id": _UNSENT},
    )


def _jobs_sent(queue: Any, given: dict[str, Any]) -> Use | None:
    jobs = given["job_datas"]
    if not _is_whole(queue, given) or not isinstance(jobs, list | tuple):
        return None

    def store(made: list[Any]) -> list[Any]:
        return [[job.func_name, job.args, job.kwargs, _enqueued(job)] for job in made]

    def rebuild(stored: list[Any]) -> list[Any]:
        return [_as_enqueued(queue.create_job(*call), state) for *call, state in stored]

    listed = [_options(job._asdict() | {"depends_on": _ids(job.depends_on)}) for job in jobs]
    given = {"queue": queue.name, **given, "job_datas": listed}
    return Use("enqueue_many", given, _sending("rq", queue), store=store, rebuild=rebuild, empty=[])


def _ids(jobs: Any) -> Any:
    jobs = getattr(jobs, "dependencies", jobs)
    return list(map(_ids, jobs)) if isinstance(jobs, list | tuple) else getattr(jobs, "id", jobs)


def _version_asked(queue: Any, given: dict[str, Any]) -> Use:
    """RQ asks the server only once."""
    return Use("server version", None, _asking("rq", "version"), empty=(7, 0, 0))


def _pending(real: Any, backend: Any, result: Any, /, *args: Any, **kwargs: Any) -> Any:
    return result


_RESULT, _BACKEND = "celery.result:AsyncResult", "celery.backends.asynchronous:AsyncBackendMixin"
_CELERY = {
    "celery.app.base": [_QUEUE.method("celery.app.base:Celery.send_task", _task_sent)],
    "celery.app.task": [*_QUEUE.methods("celery.app.task:Task", "update_state send_event", _told)],
    "celery.app.control": [*_QUEUE.methods("celery.app.control:Control", "broadcast", _told)],
    "celery.result": [
        *_QUEUE.methods(_RESULT, "get wait forget", _waited_for),
        *_QUEUE.methods("celery.result:ResultSet", "join join_native", _waited_for),
        _QUEUE.method(f"{_RESULT}._get_task_meta", _state_read),
        forbidden("celery.result:ResultSet.iter_native", "a wait for Celery tasks, one by one"),
    ],
    # A result subscribes to its task's end, and unsubscribes whenever it is collected.
    "celery.backends.asynchronous": [
        _QUEUE.upkeep(f"{_BACKEND}.{name}_pending_result", _pending) for name in ("add", "remove")
    ],
}

INTEGRATIONS = [
    *(
        Integration(module, targets, versions="celery>=5.3,<6", needs=["db"])
        for module, targets in _CELERY.items()
    ),
    Integration(
        "rq.queue",
        [
            _QUEUE.method("rq.queue:Queue.enqueue_job", _job_sent),
            _QUEUE.method("rq.queue:Queue.schedule_job", _job_sent),
            _QUEUE.method("rq.queue:Queue.enqueue_many", _jobs_sent),
            _QUEUE.method("rq.queue:Queue.get_redis_server_version", _version_asked),
        ],
        versions="rq>=2,<4",
        private=[f"rq.job:Job.{name}" for name in ("_id", "_status", "_dependency_ids")],
        needs=["db"],
    ),
]
