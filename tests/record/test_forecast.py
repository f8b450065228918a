"""A value is refused from samples only if it really cannot fit."""

import random

import pytest

from otel_replay._core.values import Codec
from otel_replay._record.forecast import cannot_fit
from otel_replay._wire.frames import FrameWriter
from otel_replay._wire.journal import input_bytes

ROWS = 6000


def noise(seed, size=100):
    return random.Random(seed).randbytes(size).hex()


def one_shared_value():
    shared = [noise(0, 20_000)]
    return [{"id": at, "shared": shared} for at in range(1000)]


VALUES = {
    "rows": lambda: [{"id": at, "data": noise(at)} for at in range(ROWS)],
    "rows under a name": lambda: {"count": 1, "page": {"rows": VALUES["rows"]()}},
    "text": lambda: noise(0, 2**20),
    "few different cells": lambda: [{"data": noise(at % 1500)} for at in range(ROWS)],
    "one huge row": lambda: [noise(0, 10**5) if at == ROWS // 2 else "" for at in range(ROWS)],
    "one shared value": one_shared_value,
}


@pytest.mark.parametrize("name", VALUES)
def test_what_just_fits_is_not_refused(name):
    value, codec = VALUES[name](), Codec()
    size = len(FrameWriter((), "").pack(input_bytes(codec.encode(value)[0])))
    assert not cannot_fit(value, size, codec)


@pytest.mark.parametrize("name", ["rows", "rows under a name", "text"])
def test_what_is_far_too_large_is_refused(name):
    assert cannot_fit(VALUES[name](), 200_000, Codec())
