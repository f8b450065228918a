"""A run's byte stream: frames, each compressed against the ones before it, and maybe sealed."""

from collections.abc import Iterator, Sequence
from typing import Any

import zstandard

from otel_replay._core.errors import TapeError
from otel_replay._core.limits import MAX_JOURNAL_BYTES
from otel_replay._wire import sealing

HISTORY = 65_536
"""Each frame may refer to this much of what came before it."""

_FORMAT = zstandard.FORMAT_ZSTD1_MAGICLESS
_SMALL = 16_384
_SHORTEST_LOOK = 8192


def _parameters(strategy: int, table_log: int, min_match: int) -> Any:
    return zstandard.ZstdCompressionParameters(
        format=_FORMAT,
        window_log=20,
        hash_log=table_log,
        chain_log=12,
        search_log=2,
        min_match=min_match,
        strategy=strategy,
        write_content_size=True,
        write_dict_id=False,
    )


# A small frame's cost lies in setting up, so a thorough search comes almost free.
_THOROUGH = _parameters(zstandard.STRATEGY_LAZY, 12, 4)
_QUICK = _parameters(zstandard.STRATEGY_DFAST, 14, 5)


def _dictionary(history: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(history, dict_type=zstandard.DICT_TYPE_RAWCONTENT)


class FrameWriter:
    """A streaming compressor would do as well, but holds half a megabyte for each open run."""

    def __init__(self, recipients: Sequence[bytes], run_id: str) -> None:
        self._cipher: sealing.Cipher | None
        slots, self._cipher = sealing.lock(recipients, run_id) if recipients else (b"", None)
        self._start = bytes([len(recipients)]) + slots
        self._history = b""

    def pack(self, frame: bytes) -> bytes:
        # Indexing the history is most of the cost, so a small frame looks back less far.
        recent = _dictionary(self._history[-max(_SHORTEST_LOOK, 3 * len(frame)) :])
        parameters = _THOROUGH if len(frame) < _SMALL else _QUICK
        compressor = zstandard.ZstdCompressor(compression_params=parameters, dict_data=recent)
        packed = compressor.compress(frame)
        self._history = (self._history + frame[-HISTORY:])[-HISTORY:]
        if self._cipher:
            packed = self._cipher.seal(packed)
        start, self._start = self._start, b""
        return start + _varint(len(packed)) + packed


def unpack(stream: bytes, keys: Sequence[bytes], run_id: str) -> Iterator[bytes]:
    """The whole frames of a stream. One that the stream's end cuts short is left out."""
    at = 1 + stream[0] * sealing.SLOT if stream else 1
    if at > len(stream):
        return
    cipher = sealing.unlock(stream[1:at], keys, run_id) if stream[0] else None
    history, room = b"", MAX_JOURNAL_BYTES
    while True:
        size, at = _read_varint(stream, at)
        if at + size > len(stream):
            return
        packed, at = stream[at : at + size], at + size
        packed = cipher.open(packed) if cipher else packed
        size = zstandard.get_frame_parameters(packed, format=_FORMAT).content_size
        if size > room:
            raise TapeError(
                f"The tape decompresses to more than the limit of {MAX_JOURNAL_BYTES >> 20} MiB. "
                "Recording stops before that, so do not trust it."
            )
        room -= size
        decompressor = zstandard.ZstdDecompressor(dict_data=_dictionary(history), format=_FORMAT)
        frame = decompressor.stream_reader(packed).read(size)
        history = (history + frame[-HISTORY:])[-HISTORY:]
        yield frame


def _varint(number: int) -> bytes:
    digits = bytearray()
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    digits.append(number)
    return bytes(digits)


def _read_varint(stream: bytes, at: int) -> tuple[int, int]:
    number = 0
    for index, digit in enumerate(stream[at : at + 5]):
        number |= (digit & 127) << 7 * index
        if digit < 128:
            return number, at + index + 1
    return 0, len(stream) + 1
