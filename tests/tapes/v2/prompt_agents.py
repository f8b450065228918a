"""The agent of the sample that fetches its prompt from Langfuse."""

from langfuse import Langfuse

from otel_replay import replayable


@replayable
def greet(url, name):
    store = Langfuse(public_key="pk", secret_key="sk", base_url=url, tracing_enabled=False)
    return store.get_prompt("greeting").compile(name=name)
