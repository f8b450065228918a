"""The quick copy of plain values gives what the encoder's full walk gives."""

import random

from otel_replay._core.values.encoder import Encoder
from otel_replay._core.values.plain import NOT_PLAIN, plain_copy

LEAVES = ["a", "é", "", None, True, 7, -0.5] * 8 + ["\ud800", 2**70, float("nan"), b"x", (1,)]
KEYS = ["a", "b", "c", "ü"] * 8 + ["$", 1, "\ud800"]


def made(draw, containers, depth=0):
    if depth > 3 or draw.random() < 0.2 * depth:
        return draw.choice(containers if containers and draw.random() < 0.03 else LEAVES)
    containers.append(value := draw.choice([dict, list])())
    for _ in range(draw.randrange(4)):
        item = made(draw, containers, depth + 1)
        value.append(item) if type(value) is list else value.update({draw.choice(KEYS): item})
    return value


def test_it_equals_the_full_walk_and_shares_nothing_with_the_value():
    copied = 0
    for seed in range(2000):
        draw, containers = random.Random(seed), []
        value = made(draw, containers)
        handles = {id(draw.choice(containers)): "client"} if seed % 10 == 0 else {}
        expected = Encoder(handles, {}).encode(value)
        if (copy := plain_copy(value, handles)) is NOT_PLAIN:
            continue
        for each in containers:
            each.clear()
        assert repr(copy) == repr(expected), seed
        copied += 1
    assert 500 < copied < 1800
