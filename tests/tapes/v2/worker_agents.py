"""The agents of the samples that are jobs: of Celery, of RQ, and a view of Flask."""

import uuid

import flask
import redis
import rq
from celery import Celery

from otel_replay import replayable, tool

celery = Celery("sample", broker="memory://", backend="cache+memory://")
site = flask.Flask("sample")


@tool
def look_up(topic):
    return f"{topic} {uuid.uuid4().hex[:8]}"


@celery.task(bind=True, name="report")
@replayable
def report(self, topic):
    return [look_up(topic), self.request.id, self.request.retries]


@replayable
def summary(topic):
    job = rq.get_current_job()
    return [look_up(topic), job.id, job.meta]


@site.get("/about/<topic>")
@replayable
def about(topic):
    return [look_up(topic), flask.request.args["page"]]


def work_for_celery():
    from celery.contrib.testing.worker import start_worker

    with start_worker(celery, perform_ping_check=False, shutdown_timeout=120):
        return report.delay("tea").get(timeout=120)


def work_for_rq(redis_url):
    queue = rq.Queue("reports", redis.Redis.from_url(redis_url))
    job = queue.enqueue(summary, "tea", meta={"tenant": 7})
    rq.SimpleWorker([queue], connection=queue.connection).work(burst=True, logging_level="CRITICAL")
    return job.return_value()
