import subprocess
from uuid import UUID

from celery import Celery
from celery.signals import before_task_publish, task_postrun, task_prerun, worker_process_init
from openai import APIError, OpenAI
from opentelemetry import context, propagate
from redis import Redis

from otel_replay import replayable
from support.database import BlockingSession
from support.models import Ticket
from support.rendering import render
from support.settings import settings
from support.telemetry import start_tracing

app = Celery("support", broker=settings.redis_url, backend=settings.redis_url)
redis = Redis.from_url(settings.redis_url)
model = OpenAI(max_retries=0)


@worker_process_init.connect
def start(**_) -> None:
    start_tracing("support-worker")


@before_task_publish.connect
def pass_on_trace(headers: dict, **_) -> None:
    propagate.inject(headers)


@task_prerun.connect
def join_trace(task, **_) -> None:
    task.request._trace = context.attach(propagate.extract(task.request.headers or {}))


@task_postrun.connect
def leave_trace(task, **_) -> None:
    context.detach(task.request._trace)


@app.task(bind=True, max_retries=3)
@replayable
def archive(self, ticket_id: str) -> str:
    with redis.lock(f"archive:{ticket_id}", timeout=300), BlockingSession.begin() as session:
        ticket = session.get_one(Ticket, UUID(ticket_id))
        transcript = render("transcript.j2", ticket=ticket)
        request = [{"role": "user", "content": f"Summarise in one line:\n{transcript}"}]
        try:
            reply = model.chat.completions.create(model=settings.model, messages=request)
        except APIError as error:
            raise self.retry(exc=error, countdown=self.request.retries * 10) from error
        ticket.summary = summary = reply.choices[0].message.content

        path = settings.data_dir / "transcripts" / f"{ticket_id}.txt"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"{transcript}\nSummary: {summary}\n")
        subprocess.run(["gzip", "--keep", "--force", path], check=True)
    redis.publish("tickets:archived", ticket_id)
    return summary
