import base64
import gzip
import json
import random
import re
import struct
import zlib

import pytest
import zstandard

from otel_replay._wire.redact import Redactor, Rules, Uninspectable
from otel_replay._wire.redact.events import Events

SECRET = "tr0ub" + "4dor-x9"
KEY = "sk-" + "aB3dE5gH7j" * 5
SSE, R = "text/event-stream", "[REDACTED]"


def cut(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def through(chunks, kind, encoding="", series="sub", **rules):
    stream = Redactor(Rules(**rules)).stream(kind, encoding, series)
    stored = [out for chunk in chunks for out in stream.feed(chunk)] + stream.finish()
    assert len(stored) == len(chunks)
    return stored


def call(piece, index=0):
    calls = [{"index": index, "function": {"arguments": piece}}]
    return {"choices": [{"index": 0, "delta": {"tool_calls": calls}}]}


SHAPES = {
    "chat": lambda p: {"choices": [{"index": 0, "delta": {"content": p}}]},
    "call": call,
    "responses": lambda p: {"type": "response.output_text.delta", "delta": p, "output_index": 1},
    "anthropic": lambda p: {"index": 1, "delta": {"type": "input_json_delta", "partial_json": p}},
    "gemini": lambda p: {"candidates": [{"content": {"parts": [{"text": p}]}, "index": 0}]},
    "ollama": lambda p: {"message": {"content": p}, "done": False},
}


def sse(events):
    return [f"data: {json.dumps(event)}\n\n".encode() for event in events]


def events_of(chunks):
    return [json.loads(line[6:]) for line in b"".join(chunks).split(b"\n") if line]


def piece_of(event, shape):
    before, after = json.dumps(shape("@")).split('"@"')
    return json.loads(json.dumps(event).removeprefix(before).removesuffix(after))


def arguments(secret, key):
    return json.dumps({"é": "😀", "password": secret, "note": f"use {key} ok"}, ensure_ascii=False)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("piece_size", [1, 3, 11])
@pytest.mark.parametrize("chunk_size", [7, 10_000])
def test_a_secret_split_over_events_and_chunks(name, piece_size, chunk_size):
    shape = SHAPES[name]
    body = b"".join(sse(map(shape, cut(arguments('a"é' + SECRET, KEY), piece_size))))
    stored = events_of(through(cut(body, chunk_size), SSE))
    assert "".join(piece_of(event, shape) for event in stored) == arguments(R, R)


def test_parallel_calls_interleaved():
    first, second = (cut(arguments(SECRET + n, KEY), 2) for n in "12")
    events = [call(p, n) for pair in zip(first, second, strict=True) for n, p in enumerate(pair)]
    stored = events_of(through(sse(events), SSE))
    for n in (0, 1):
        pieces = (piece_of(event, lambda p, n=n: call(p, n)) for event in stored[n::2])
        assert "".join(pieces) == arguments(R, R)


def test_json_lines_and_a_streamed_list():
    pieces = cut(f"use {KEY} ok", 5)
    lines = [json.dumps(SHAPES["ollama"](p)).encode() + b"\n" for p in pieces]
    stored = map(json.loads, through(lines, "application/x-ndjson"))
    assert "".join(event["message"]["content"] for event in stored) == f"use {R} ok"
    listed = "[" + ",\n".join(json.dumps(SHAPES["gemini"](p), indent=2) for p in pieces) + "]"
    stored = json.loads(b"".join(through(cut(listed.encode(), 50), "application/json")))
    assert "".join(piece_of(event, SHAPES["gemini"]) for event in stored) == f"use {R} ok"


def test_whole_messages_are_not_joined():
    events = [{"text": "to a@example.com", "password": "x"}, {"text": "Next"}]

    stored = events_of(through(sse(events), SSE, patterns=["email"]))
    assert stored == [{"text": "to [EMAIL-s1]", "password": R}, {"text": "Next"}]


@pytest.mark.parametrize("name", ["chat", "call"])
@pytest.mark.parametrize("chunk_size", [pytest.param(61, marks=pytest.mark.slow), 5000])
def test_secrets_at_every_edge_of_a_batch(name, chunk_size):
    def text(secret, key):
        parts = [f"{'word ' * (n % 7)}password={secret(n)} and {key(n)}\n" for n in range(150)]
        return json.dumps({"a": parts}) if name == "call" else "".join(parts)

    raw = text(lambda n: f"{n}{SECRET}", lambda n: f"{KEY}{n}")
    stored = through(cut(b"".join(sse(map(SHAPES[name], cut(raw, 3)))), chunk_size), SSE)
    joined = "".join(piece_of(event, SHAPES[name]) for event in events_of(stored))
    assert joined == text(lambda n: R, lambda n: R)


@pytest.mark.parametrize("chunk_size", [61, 5000])
def test_a_streamed_secret_has_the_number_that_it_has_when_sent_back(chunk_size):
    long_key = (
        "-----BEGIN " + "PRIVATE KEY-----\n" + f"{KEY[3:]}\n" * 30 + "-----END PRIVATE KEY-----"
    )
    raw = "".join(f"password={n}{SECRET} and {KEY}{n}\n" for n in range(60)) + long_key
    redactor = Redactor(Rules())
    stream = redactor.stream(SSE, "", "out")
    chunks = cut(b"".join(sse(map(SHAPES["chat"], cut(raw, 3)))), chunk_size)
    stored = events_of([out for chunk in chunks for out in stream.feed(chunk)] + stream.finish())
    joined = "".join(piece_of(event, SHAPES["chat"]) for event in stored)
    assert len(set(re.findall(r"\[REDACTED-\d+\]", joined))) == 121
    assert redactor.text(raw, "in") == joined


def test_a_function_sees_the_joined_text():
    chunks = sse(map(SHAPES["chat"], cut("a Falcon flies " * 200, 2)))
    stored = events_of(through(chunks, SSE, function=lambda text: text.replace("Falcon", "x")))
    assert "".join(piece_of(event, SHAPES["chat"]) for event in stored) == "a x flies " * 200


@pytest.mark.parametrize(
    ("kind", "chunk"),
    [
        (SSE, sse([SHAPES["chat"]("word ")])[0]),
        ("text/plain", b"a line of a log\n"),
        ("application/json", b'{"a": "some words"},'),
        ("audio/mpeg", bytes(range(200))),
    ],
)
def test_an_endless_clean_stream_is_released_unchanged(kind, chunk):
    stream = Redactor(Rules()).stream(kind, "", "out")
    stored = []
    for fed in range(1, 300_000 // len(chunk)):
        stored += stream.feed(chunk)
        assert (fed - len(stored)) * len(chunk) < 40_000
    assert set(stored + stream.finish()) == {chunk}


@pytest.mark.parametrize("kind", ["application/json", "text/plain"])
def test_a_long_document_in_chunks(kind):
    def document(secret):
        rows = [{"n": n, "password": secret} for n in range(4000)]
        return (json.dumps(rows) if "json" in kind else "\n".join(map(repr, rows))).encode()

    assert b"".join(through(cut(document("abc"), 999), kind)) == document(R)


def frame(payload):
    headers = b"\x0b:event-type\x07\x00\x05chunk"
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    start = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return start + struct.pack(">I", zlib.crc32(start))


@pytest.mark.parametrize("wrapped", [False, True])
def test_bedrock_frames(wrapped):
    eventstream = pytest.importorskip("botocore.eventstream")

    def shape(piece):
        return {"contentBlockIndex": 1, "delta": {"toolUse": {"input": piece}}}

    def payload(piece):
        event = json.dumps(shape(piece)).encode()
        return b'{"bytes":"%b","p":"abc"}' % base64.b64encode(event) if wrapped else event

    body = b"".join(frame(payload(piece)) for piece in cut(arguments(SECRET, KEY) * 20, 3))
    reader = eventstream.EventStreamBuffer()
    reader.add_data(b"".join(through(cut(body, 100), "application/vnd.amazon.eventstream")))
    events = [json.loads(message.payload) for message in reader]
    if wrapped:
        events = [json.loads(base64.b64decode(event["bytes"])) for event in events]
    assert "".join(piece_of(event, shape) for event in events) == arguments(R, R) * 20


CODECS = {
    "gzip": (gzip.compress, gzip.decompress),
    "deflate": (zlib.compress, zlib.decompress),
    "Deflate": (lambda d: zlib.compress(d, wbits=-15), lambda d: zlib.decompress(d, -15)),
    "zstd": (zstandard.compress, lambda d: zstandard.decompress(d, 10**7)),
    "gzip, gzip": (
        lambda d: gzip.compress(gzip.compress(d)),
        lambda d: gzip.decompress(gzip.decompress(d)),
    ),
}


@pytest.mark.parametrize("encoding", CODECS)
@pytest.mark.parametrize("lines", [0, 9000])
def test_encoded_bodies(encoding, lines):
    encode, decode = CODECS[encoding]
    chance = random.Random(1)
    text = "".join(f"line {chance.random()}\n" for _ in range(lines)).encode() + b"use "
    clean = cut(encode(text), 500)
    assert through(clean, "text/plain", encoding) == clean
    dirty = encode(text + KEY.encode())
    assert decode(b"".join(through(cut(dirty, 500), "text/plain", encoding))) == text + R.encode()
    assert decode(Redactor(Rules()).body(dirty, "text/plain", "in", encoding)) == text + R.encode()


def test_brotli():
    brotli = pytest.importorskip("brotli")
    stored = through(cut(brotli.compress(f"use {KEY}".encode()), 9), "text/plain", "br")
    assert brotli.decompress(b"".join(stored)) == b"use [REDACTED]"


@pytest.mark.parametrize("encoding", ["compress", "gzip", "zstd"])
def test_what_cannot_be_decoded_is_refused(encoding):
    with pytest.raises(Uninspectable, match="cannot be searched"):
        through([b"not compressed at all"], "text/plain", encoding)


def test_a_decompression_bomb_is_refused():
    with pytest.raises(Uninspectable, match="64 MB"):
        through([zstandard.compress(bytes(70 * 2**20))], "text/plain", "zstd")


@pytest.mark.parametrize("seed", range(60))
def test_events_that_begin_alike_are_redacted_as_any_others(seed, monkeypatch):
    source = random.Random(seed)
    shape = SHAPES[source.choice(["chat", "call", "anthropic"])]
    text = "".join(
        source.choices(["word ", '"', "é\n", "\\", f" {KEY} ", f"token={SECRET} "], k=300)
    )
    events = [shape(piece) for piece in cut(text, source.choice([2, 5, 40]))]
    for odd in source.sample([shape(""), call("x", 3), {"api_key": SECRET}, {}], seed % 3):
        events.insert(source.randrange(len(events)), odd)
    for event in source.sample(events, seed % 4):
        event[source.choice(["padding", "text", "password"])] = str(source.random())
    chunks = cut(b"".join(sse(events)), source.choice([50, 4000]))
    quick = through(chunks, SSE)
    monkeypatch.setattr(Events, "_one_text", lambda *_: None)
    assert quick == through(chunks, SSE)
