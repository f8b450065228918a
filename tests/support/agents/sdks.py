"""A tool-calling turn and an answer, through each SDK in each of its ways."""

import json
import os

import anthropic
import openai

from otel_replay import replayable, tool

CHANGED = "CHANGED" in os.environ
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}


@tool
def weather(city):
    return f"{os.urandom(1)[0]} degrees"


def chat():
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    tools[0]["function"]["strict"] = True
    messages = [{"role": "user", "content": "Weather?"}]
    request = {"model": "small", "messages": messages, "tools": tools}
    (call,) = (yield request).choices[0].message.tool_calls
    answer = weather(**json.loads(call.function.arguments))
    messages.append({"role": "tool", "tool_call_id": call.id, "content": answer})
    yield (yield request).choices[0].message.content


def responses():
    tools = [{"type": "function", "name": "weather", "parameters": SCHEMA}]
    items = [{"role": "user", "content": "Weather?"}]
    request = {"model": "small", "input": items, "tools": tools}
    (call,) = (yield request).output
    answer = weather(**json.loads(call.arguments))
    items.append({"type": "function_call_output", "call_id": call.call_id, "output": answer})
    yield (yield request).output_text


def messages():
    tools = [{"name": "weather", "input_schema": SCHEMA}]
    history = [{"role": "user", "content": "Weather?"}]
    request = {"model": "small", "max_tokens": 9, "messages": history, "tools": tools}
    (call,) = (yield request).content
    result = {"type": "tool_result", "tool_use_id": call.id, "content": weather(**call.input)}
    history.append({"role": "user", "content": [result]})
    yield (yield request).content[0].text


# The conversation, the SDK's clients, the resource on a client, and a stream's final answer.
_APIS = [
    (chat, openai.OpenAI, openai.AsyncOpenAI, lambda c: c.chat.completions, "completion"),
    (responses, openai.OpenAI, openai.AsyncOpenAI, lambda c: c.responses, "response"),
    (messages, anthropic.Anthropic, anthropic.AsyncAnthropic, lambda c: c.messages, "message"),
]


def _entries(conversation, client, async_client, resource, final, streaming):
    def blocking():
        api, talk, reply, events = resource(client()), conversation(), None, 0
        while isinstance(request := talk.send(reply), dict):
            if not streaming:
                reply = api.create(**request)
                continue
            with api.stream(**request) as stream:
                events += len(list(stream))
                reply = getattr(stream, f"get_final_{final}")()
        return request, events

    async def awaited():
        async with async_client() as opened:
            api, talk, reply, events = resource(opened), conversation(), None, 0
            while isinstance(request := talk.send(reply), dict):
                if not streaming:
                    reply = await api.create(**request)
                    continue
                async with api.stream(**request) as stream:
                    events += len([event async for event in stream])
                    reply = await getattr(stream, f"get_final_{final}")()
        return request, events

    return {"blocking": replayable(blocking), "async": replayable(awaited)}


CASES = {
    f"{api[0].__name__} {way} {kind}": (entry, entry)
    for api in _APIS
    for way in ("plain", "streaming")
    for kind, entry in _entries(*api, way == "streaming").items()
}
HELLO = {"model": "small", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello"}]}


def _at(path):
    return os.environ["SERVER"] + path


@replayable
def openai_retries():
    return openai.OpenAI(base_url=_at("/busy")).chat.completions.create(**HELLO)


@replayable
async def anthropic_retries():
    async with anthropic.AsyncAnthropic(base_url=_at("/flaky")) as client:
        return await client.messages.create(**HELLO)


@replayable
def openai_refuses():
    openai.OpenAI(base_url=_at("/refusing")).chat.completions.create(**HELLO)


@replayable
def anthropic_refuses():
    anthropic.Anthropic(base_url=_at("/refusing")).messages.create(**HELLO)


@replayable
def unreachable():
    openai.OpenAI(base_url=_at("/down"), max_retries=0).chat.completions.create(**HELLO)


@replayable
def gzipped():
    return openai.OpenAI(base_url=_at("/gzip")).chat.completions.create(**HELLO).id


@replayable
def long_reply():
    return openai.OpenAI(base_url=_at("/long")).chat.completions.create(**HELLO).id


@replayable
def stream_left():
    for chunk in openai.OpenAI().chat.completions.create(**HELLO, stream=True):
        return chunk.id
    return None


@replayable
def openai_changed():
    try:
        openai.OpenAI().chat.completions.create(**HELLO, seed=int(CHANGED))
    except openai.APIError:
        return


@replayable
async def anthropic_changed():
    try:
        async with anthropic.AsyncAnthropic() as client:
            await client.messages.create(**HELLO, system=str(CHANGED))
    except anthropic.APIError:
        return


if CHANGED:  # Replay must not wait: a back-off that took its time would outlast the test.
    openai._base_client.BaseClient._calculate_retry_timeout = lambda *_: 3600
    anthropic._base_client.BaseClient._calculate_retry_timeout = lambda *_: 3600
