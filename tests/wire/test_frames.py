import random

import pytest
import zstandard

from otel_replay._wire import encryption, frames
from otel_replay._wire.frames import FrameWriter, unpack


def noise(seed, sizes):
    source = random.Random(seed)
    return [source.randbytes(size) for size in sizes]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("encrypted", [False, True])
def test_frames_of_any_size_come_back_from_any_cut(seed, encrypted):
    source = random.Random(seed)
    given = noise(seed, source.choices([1, 300, 5000, 20_000, 300_000], [3, 3, 3, 2, 1], k=12))
    given += source.sample(given, 4)
    private, public = encryption.generate()
    writer = FrameWriter(encryption.public_keys([public] * encrypted), "run")
    pieces = list(map(writer.pack, given))
    keys, whole = encryption.private_keys(private), source.randrange(len(given))
    assert list(unpack(b"".join(pieces), keys, "run")) == given
    cut = b"".join(pieces[: whole + 1])[:-1]
    assert list(unpack(cut, keys, "run")) == given[:whole]


def test_a_frame_may_continue_the_zstandard_frame_before_it():
    given = noise(1, [4000] * 5) * 2
    compressor = zstandard.ZstdCompressor(compression_params=frames._QUICK).compressobj()
    flush = zstandard.COMPRESSOBJ_FLUSH_BLOCK
    pieces = [compressor.compress(frame) + compressor.flush(flush) for frame in given]
    stream = b"\0" + b"".join(frames._varint(len(piece)) + piece for piece in pieces)
    assert list(unpack(stream, [], "run")) == given


def test_bytes_after_the_end_of_a_zstandard_frame_are_damage():
    piece = FrameWriter([], "run").pack(b"[]\n")[2:] + bytes(1000)
    with pytest.raises(zstandard.ZstdError):
        list(unpack(b"\0" + frames._varint(len(piece)) + piece, [], "run"))
