import logfire
import work
from openai import OpenAI

from otel_replay import ReplaySpanProcessor, replayable

logfire.configure(additional_span_processors=[ReplaySpanProcessor()])
logfire.instrument_openai()
logfire.instrument_httpx()
client = OpenAI()


@replayable
def authorize(question, size):
    with logfire.span("thinking about {question}", question=question):
        logfire.info("started", password="hunter2")
        result = work.answer(client, question, size)
    logfire.force_flush()
    return result


def handle(user, question, size):
    with logfire.span("request", **{"user.id": user}):
        print(work.trace_id())
        return authorize(question, size)
