"""A tool call and then an answer, as each provider's SDK sends them and the page shows them."""

import json

import pytest

from tests.core.test_conversation import OLLAMA_CALL, STREAMS, gemini
from tests.integrations.http.test_boto3 import events
from tests.report.pages import copied, detail, save_by_entry
from tests.support.app import App
from tests.support.servers import API_KEY, Call, Reply, Server, Turn

AGENT = """
import json, os
import boto3, ollama, openai
from google import genai
from otel_replay import replayable

SERVER, QUESTION, FOUND = os.environ["SERVER"], "Is Oslo warm?", {"degrees": -4}

@replayable
def gemini():
    with genai.Client(http_options={"base_url": SERVER, "api_version": "v1"}) as client:
        chat = client.chats.create(model="m")
        list(chat.send_message_stream(QUESTION))
        chat.send_message(genai.types.Part.from_function_response(name="weather", response=FOUND))

@replayable
def bedrock():
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=SERVER)
    messages = [{"role": "user", "content": [{"text": QUESTION}]}]
    list(client.converse_stream(modelId="m", messages=messages)["stream"])
    call = {"toolUseId": "c1", "name": "weather", "input": {"city": "Oslo"}}
    messages.append({"role": "assistant", "content": [{"text": "Let me look."}, {"toolUse": call}]})
    result = {"toolUseId": "c1", "content": [{"json": FOUND}]}
    messages.append({"role": "user", "content": [{"toolResult": result}]})
    client.converse(modelId="m", messages=messages)

@replayable
def local():
    client, messages = ollama.Client(SERVER), [{"role": "user", "content": QUESTION}]
    parts = [part.message for part in client.chat("m", messages, stream=True)]
    said = "".join(part.content for part in parts)
    messages.append({"role": "assistant", "content": said, "tool_calls": parts[-1].tool_calls})
    messages.append({"role": "tool", "tool_name": "weather", "content": json.dumps(FOUND)})
    client.chat("m", messages)

@replayable
def responses():
    client, items = openai.OpenAI(), [{"role": "user", "content": QUESTION}]
    *_, last = client.responses.create(model="m", input=items, stream=True)
    items += last.response.output
    items.append({"type": "function_call_output", "call_id": "c1", "output": json.dumps(FOUND)})
    client.responses.create(model="m", input=items)
"""
ANSWER = "No, it is freezing."


def model(request):
    asks = Turn("Let me look.", [Call("weather", {"city": "Oslo"}, "c1")])
    return asks if request.json.get("stream") else Turn(ANSWER)


def ollama(request):
    said = [{"content": "Let me"}, {"content": " look."}]
    said[1]["tool_calls"] = [{"function": OLLAMA_CALL["function"]}]
    said = said if request.json["stream"] else [{"content": ANSWER}]
    lines = ({"done": each is said[-1], "message": {"role": "assistant", **each}} for each in said)
    return "".join(f"{json.dumps(line)}\n" for line in lines)


def converse_stream(request):
    call = {"toolUse": {"toolUseId": "c1", "name": "weather"}}
    steps = [
        ("messageStart", {"role": "assistant"}),
        *(("contentBlockDelta", {"delta": {"text": text}}) for text in ("Let me", " look.")),
        ("contentBlockStart", {"start": call}),
        ("contentBlockDelta", {"delta": {"toolUse": {"input": '{"city": "Oslo"}'}}}),
        ("messageStop", {"stopReason": "tool_use"}),
    ]
    replies = [
        events(kind, [{"contentBlockIndex": at // 3, **payload}])
        for at, (kind, payload) in enumerate(steps)
    ]
    return Reply((frame for each in replies for frame in each.body), 200, replies[0].headers)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("providers")).write(AGENT)
    message = {"role": "assistant", "content": [{"text": ANSWER}]}
    stream = STREAMS["gemini"][0].replace(b": ping\r\n\r\n", b"")
    stream = stream.replace(b"}}]}}]}\r\n", b'}}]}, "finishReason": "STOP"}]}\r\n')
    with Server(model) as server:
        server.routes |= {
            "/v1/models/m:streamGenerateContent": lambda _: stream,
            "/v1/models/m:generateContent": lambda _: gemini({"text": ANSWER}),
            "/model/m/converse-stream": converse_stream,
            "/model/m/converse": lambda _: {"output": {"message": message}},
            "/api/chat": ollama,
        }
        keys = ("GEMINI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
        app.env |= server.env | dict.fromkeys(keys, API_KEY) | {"AWS_EC2_METADATA_DISABLED": "true"}
        app.record("agent.gemini(), agent.bedrock(), agent.local(), agent.responses()")
        app.sent = [request.body.decode() for request in server.requests]
    save_by_entry(app)
    return app


@pytest.mark.parametrize("entry", ["gemini", "bedrock", "local", "responses"])
def test_the_conversation_reads_alike(show, recorded, entry):
    page = show(entry)
    assert "Is Oslo warm?" in page.inner_text("#row-run")
    first = detail(page, "m")
    shown = ("Is Oslo warm?", "Let me look.", "calls weather", '"Oslo"', "put together from")
    assert [text for text in shown if text not in first] == []
    second = detail(page, "m", 1)
    shown = ("New since step", "result of weather", "degrees", "-4", ANSWER)
    assert [text for text in shown if text not in second] == []
    assert "Is Oslo warm?" not in second
    assert copied(page, "Copy request") in recorded.sent
