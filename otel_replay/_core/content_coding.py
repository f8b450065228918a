"""Content encodings, undone to look inside and done again where something had to go."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from otel_replay._core.errors import ours

_MOST_FROM_ONE_CHUNK = 64 * 2**20
# Most decoders take no limit on their output, so each gets only this many bytes at a time.
_FED_AT_ONCE = {"gzip": 2**14, "deflate": 2**14, "zstd": 256, "br": 16}


class Uninspectable(Exception):
    """A body cannot be searched for secrets, so it must not be stored."""


class Coding:
    """One content encoding of one body."""

    def __init__(self, name: str) -> None:
        self._name = {"x-gzip": "gzip"}.get(name, name)
        if self._name not in _FED_AT_ONCE:
            raise Uninspectable(
                f"A body with Content-Encoding {name[:40]!r} cannot be searched for secrets. "
                "Ask the server for gzip with an Accept-Encoding header."
            )
        self._brotli = _brotli() if name == "br" else None
        self._decoder: Any = None
        self._window = 31

    def decode(self, chunk: bytes) -> bytes:
        parts, size = [], 0
        try:
            for part in self._parts(chunk):
                parts.append(part)
                size += len(part)
                if size > _MOST_FROM_ONE_CHUNK:
                    break
        except ours(Exception) as error:  # Each library has its own class.
            raise Uninspectable(
                f"A body is not the {self._name} that its Content-Encoding says, "
                "so it cannot be searched for secrets."
            ) from error
        if size > _MOST_FROM_ONE_CHUNK:
            raise Uninspectable("A piece of a compressed body grows past 64 MB when decoded.")
        return b"".join(parts)

    def encoder(self) -> Callable[[bytes, bool], bytes]:
        """A function of a piece and whether it is the last; each result decodes on arrival."""
        if self._brotli:
            brotli = self._brotli.Compressor(quality=4)
            return lambda piece, last: bytes(
                brotli.process(piece) + (brotli.finish() if last else brotli.flush())
            )
        packer: Any
        if self._name == "zstd":
            zstandard = import_module("zstandard")
            packer = zstandard.ZstdCompressor().compressobj()
            pause = zstandard.COMPRESSOBJ_FLUSH_BLOCK
        else:
            packer, pause = zlib.compressobj(wbits=self._window), zlib.Z_SYNC_FLUSH
        return lambda piece, last: bytes(
            packer.compress(piece) + (packer.flush() if last else packer.flush(pause))
        )

    def _parts(self, chunk: bytes) -> Iterator[bytes]:
        step = _FED_AT_ONCE[self._name]
        pieces = (chunk[at : at + step] for at in range(0, len(chunk), step))
        if self._brotli:
            self._decoder = self._decoder or self._brotli.Decompressor()
            yield from map(self._decoder.process, pieces)
            return
        for rest in pieces:
            while rest:  # A body may be several compressed streams, one after another.
                if self._decoder is None or self._decoder.eof:
                    self._decoder = self._new_decoder(rest)
                yield self._decoder.decompress(rest)
                rest = self._decoder.unused_data if self._decoder.eof else b""

    def _new_decoder(self, start: bytes) -> Any:
        if self._name == "zstd":
            return import_module("zstandard").ZstdDecompressor().decompressobj()
        if self._name == "deflate":
            # Servers send it with and without zlib's header.
            self._window = 15 if start[0] & 0x0F == 8 else -15
        return zlib.decompressobj(self._window)


def codings(content_encoding: str | None) -> list[Coding]:
    """The encodings of a body, outermost first."""
    listed = (name.strip() for name in reversed((content_encoding or "").lower().split(",")))
    return [Coding(name) for name in listed if name not in ("", "identity", "none", "utf-8")]


def _brotli() -> Any:
    for module in ("brotli", "brotlicffi"):
        try:
            return import_module(module)
        except ImportError:
            continue
    raise Uninspectable("A body with Content-Encoding br cannot be searched. Install brotli.")


def decoded(body: bytes, content_encoding: str) -> bytes:
    """A body to compare or show. One that cannot be decoded stays as it is."""
    with suppress(Uninspectable):
        for coding in codings(content_encoding):
            body = coding.decode(body)
    return body
