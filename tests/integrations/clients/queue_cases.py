import gc
import os
import threading
from datetime import timedelta

import redis
from celery import Celery, chain, chord, group
from rq import Queue, Retry
from rq.job import Job

from otel_replay import replayable

URL = f"redis://{os.environ['ADDRESS']}"
CHANGED = "CHANGED" in os.environ
celery = Celery("shop", broker=f"{URL}/0", backend=f"{URL}/1")
connection = redis.Redis.from_url(URL)
jobs = Queue("mail", connection=connection)


@celery.task(name="add")
def add(a, b=0, **more):
    return a + b


def notify(user, **more):
    pass


def _finish(result, value, state="SUCCESS"):
    """What a worker would do."""
    if not CHANGED:
        threading.Thread(target=celery.backend.store_result, args=(result, value, state)).start()


_finish("done", 3)
_finish("failed", ValueError("no stock"), "FAILURE")


@replayable
def sent():
    first = add.delay(1, b=2)
    later = add.apply_async((1, 2), countdown=60, queue="slow", headers={"tenant": "a"})
    ids = [first.id, later.id, celery.send_task("other.task", [1]).id]
    state = first.state
    del first, later
    gc.collect()
    return ids, state


@replayable
def canvas():
    chained = chain(add.s(1, 2), add.s(3)).apply_async(link_error=add.s(0))
    grouped = group(add.s(n) for n in range(2)).delay()
    joined = chord([add.s(1), add.s(2)])(add.s(3))
    return chained.id, [each.id for each in grouped.results], grouped.ready(), joined.id


@replayable
def results():
    done = celery.AsyncResult("done")
    try:
        celery.AsyncResult("failed").get(timeout=60)
    except ValueError as error:
        both = celery.GroupResult("both", [celery.AsyncResult("done")]).get(timeout=60)
        return done.get(timeout=60), done.successful(), done.result, str(error), both


@replayable
def revoked():
    result = add.delay(1)
    result.revoke()
    result.forget()


@replayable
def enqueued():
    job = jobs.enqueue(notify, "ada", job_timeout=30, retry=Retry(2), meta={"a": 1})
    after = jobs.enqueue(notify, "bob", depends_on=job)
    later = jobs.enqueue_in(timedelta(hours=1), notify, "eve")
    many = jobs.enqueue_many([Queue.prepare_data(notify, ("kim",))])
    fetched = Job.fetch(job.id, connection=connection)
    statuses = [each.get_status(refresh=False).value for each in (job, after, later, *many)]
    return job.id, job.enqueued_at, statuses, many[0].id, fetched.args, later.get_status().value


@replayable
def enqueued_in_a_pipeline():
    with connection.pipeline() as pipe:
        job = jobs.enqueue(notify, "ada", pipeline=pipe)
        pipe.execute()
    return job.id


@replayable
def secrets():
    add.delay(1, password="swordfish")
    jobs.enqueue(notify, "ada", api_key="opensesame")


@replayable
def changed_argument():
    add.delay(1, b=3 if CHANGED else 2)


@replayable
def changed_queue():
    add.apply_async([1], queue="fast" if CHANGED else "slow")


@replayable
def changed_job():
    jobs.enqueue(notify, "bob" if CHANGED else "ada")
