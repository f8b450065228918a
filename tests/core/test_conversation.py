"""Each API's requests, replies and streams, read as one kind of conversation."""

import base64
import json
import struct
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_replay._core.conversation import History, Seen, read_prompt, read_reply, reassemble

CALL = {"type": "call", "id": "c1", "name": "weather", "value": {"city": "Oslo"}}
SAID = [{"type": "text", "text": "Let me look."}, CALL]
ARGUMENTS = '{"city": "Oslo"}'
AMAZON = "application/vnd.amazon.eventstream"


def sse(events, end="\n"):
    return "".join(f": ping{end}{end}data: {json.dumps(e)}{end}{end}" for e in events).encode()


def frame(name, payload):
    headers = b"\x0b:event-type\x07" + struct.pack(">H", len(name)) + name.encode()
    rest = headers + json.dumps(payload).encode()
    lengths = struct.pack(">II", len(rest) + 16, len(headers))
    body = lengths + struct.pack(">I", zlib.crc32(lengths)) + rest
    return body + struct.pack(">I", zlib.crc32(body))


def chat_delta(**delta):
    return {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}


def gemini(part):
    return {"candidates": [{"content": {"role": "model", "parts": [part]}}]}


def block(kind, index, **fields):
    return {"type": f"content_block_{kind}", "index": index, **fields}


def piece(index, **fields):
    return frame(f"contentBlock{next(iter(fields)).title()}", {"contentBlockIndex": index} | fields)


CHAT = [
    {"choices": []},
    chat_delta(content="Let me"),
    chat_delta(content=" look."),
    chat_delta(
        content=None, tool_calls=[{"index": 0, "id": "c1", "function": {"name": "weather"}}]
    ),
    chat_delta(tool_calls=[{"index": 0, "id": "", "function": {"arguments": ARGUMENTS[:5]}}]),
    chat_delta(tool_calls=[{"index": 0, "id": "c1", "function": {"arguments": ARGUMENTS[5:]}}]),
]
ANTHROPIC = [
    {"type": "message_start", "message": {"role": "assistant", "content": []}},
    block("start", 0, content_block={"type": "text", "text": ""}),
    block("delta", 0, delta={"type": "text_delta", "text": "Let me"}),
    block("delta", 0, delta={"type": "text_delta", "text": " look."}),
    block(
        "start", 1, content_block={"type": "tool_use", "id": "c1", "name": "weather", "input": {}}
    ),
    block("delta", 1, delta={"type": "input_json_delta", "partial_json": ARGUMENTS[:5]}),
    block("delta", 1, delta={"type": "input_json_delta", "partial_json": ARGUMENTS[5:]}),
]
FUNCTION_CALL = {"type": "function_call", "call_id": "c1", "name": "weather"}
# With no response.completed, as when the agent stops reading.
RESPONSES = [
    {"type": "response.created", "response": {"status": "in_progress", "output": []}},
    {"output_index": 0, "item": {"type": "message", "role": "assistant", "content": []}},
    {"type": "response.output_text.delta", "output_index": 0, "delta": "Let me"},
    {"type": "response.output_text.delta", "output_index": 0, "delta": " look."},
    {"output_index": 1, "item": FUNCTION_CALL},
    {"type": "response.function_call_arguments.delta", "output_index": 1, "delta": ARGUMENTS},
]
GEMINI_CALL = {"functionCall": {"id": "c1", "name": "weather", "args": CALL["value"]}}
GEMINI = [gemini({"text": "Let me"}), gemini({"text": " look."}), gemini(GEMINI_CALL)]
CONVERSE = [
    frame("messageStart", {"role": "assistant", "p": "abc"}),
    piece(0, delta={"text": "Let me"}),
    piece(0, delta={"text": " look."}),
    piece(1, start={"toolUse": {"toolUseId": "c1", "name": "weather"}}),
    piece(1, delta={"toolUse": {"input": ARGUMENTS[:5]}}),
    piece(1, delta={"toolUse": {"input": ARGUMENTS[5:]}}),
    frame("messageStop", {"stopReason": "tool_use"}),
]
INVOKE = [
    frame("chunk", {"bytes": base64.b64encode(json.dumps(e).encode()).decode()}) for e in ANTHROPIC
]
OLLAMA_CALL = {"id": "c1", "function": {"name": "weather", "arguments": CALL["value"]}}
OLLAMA = [
    {"done": False, "message": {"role": "assistant", "content": "Let me"}},
    {"done": True, "message": {"content": " look.", "tool_calls": [OLLAMA_CALL]}},
]
STREAMS = {
    "chat": (sse(CHAT) + b"data: [DONE]\n\n", ""),
    "chat, cut inside an event": (sse(CHAT) + b'data: {"choi', ""),
    "anthropic": (sse(ANTHROPIC), ""),
    "responses": (sse(RESPONSES), ""),
    "gemini": (sse(GEMINI, "\r\n"), ""),
    "gemini as an array": (json.dumps(GEMINI, indent=1).encode(), ""),
    "converse": (b"".join(CONVERSE), AMAZON),
    "invoke": (b"".join(INVOKE), AMAZON),
    "ollama": ("\n".join(map(json.dumps, OLLAMA)).encode(), ""),
}


