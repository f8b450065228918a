import work
from langfuse import get_client, observe, propagate_attributes
from langfuse.openai import OpenAI
from opentelemetry import trace

from otel_replay import ReplaySpanProcessor, replayable

langfuse = get_client()
trace.get_tracer_provider().add_span_processor(ReplaySpanProcessor())
assert langfuse.auth_check()
client = OpenAI()


@replayable
@observe
def authorize(question, size):
    prompt = langfuse.get_prompt("ask").compile(question=question)
    result = work.answer(client, prompt, size)
    langfuse.score_current_trace(name="answered", value=1)
    langfuse.flush()
    return result


@observe
def handle(user, question, size):
    with propagate_attributes(user_id=user):
        print(work.trace_id())
        return authorize(question, size)
