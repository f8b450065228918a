"""Replay reuses the OpenAI SDK's work on unchanged messages, and must still see every change."""

import pytest

from tests.support.servers import API_KEY, Server

AGENT = """
import asyncio, os
import openai
from otel_replay import replayable

def steps():
    parts = [{"type": "text", "text": "é"}]
    extra = {"flag": 1, "tags": ["a"]}
    messages = [{"role": "user", "content": parts, "extra": extra}]
    messages.append({"role": "user", "content": "x"})
    for step in range(3):
        if step == 2 and os.environ.get("CHANGED"):
            exec(os.environ["CHANGED"])
        yield {"model": "m", "messages": messages, "stop": [], "temperature": 0.5}
        messages.append({"role": "assistant", "content": None, "refusal": openai.omit})

@replayable
def run(url, blocking):
    if blocking:
        client = openai.OpenAI(base_url=url)
        return [client.chat.completions.create(**step).id for step in steps()]

    async def converse():
        client = openai.AsyncOpenAI(base_url=url)
        return [(await client.chat.completions.create(**step)).id for step in steps()]

    return asyncio.run(converse())
"""
CHANGES = {
    "messages[1].content": 'messages[1]["content"] = "y"',
    "messages[0].content[0].text": 'parts[0]["text"] = "e"',
    "messages[0].extra.tags[1]": 'messages[0]["extra"]["tags"].append("b")',
    "messages[0].extra.flag": 'messages[0]["extra"]["flag"] = True',
}
SAME_BYTES = """
import agent, otel_replay
from openai import _base_client
from otel_replay._replay import Options, run_replay
tape, before = otel_replay.load("tape.jsonl"), _base_client.openapi_dumps
report = run_replay(tape, agent.run, Options(keep_calls=True))
assert report.status == "reproduced", report
assert [call.body for call in report.calls] == [event.body.read() for event in tape.events]
assert _base_client.openapi_dumps is before
"""


@pytest.mark.parametrize("blocking", [True, False])
def test_the_requests_are_the_same_and_a_message_changed_in_place_diverges(app, blocking):
    app.write(AGENT)
    with Server() as model:
        app.record(f"agent.run({model.url!r} + '/v1', {blocking})", env={"OPENAI_API_KEY": API_KEY})
    done = app.python(SAME_BYTES)
    assert done.code == 0, done.err
    for path, change in list(CHANGES.items())[:: 1 if blocking else 3]:
        divergence = app.replay(env={"CHANGED": change}).divergence
        assert divergence["step"] == 3
        assert [each["path"] for each in divergence["differences"]] == [f"body.{path}"]


EDITING = """
import os
import openai
from otel_replay import replayable

class Client(openai.OpenAI):
    def _prepare_options(self, options):
        *earlier, last = options.json_data["messages"]
        last["name"] = "latest"
        if earlier and os.environ.get("CHANGED"):
            earlier[0]["content"] = "trimmed"
        return options

@replayable
def run(url):
    client, messages = Client(base_url=url), []
    for step in range(4):
        messages.append({"role": "user", "content": str(step)})
        client.chat.completions.create(model="m", messages=messages)
    return messages[0]
"""


def test_a_client_may_edit_its_request_after_the_walk(app):
    with Server() as model:
        app.write(EDITING).record(f"agent.run('{model.url}/v1')", env={"OPENAI_API_KEY": API_KEY})
    assert app.replay().reproduced == {"role": "user", "content": "0"}
    assert app.replay(env={"CHANGED": "yes"}).divergence["step"] == 2