def parts(messages):
    return [part for message in messages for part in message["parts"]]


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_is_put_back_together(name):
    whole, _ = reassemble(*STREAMS[name])
    assert parts(read_reply(whole).messages) == SAID


def test_an_error_in_a_stream_is_kept():
    whole, _ = reassemble(sse([*ANTHROPIC, {"type": "error", "error": {"type": "overloaded"}}]), "")
    assert whole["error"] == {"type": "overloaded"}


def test_calls_that_share_an_index_stay_apart():
    calls = [{"index": 0, "id": name, "function": {"name": name}} for name in "ab"]
    whole, _ = reassemble(sse([chat_delta(tool_calls=[call]) for call in calls]), "")
    assert [part["name"] for part in parts(read_reply(whole).messages)] == ["a", "b"]


def test_items_without_an_index_are_appended():
    tokens = [{"token": token} for token in "aab"]
    events = [{"choices": [{"text": "", "logprobs": {"content": [each]}}]} for each in tokens]
    whole, _ = reassemble(sse(events), "")
    assert whole["choices"][0]["logprobs"]["content"] == tokens


TEXT = {"type": "text", "text": "Let me look."}
USE = {"name": "weather", "input": CALL["value"]}
PROMPTS = {
    "chat": {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "assistant", "content": TEXT["text"], "tool_calls": [OLLAMA_CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": '{"degrees": 3}'},
        ]
    },
    "responses": {
        "instructions": "Be brief.",
        "input": [
            {"type": "message", "role": "assistant", "content": [TEXT]},
            FUNCTION_CALL | {"arguments": ARGUMENTS},
            {"type": "function_call_output", "call_id": "c1", "output": '{"degrees": 3}'},
        ],
    },
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "assistant", "content": [TEXT, {"type": "tool_use", "id": "c1", **USE}]},
            {"role": "user", "content": [{"tool_use_id": "c1", "content": '{"degrees": 3}'}]},
        ],
    },
    "gemini": {
        "systemInstruction": {"role": "user", "parts": [{"text": "Be brief."}]},
        "contents": [
            {"role": "model", "parts": [{"text": TEXT["text"]}, GEMINI_CALL]},
            {"parts": [{"functionResponse": {"id": "c1", "response": {"degrees": 3}}}]},
        ],
    },
    "converse": {
        "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
        "messages": [
            {"role": "assistant", "content": [TEXT, {"toolUse": {"toolUseId": "c1", **USE}}]},
            {
                "content": [
                    {"toolResult": {"toolUseId": "c1", "content": [{"json": {"degrees": 3}}]}}
                ]
            },
        ],
    },
}


@pytest.mark.parametrize("name", PROMPTS)
def test_every_api_gives_the_same_conversation(name):
    prompt = read_prompt({"model": "m", **PROMPTS[name]})
    result = {"type": "result", "id": "c1", "name": "", "value": {"degrees": 3}, "failed": False}
    assert parts(prompt.messages) == [{"type": "text", "text": "Be brief."}, *SAID, result]
    roles = dict.fromkeys(message["role"] for message in prompt.messages)
    assert (list(roles), prompt.settings) == (["system", "assistant", "tool"], {"model": "m"})


WORDS = st.sampled_from(
    """choices delta message messages content role type text index output input candidates parts
    function name tool_calls usage response done message_start assistant error""".split()  # noqa: SIM905
)
SHAPES = st.recursive(
    st.none() | st.integers(0, 1) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(SHAPES)
def test_any_other_shape_is_read_or_left_raw(data):
    whole, _ = reassemble(sse([CHAT[1], data]), "") or (None, 0)
    for read in (read_prompt(data), read_reply(data), read_reply(whole)):
        assert read is None or all("type" in part for part in parts(read.messages))


def messages(text):
    return [{"role": "user", "parts": [{"type": "text", "text": word}]} for word in text.split()]


def test_what_is_new_in_conversations_that_run_side_by_side():
    history = History()
    calls = [
        ("system a", "A", Seen(None, [0, 1], {}, 0)),
        ("system b", "B", Seen(1, [1], {}, 1)),
        ("system a A yes", "A2", Seen(1, [3], {}, 0)),
        ("system b B yes", "B2", Seen(2, [3], {}, 0)),
        ("system a A yes A2 yes", "A3", Seen(3, [5], {}, 0)),
        ("changed A2 yes A3 more", "A4", Seen(5, [0, 4], {}, 4)),
    ]
    for step, (sent, said, expected) in enumerate(calls, 1):
        assert history.add(step, messages(sent), messages(said)) == expected
