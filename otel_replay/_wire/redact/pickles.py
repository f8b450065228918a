"""The texts in a pickle, as caches and job queues hold them. Nothing here loads one."""

import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from otel_replay._core.errors import ignoring

_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_COMPRESSED = (b"\x78\x9c", b"\x78\x01", b"\x78\x5e", b"\x78\xda")
_LARGEST = 4 * 2**20
_MEMO = ("MEMOIZE", "BINPUT", "LONG_BINPUT")
_RECALL = ("BINGET", "LONG_BINGET")

Redact = Callable[[str, str], str]
"""Takes a text and the one before it, which in a dict or an object is its name."""


class _Op(NamedTuple):
    name: str
    value: Any
    code: bytes


def redacted_pickle(raw: bytes, redact: Redact) -> bytes:
    """The same pickle with other texts, or `raw` itself if it is none or has no secret."""
    with ignoring(ValueError, zlib.error):
        if raw.startswith(_COMPRESSED):
            reader = zlib.decompressobj()
            inner = reader.decompress(raw, _LARGEST)
            if reader.eof and not reader.unused_data and inner.startswith(_STARTS):
                redacted = redacted_pickle(inner, redact)
                return raw if redacted is inner else zlib.compress(redacted)
        elif raw.startswith(_STARTS) and raw.endswith(b".") and len(raw) <= _LARGEST:
            ops = _ops(raw)
            codes = list(_rewritten(ops, redact, short=raw[1] >= 4))
            if b"".join(codes) != raw:
                return _joined(ops, codes)
    return raw


def _ops(raw: bytes) -> list[_Op]:
    import pickletools

    found = list(pickletools.genops(raw))
    ends = [*(start for _, _, start in found[1:]), len(raw)]
    pairs = zip(found, ends, strict=True)
    return [_Op(op.name, value, raw[start:end]) for (op, value, start), end in pairs]


def _rewritten(ops: list[_Op], redact: Redact, short: bool) -> Iterator[bytes]:
    meant = [at for at, op in enumerate(ops) if op.name not in (*_MEMO, "FRAME")]
    of_classes = {
        at
        for number, each in enumerate(meant)
        if ops[each].name == "STACK_GLOBAL"
        for at in meant[number - 2 : number]
    }
    memo: dict[int, str] = {}
    before = ""
    for at, op in enumerate(ops):
        code = op.code
        if op.name in _MEMO:
            memo[len(memo) if op.value is None else op.value] = before
        elif op.name.endswith("BINUNICODE"):
            if at not in of_classes and (text := redact(op.value, before)) != op.value:
                code = _text_op(text, short)
            before = op.value
        elif op.name != "FRAME":
            before = memo.get(op.value, "") if op.name in _RECALL else ""
        yield code


def _text_op(text: str, short: bool) -> bytes:
    """As the pickler writes it, since replayed code pickles the placeholder itself."""
    data = text.encode("utf-8", "surrogatepass")
    if short and len(data) < 256:
        return b"\x8c" + bytes([len(data)]) + data
    return b"X" + len(data).to_bytes(4, "little") + data


def _joined(ops: list[_Op], codes: list[bytes]) -> bytes:
    """A frame holds its length. A pickle needs none, so one with several goes without."""
    frames = [at for at, op in enumerate(ops) if op.name == "FRAME"]
    start, *rest = (code for at, code in enumerate(codes) if at not in frames)
    body = b"".join(rest)
    return start + (b"\x95" + len(body).to_bytes(8, "little")) * (frames == [1]) + body
