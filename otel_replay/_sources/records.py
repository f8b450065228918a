"""Cut a stream of bytes into records, a batch of spans each, without holding the whole stream.

The layers can come in any order that the Collector's file exporter or a person produces: gzip or
zstd around the file, a 4-byte length before each message, zstd around each message, JSON or
protobuf inside. Its S3 exporter writes one protobuf message a file, with no length.
"""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from typing import Any

import zstandard

from otel_replay._core.errors import TapeError
from otel_replay._core.limits import MAX_JOURNAL_BYTES

MAX_RECORD_BYTES = MAX_JOURNAL_BYTES
MAX_EXPANSION = 200
"""How many times its own size a file may decompress to. Real archives reach about 10."""

_EXPANSION_SLACK = 64 * 2**20
_MAX_LAYERS = 4
_CHUNK = 2**20
_HEAD = 2**16
_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
_PROTOBUF = b"\n"  # Field 1, resource_spans.
_TELEMETRY_KEY = re.compile(
    r'"(resource(Spans|_spans|Logs|Metrics)|batches|operationName|string_value)"\s*:'
)
# The tag of `resource_spans` and its length, then `scope_spans`, alone or after `resource`. The tag
# of `scope_spans` is \x12, which no text holds.
_BARE_PROTOBUF = re.compile(rb"\n[\x80-\xff]{0,4}[\x01-\x7f](?:\x12|\n.*?\x12)", re.DOTALL)


class Damaged(Exception):
    """The stream is cut or corrupt from here on. The records before this point are good."""


def read_records(stream: Any, size: int) -> Iterator[str | bytes]:
    """JSON as text and protobuf as bytes; nothing from a stream that holds something else."""
    try:
        yield from _unwrap(stream, _Allowance(_EXPANSION_SLACK + MAX_EXPANSION * size), 0)
    except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
        raise Damaged("it does not decompress") from error


class _Allowance:
    """What all the decompression for one file may still produce."""

    def __init__(self, size: int) -> None:
        self._left = size

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise TapeError(
                f"it expands to over {MAX_EXPANSION} times its size, which traces do not. "
                "If you trust it, decompress it yourself first"
            )


class _Expanded(io.RawIOBase):
    """A decompressor's output, counted. It ends early where the input is cut, and notes that."""

    def __init__(self, stream: Any, allowance: _Allowance) -> None:
        self._stream = stream
        self._allowance = allowance
        self.is_cut = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read1(len(buffer))
        except EOFError:
            self.is_cut = True
            return 0
        self._allowance.spend(len(data))
        buffer[: len(data)] = data
        return len(data)


class _Rejoined(io.RawIOBase):
    """A stream with its head put back, as a pipe or a decompressor cannot seek."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)


def _unwrap(source: Any, allowance: _Allowance, layers: int) -> Iterator[str | bytes]:
    if layers > _MAX_LAYERS:
        raise TapeError("it is compressed again and again. If you trust it, decompress it first")
    head = source.read(_HEAD)
    stream = io.BufferedReader(_Rejoined(head, source))
    if head.startswith((_GZIP, _ZSTD)):
        expanded = _Expanded(_decompressor(stream, head), allowance)
        yield from _unwrap(io.BufferedReader(expanded), allowance, layers + 1)
        if expanded.is_cut:
            raise Damaged("the compressed data ends early")
    elif _is_framed(head):
        for message in _messages(stream):
            if message.startswith(_ZSTD):
                expanded = _Expanded(_decompressor(io.BytesIO(message), message), allowance)
                message = _read_whole(io.BufferedReader(expanded))
            yield message.decode(errors="replace") if message.startswith(b"{") else message
    elif _BARE_PROTOBUF.match(head):
        yield _read_whole(stream)
    elif _is_telemetry(head.decode(encoding := json.detect_encoding(head), "replace")):
        yield from split_json(io.TextIOWrapper(stream, encoding, "replace"))


def _decompressor(stream: Any, head: bytes) -> Any:
    if head.startswith(_GZIP):
        return gzip.GzipFile(fileobj=stream)
    return zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)


def _is_framed(head: bytes) -> bool:
    # Text never starts with so small a length, save UTF-16 and UTF-32 without a byte order mark.
    return head[:1] < b"\x09" and head[4:].startswith((_ZSTD, b'{"', _PROTOBUF))


def _is_telemetry(head: str) -> bool:
    """Lines cut out with `tail` or `split` may begin in the middle of one."""
    is_json = head.lstrip().startswith(("{", "[")) or '\n{"resourceSpans"' in head
    return is_json and bool(_TELEMETRY_KEY.search(head))


def _messages(stream: Any) -> Iterator[bytes]:
    while prefix := stream.read(4):
        length = int.from_bytes(prefix)
        if not 0 < length <= MAX_RECORD_BYTES or len(message := stream.read(length)) < length:
            raise Damaged("a message is not as long as it says")
        yield message


def _read_whole(stream: Any) -> bytes:
    chunks = []
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        _check_size((len(chunks) - 1) * _CHUNK)
    return b"".join(chunks)


def split_json(text: io.TextIOBase) -> Iterator[str]:
    """Split JSON lines, or pretty documents one after another, between documents.

    Inside a document a `{` follows `,` `[` or `:`, so any other at the start of a line begins a
    new one. A split missed at a chunk's edge only leaves two documents in one record.
    """
    pieces: list[str] = []
    size = 0
    last = "["
    while chunk := text.read(_CHUNK):
        for index, piece in enumerate(chunk.split("\n{")):
            if index:
                piece = "\n{" + piece
                if last not in ",[:":
                    yield "".join(pieces)
                    pieces, size = [], 0
            pieces.append(piece)
            size += len(piece)
            _check_size(size)
            last = piece.rstrip()[-1:] or last
    yield "".join(pieces)


def _check_size(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise TapeError(
            f"it holds a single document of over {MAX_RECORD_BYTES // 2**20} MiB. "
            "Export fewer traces at a time, or as JSON lines"
        )
