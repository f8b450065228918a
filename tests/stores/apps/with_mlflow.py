import mlflow
import work
from openai import OpenAI

from otel_replay import ReplaySpanProcessor, replayable

mlflow.set_experiment("shop")
mlflow.openai.autolog()
mlflow.tracing.get_bridged_tracer_provider().add_span_processor(ReplaySpanProcessor())
client = OpenAI()


@replayable
@mlflow.trace
def authorize(question, size):
    mlflow.update_current_trace(tags={"kind": "chat"})
    mlflow.get_current_active_span().set_attribute("size", size)
    prompt = mlflow.genai.load_prompt("prompts:/ask/1").format(question=question)
    return work.answer(client, prompt, size)


def handle(user, question, size):
    with mlflow.start_span("request", attributes={"user.id": user}):
        print(work.trace_id())
        return authorize(question, size)
