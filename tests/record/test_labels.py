"""The labels of model calls, by the GenAI conventions."""

import base64
import json
from dataclasses import replace

import pytest

import otel_replay
from otel_replay._core.conversation.messages import read_reply
from otel_replay._core.http import is_model_call
from otel_replay._core.matching import Attempt, Matcher
from otel_replay._record.labels import Usage, for_request
from tests.support.servers import Server

CACHED = {"cache_read_input_tokens": 52000, "cache_creation_input_tokens": 100}
ANTHROPIC = {"input_tokens": 4, **CACHED, "output_tokens": 9}
WITH_CACHE = {"input": 52104, "output": 9, "cache_read": 52000, "cache_creation": 100}
WITH_REASONING = {"input": 50, "output": 30, "cache_read": 40, "reasoning": 20}
CHAT = {"choices": [{"message": {"content": "Hi"}}]}
REPLIES = {
    "anthropic": ({"role": "assistant", "content": "Hi", "usage": ANTHROPIC}, WITH_CACHE),
    "bedrock": (
        {
            "output": {"message": {"content": [{"text": "Hi"}]}},
            "usage": {"inputTokens": 4, "outputTokens": 9, "totalTokens": 52113}
            | {"cacheReadInputTokens": 52000, "cacheWriteInputTokens": 100},
        },
        WITH_CACHE,
    ),
    "a gateway": (
        CHAT | {"usage": {"prompt_tokens": 52104, "completion_tokens": 9, **CACHED}},
        WITH_CACHE,
    ),
    "openai": (
        CHAT
        | {
            "usage": {"prompt_tokens": 50, "prompt_tokens_details": {"cached_tokens": 40}}
            | {"completion_tokens": 30, "completion_tokens_details": {"reasoning_tokens": 20}}
        },
        WITH_REASONING,
    ),
    "gemini": (
        {
            "candidates": [{}],
            "usageMetadata": {"promptTokenCount": 50, "cachedContentTokenCount": 40}
            | {"candidatesTokenCount": 10, "thoughtsTokenCount": 20},
        },
        WITH_REASONING,
    ),
    "ollama": (
        {"response": "Hi", "prompt_eval_count": 5, "eval_count": 0},
        {"input": 5, "output": 0},
    ),
}


def counted(*chunks):
    usage = Usage("")
    for chunk in chunks:
        usage.see(chunk.encode())
    return {key.split(".")[2].removesuffix("_tokens"): it for key, it in usage.labels().items()}


@pytest.mark.parametrize(("body", "counts"), REPLIES.values(), ids=REPLIES)
def test_cached_and_reasoning_tokens_on_the_span_and_the_page(body, counts):
    assert counted(json.dumps(body)) == read_reply(body).tokens == counts


@pytest.mark.parametrize("by_bedrock", [False, True])
def test_a_long_stream_gives_its_usage_in_pieces(by_bedrock):
    events = [
        {"type": "message_start", "message": {"usage": ANTHROPIC | {"output_tokens": 1}}},
        *[{"delta": {"text": 'He wrote "usage": {"input_tokens": 7}.'}}] * 500,
        {"type": "message_delta", "usage": {"output_tokens": 9}},
    ]
    if by_bedrock:
        events = [{"bytes": base64.b64encode(json.dumps(it).encode()).decode()} for it in events]
    assert counted(*(f"data: {json.dumps(event)}\n\n" for event in events)) == WITH_CACHE


@pytest.mark.parametrize(
    "case",
    [
        "a.openai.azure.com/openai/v1/responses azure.ai.openai chat",
        "proxy/openai/deployments/d/embeddings azure.ai.openai embeddings",
        "a.services.ai.azure.com/models/chat/completions azure.ai.inference chat",
        "api.groq.com/openai/v1/chat/completions groq chat",
        "api.deepseek.com/anthropic/v1/messages deepseek chat",
        "localhost:11434/v1/chat/completions ollama chat",
        "gpu/api/embed ollama embeddings",
        "gpu/api/generate ollama text_completion",
        "gpu/v1/completions openai text_completion",
        "proxy/v1beta/models/g:streamGenerateContent gcp.gemini generate_content",
        "proxy/v1beta/models/g:batchEmbedContents gcp.gemini embeddings",
        "eu-aiplatform.googleapis.com/v1/models/c:streamRawPredict gcp.vertex_ai chat",
        "proxy/model/amazon.titan-embed-text-v2/invoke aws.bedrock embeddings",
        "api.cohere.com/v2/chat cohere chat",
    ],
)
def test_the_provider_and_the_operation(case):
    address, provider, operation = case.split()
    assert is_model_call(address[address.index("/") :], b'{"model":"m","input":"Hi"}')
    name, labels = for_request("model", "POST", f"https://{address}", "m")
    assert (name, labels["gen_ai.provider.name"]) == (f"{operation} m", provider)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/v10/channels/1/messages", b'{"content":"The \\"model\\" is ready"}'),
        ("/v3/example.com/messages", b"to=ann&text=Hi"),
        ("/v3/example.com/messages", None),
        ("/v1/threads/t1/messages", b'{"role":"user","content":"Hi"}'),
        ("/v3/surveys/1/responses", b'{"pages":[]}'),
        ("/messages/", b'{"jsonrpc":"2.0","params":{"model":"m","prompt":"Hi"}}'),
    ],
)
def test_no_model_call_where_there_is_none(path, body):
    assert not is_model_call(path, body)


def test_client_spans_and_an_older_tapes_kind(app):
    app.write("""
        import os, httpx
        from otel_replay import replayable

        @replayable
        def run():
            with httpx.Client(base_url=os.environ["SERVER"], verify=False) as client:
                client.post("/v1/messages", json={"model": "small", "messages": []})
                return client.post("/channels/1/messages", json={"content": "Hi"}).json()
    """)
    with Server() as server:
        server.routes["/channels/1/messages"] = lambda _: {"id": 1}
        app.record(env=server.env)
    called = [span for span in app.spans() if span.kind == 3]
    assert [span.name for span in called] == ["chat small", "POST 127.0.0.1"]
    for labels in (span.attributes for span in called):
        assert f"http://{labels['server.address']}:{labels['server.port']}" == server.url

    posted = otel_replay.load(app.tape).events[-1]
    assert posted.kind == "http"
    assert Matcher((replace(posted, kind="model"),)).find(Attempt.of(posted))
