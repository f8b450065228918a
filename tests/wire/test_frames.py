import random
import weakref

import pytest
import zstandard

from otel_replay._wire import frames, sealing
from otel_replay._wire.frames import FrameWriter, unpack


@pytest.fixture(autouse=True)
def no_other_writer(monkeypatch):
    monkeypatch.setattr(frames, "_have_lasting", weakref.WeakSet())


def noise(seed, sizes):
    source = random.Random(seed)
    return [source.randbytes(size) for size in sizes]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("encrypted", [False, True])
def test_frames_of_any_size_come_back_from_any_cut(seed, encrypted):
    source = random.Random(seed)
    given = noise(seed, source.choices([1, 300, 5000, 20_000, 300_000], [3, 3, 3, 2, 1], k=12))
    given += source.sample(given, 4)
    private, public = sealing.generate()
    writer = FrameWriter(sealing.public_keys([public] * encrypted), "run")
    pieces = list(map(writer.pack, given))
    keys, whole = sealing.private_keys(private), source.randrange(len(given))
    assert list(unpack(b"".join(pieces), keys, "run")) == given
    cut = b"".join(pieces[: whole + 1])[:-1]
    assert list(unpack(cut, keys, "run")) == given[:whole]


def looks_far_back(writer):
    passages = noise(1, [4000] * 50)
    for passage in passages:
        writer.pack(passage)
    return len(writer.pack(passages[15])) < 1000


def test_only_a_few_long_runs_at_a_time_hold_a_large_compressor():
    writers = [FrameWriter([], "run") for _ in range(frames._MOST_LASTING + 2)]
    assert list(map(looks_far_back, writers)) == [True] * frames._MOST_LASTING + [False] * 2
    del writers[0]
    assert looks_far_back(FrameWriter([], "run"))


def test_bytes_after_the_end_of_a_zstandard_frame_are_damage():
    piece = FrameWriter([], "run").pack(b"[]\n")[2:] + bytes(1000)
    with pytest.raises(zstandard.ZstdError):
        list(unpack(b"\0" + frames._varint(len(piece)) + piece, [], "run"))
