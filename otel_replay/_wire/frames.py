"""A run's byte stream: frames, each compressed against the ones before it, and maybe encrypted."""

from collections.abc import Iterator, Sequence
from typing import Any

import zstandard

from otel_replay._core.errors import TapeError
from otel_replay._core.limits import MAX_JOURNAL_BYTES
from otel_replay._wire import encryption

HISTORY = 65_536
"""A Zstandard frame may refer to this much of what came before it."""

_FORMAT = zstandard.FORMAT_ZSTD1_MAGICLESS
_SMALL = 16_384
_LOOK_BACK = 8192
# A block of 4 bytes can give 128 KiB, so this much input gives at most 8 MiB.
_SIP = 256


def _parameters(strategy: int, hash_log: int, min_match: int) -> Any:
    return zstandard.ZstdCompressionParameters(
        format=_FORMAT,
        window_log=19,
        hash_log=hash_log,
        chain_log=12,
        search_log=3,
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
    def __init__(self, recipients: Sequence[bytes], run_id: str) -> None:
        self._cipher: encryption.Cipher | None
        slots, self._cipher = encryption.lock(recipients, run_id) if recipients else (b"", None)
        self._start = bytes([len(recipients)]) + slots
        self._history = b""

    def pack(self, frame: bytes) -> bytes:
        packed = self._compress(frame)
        if self._cipher:
            packed = self._cipher.encrypt(packed)
        start, self._start = self._start, b""
        return start + _varint(len(packed)) + packed

    def _compress(self, frame: bytes) -> bytes:
        # Indexing the history is most of the cost, so a small frame looks back less far.
        recent = _dictionary(self._history[-max(_LOOK_BACK, 3 * len(frame)) :])
        parameters = _THOROUGH if len(frame) < _SMALL else _QUICK
        compressor = zstandard.ZstdCompressor(compression_params=parameters, dict_data=recent)
        self._history = (self._history + frame[-HISTORY:])[-HISTORY:]
        return compressor.compress(frame)


def unpack(stream: bytes, keys: Sequence[bytes], run_id: str) -> Iterator[bytes]:
    """The whole frames of a stream. One that the stream's end cuts short is left out."""
    at = 1 + stream[0] * encryption.SLOT if stream else 1
    if at > len(stream):
        return
    cipher = encryption.unlock(stream[1:at], keys, run_id) if stream[0] else None
    history, room, reader = b"", MAX_JOURNAL_BYTES, None
    while True:
        size, at = _read_varint(stream, at)
        if at + size > len(stream):
            return
        packed, at = stream[at : at + size], at + size
        packed = cipher.decrypt(packed) if cipher else packed
        if reader is None or reader.eof:  # In format 1, a frame may continue the last one.
            stated = zstandard.get_frame_parameters(packed, format=_FORMAT).content_size
            _check_room(0 if stated == zstandard.CONTENTSIZE_UNKNOWN else stated, room)
            earlier = _dictionary(history)
            reader = zstandard.ZstdDecompressor(dict_data=earlier, format=_FORMAT).decompressobj()
        frame = bytearray()
        for start in range(0, len(packed), _SIP):
            frame += reader.decompress(packed[start : start + _SIP])
            _check_room(len(frame), room)
        room -= len(frame)
        history = (history + frame[-HISTORY:])[-HISTORY:]
        yield bytes(frame)


def _check_room(size: int, room: int) -> None:
    if size > room:
        raise TapeError(
            f"The tape decompresses to more than the limit of {MAX_JOURNAL_BYTES >> 20} MiB. "
            "Recording stops before that, so do not trust it."
        )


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
