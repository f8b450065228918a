"""RQ's child imports this module, and so adds the processor, after the fork."""

import asyncio
import random

import tracing  # noqa: F401
from rq import get_current_job

from otel_replay import replayable


@replayable
def plain(topic):
    job = get_current_job()
    job.meta["progress"] = 50
    job.save_meta()
    return [topic, random.random(), job.id, job.origin, job.meta["tenant"]]


@replayable
async def awaited(topic):
    await asyncio.sleep(0.01)
    return [topic, random.random(), get_current_job().id]


@replayable
def failing(topic):
    raise LookupError(random.random())
