"""A run's own streams are joined before they are searched."""

import json

import pytest

from otel_replay._wire.redact import Draw, Redactor, Rules
from otel_replay._wire.redact.pieces import merged, piece_of, with_events_merged

KEY = "sk-" + "aB3dE5gH7j" * 5
R = "[REDACTED]"
SHAPES = {
    "text": lambda piece: piece,
    "bytes": lambda piece: {"$": "bytes", "text": piece},
    "field": lambda piece: {"type": "token", "content": piece},
    "pair": lambda piece: {"$": "tuple", "items": ["token", piece]},
    "chunk": lambda piece: {"id": "c1", "choices": [{"delta": {"content": piece}}]},
    "event": lambda piece: f"data: {piece}\n\n",
    "json event": lambda piece: f"event: delta\ndata: {json.dumps({'token': piece})}\n\n",
    "json line": lambda piece: json.dumps({"text": piece}) + "\n",
}


def cut(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


def through(items, **rules):
    redactor = Redactor(Rules(**rules))
    joiner = redactor.joiner("in", lambda item: item)
    stored = [out for item in items for out in joiner.add(item, redactor.data(item, "in"))]
    return [item for item, _ in stored + joiner.finish()]


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("size", [1, 4, 31])
def test_a_secret_in_pieces(name, size):
    items = [*map(SHAPES[name], cut(f"Use {KEY} or password=x7!kq2 now", size))]
    stored = through([*items[:2], {"status": 1}, *items[2:]])
    assert stored.pop(2) == {"status": 1} and len(stored) == len(items)
    assert merged(stored) == [SHAPES[name](f"Use {R} or password={R} now")]


@pytest.mark.parametrize("name", ["event", "json event", "json line"])
@pytest.mark.parametrize("size", [3, 31])
def test_a_response_that_was_streamed(name, size):
    body = "".join(map(SHAPES[name], cut(f"Use {KEY} now", size)))
    stored = Redactor(Rules()).data({"body": body}, "in")
    assert with_events_merged(stored) == {"body": SHAPES[name](f"Use {R} now")}


def test_a_long_stream_is_released_as_it_goes_and_misses_no_secret():
    def text(key):
        return "".join(f"{'word ' * (n % 9)}{key(n)}\n" for n in range(900))

    redactor = Redactor(Rules())
    joiner, stored = redactor.joiner("in", lambda item: item), []
    for count, item in enumerate(cut(text(lambda n: f"{KEY}{n}"), 5)):
        stored += joiner.add(item, redactor.data(item, "in"))
        assert count - len(stored) < 5000
    assert "".join(piece_of(item).text for item, _ in stored + joiner.finish()) == text(lambda n: R)


def test_whole_messages_keep_their_neighbours():
    def items(key, password, address):
        return [
            key,
            key,
            "Next step",
            f"password={password}",
            "user=ada",
            key,
            "2031-05-06 up",
            "ask",
            address,
            "done",
        ]

    stored = through(items(KEY, "x7!kq2", "a@example.com"), patterns=["email"])
    assert stored == items(R, R, "[EMAIL-i1]")


@pytest.mark.parametrize(
    ("name", "values", "secret"),
    [
        ("choices/random", [0.1, 0.9, 0.5, 0.101, 0.3, 0.7], "czmcht"),
        ("randint/0..9", [4, 0, 4, 7, 1, 9], "404719"),
    ],
)
def test_draws_that_spell_a_secret_are_replaced(name, values, secret):
    redactor = Redactor(Rules())
    other = Draw("random", 0.25, redactor.drawn.fresh)
    draws = [Draw(name, value, redactor.drawn.fresh) for value in values]
    redactor.data({"api_key": "x7Kq2mZ", "password": secret}, "in")
    assert [draw.stored() for draw in draws] != values
    assert all(draw.secret for draw in draws) and other.stored() == 0.25
