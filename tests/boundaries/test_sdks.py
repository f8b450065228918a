import gzip
import itertools
import json
import os

import pytest

from tests.support.servers import API_KEY, INPUT_TOKENS, OUTPUT_TOKENS, HangUp, Reply, Server, fresh

WAYS = [
    " ".join(way)
    for way in itertools.product(
        ["chat", "responses", "messages"], ["plain", "streaming"], ["blocking", "async"]
    )
]


def routes(model):
    def hang_up(request):
        raise HangUp

    def failing(*failures):
        answers = itertools.chain(failures, itertools.repeat(model.answer))
        return lambda request: next(answers)(request)

    def status(code):
        return lambda _: Reply({"error": {"message": fresh()}}, code, {"Retry-After-Ms": "5"})

    def packed(padding):
        def route(request):
            body = model.answer(request).body
            body["choices"][0]["message"]["content"] += os.urandom(padding).hex()
            headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
            return Reply(gzip.compress(json.dumps(body).encode()), 200, headers)

        return route

    return {
        "/busy/chat/completions": failing(status(429), status(500)),
        "/flaky/v1/messages": failing(hang_up, status(529)),
        "/refusing/chat/completions": status(401),
        "/refusing/v1/messages": status(400),
        "/down/chat/completions": hang_up,
        "/gzip/chat/completions": packed(0),
        "/long/chat/completions": packed(200_000),
    }


@pytest.fixture(scope="module")
def cases(play):
    with Server() as model:
        return play("sdks", routes=routes(model))


@pytest.mark.parametrize("way", WAYS)
def test_a_conversation_replays_without_server_or_key(cases, way):
    answer, events = cases[way].reproduced
    assert answer.startswith("The answer is") and (events > 8) == ("streaming" in way)
    assert [event.kind for event in cases[way].tape.events] == ["model", "tool", "model"]
    assert API_KEY not in repr([cases[way].spans, [e.request for e in cases[way].tape.events]])


@pytest.mark.parametrize("way", [*WAYS, "gzipped", "long_reply"])
def test_spans_read_as_a_genai_trace(cases, way):
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic" if "messages" in way else "openai",
        "gen_ai.request.model": "small",
        "gen_ai.response.model": "small-0613",
        "gen_ai.usage.input_tokens": INPUT_TOKENS,
        "gen_ai.usage.output_tokens": OUTPUT_TOKENS,
    }
    (run,) = cases[way].named("invoke_agent")
    assert run.attributes["otel_replay.replayable"] is True
    assert cases[way].named("chat small")
    for span in cases[way].named("chat small"):
        assert {key: span.attributes.get(key) for key in expected} == expected


def test_a_tools_span_has_its_name(cases):
    (span,) = cases[WAYS[0]].named("execute_tool weather")
    assert span.attributes["gen_ai.tool.name"] == "weather"


@pytest.mark.parametrize("name", ["openai_retries", "anthropic_retries"])
def test_retries_replay_without_their_back_off(cases, name):
    assert "The answer is" in cases[name].reproduced
    attempts = sorted(cases[name].named("chat"), key=lambda span: span.start_ns)
    assert [span.error for span in attempts] == [True, True, False]


@pytest.mark.parametrize(
    ("name", "raised"),
    [
        ("openai_refuses", "AuthenticationError"),
        ("anthropic_refuses", "BadRequestError"),
        ("unreachable", "APIConnectionError"),
    ],
)
def test_an_sdk_exception_is_reproduced(cases, name, raised):
    assert cases[name].reproduced["raised"] == raised
    (run,) = cases[name].named("invoke_agent")
    assert run.error and run.attributes["error.type"] == raised


def test_a_stream_may_be_left(cases):
    assert cases["stream_left"].reproduced.startswith("chatcmpl-")


@pytest.mark.parametrize(
    ("name", "field"), [("openai_changed", "seed"), ("anthropic_changed", "system")]
)
def test_divergence_passes_the_sdks_retries(cases, name, field):
    divergence = cases[name].divergence
    assert [each["path"] for each in divergence["differences"]] == [f"body.{field}"]
    assert divergence["file"] == "agent.py" and f"{field}=" in divergence["code"]
