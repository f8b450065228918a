"""RQ: on replay, `get_current_job()` gives the recorded job."""

import os
import sys
from collections.abc import Callable
from typing import Any

from otel_replay._core.tape import Tape
from otel_replay._core.text import words
from otel_replay._integrations.kinds import WorkerKind
from otel_replay._patch.declaration import Integration
from otel_replay._run.entry import Entry

# Not its description, which spells out the arguments where redaction cannot know their names.
_KEPT = words("""
    created_at enqueued_at failure_ttl group_id meta number_of_retries origin repeats_left
    result_ttl retries_left retry_intervals started_at timeout ttl worker_name
""")


def _running(entry: Entry) -> dict[str, Any] | None:
    if (job := sys.modules["rq.job"].get_current_job()) is None:
        return None
    fields = {name: value for name, value in vars(job).items() if name in _KEPT}
    return {"id": job.id, "function": job.func_name, "fields": fields}


def _perform(stored: dict[str, Any], tape: Tape, body: Callable[[], None]) -> None:
    nowhere = sys.modules["redis"].Redis(unix_socket_path=os.devnull)
    job = sys.modules["rq.job"].Job(stored["id"], connection=nowhere)
    vars(job).update({name: value for name, value in stored["fields"].items() if name in _KEPT})
    job._func_name, job._execute = stored["function"], body
    job.perform()


KINDS = [WorkerKind(module="rq.job", running=_running, perform=_perform)]
# Nothing is patched, but a replay reads these names.
INTEGRATIONS = [
    Integration(
        "rq.job",
        [],
        versions="rq>=2,<4",
        private=["rq.job:Job._execute", "rq.job:Job._func_name"],
        needs=["replay"],
    )
]
