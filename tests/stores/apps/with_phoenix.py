import work
from openai import OpenAI
from openinference.instrumentation import using_user
from phoenix.otel import register

from otel_replay import ReplaySpanProcessor, replayable

provider = register(project_name="shop", auto_instrument=True, batch=True, verbose=False)
provider.add_span_processor(ReplaySpanProcessor())
tracer = provider.get_tracer(__name__)
client = OpenAI()


@replayable
@tracer.chain
def authorize(question, size):
    return work.answer(client, question, size)


def handle(user, question, size):
    with using_user(user), tracer.start_as_current_span("request"):
        print(work.trace_id())
        return authorize(question, size)
