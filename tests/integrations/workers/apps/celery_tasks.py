import asyncio
import uuid

from celery import current_task, shared_task
from flask import current_app
from worker import InContext, app, look_up

from otel_replay import replayable


@app.task(name="reports.plain")
@replayable
def plain(topic, password=""):
    return [look_up(topic), str(uuid.uuid4()), current_task.request.id]


@shared_task(bind=True, max_retries=1)
@replayable
def retried(self, topic, password):
    found = look_up(topic)
    if not self.request.retries:
        raise self.retry(exc=ValueError(found), countdown=0)
    return [found, self.request.id, self.request.retries]


@app.task(bind=True, autoretry_for=[KeyError], retry_kwargs={"max_retries": 1, "countdown": 0})
@replayable(skip=["task"])
def automatic(task, topic):
    return {1: look_up(topic)}[task.request.retries]


@replayable
@app.task(base=InContext)
def in_context(topic):
    return [current_app.config["GREETING"], look_up(topic)]


@replayable
async def agent(topic):
    return [await asyncio.to_thread(look_up, topic), current_task.request.id]


@app.task
def unmarked(topic):
    return asyncio.run(agent(topic))
