"""Inputs stored as what is new: stretches of an earlier input, with fresh bytes between them."""

from collections import OrderedDict
from functools import partial
from typing import Any

from otel_replay._core.errors import TapeError
from otel_replay._core.limits import MAX_EXPANDED_BYTES, MAX_JOURNAL_BYTES
from otel_replay._core.tape import Body
from otel_replay._wire.delta import Copy, align, shared_length

_WORTH_SHARING = 512
_BASES = 6
_CACHED_BYTES = 64 * 2**20


class BodyWriter:
    def __init__(self) -> None:
        self._bases: list[tuple[int, bytes]] = []
        """The latest input of each conversation, newest first."""

    def split(self, body: bytes) -> tuple[list[int], bytes]:
        """A recipe, `[base, fresh, source, length, fresh, ...]`, and the fresh bytes."""
        base, copies = self._best_base(body) if len(body) >= _WORTH_SHARING else (-1, [])
        recipe, fresh, end = [base], [], 0
        for at, source, length in copies:
            recipe += (at - end, source, length)
            fresh.append(body[end:at])
            end = at + length
        recipe.append(len(body) - end)
        fresh.append(body[end:])
        return recipe, b"".join(fresh)

    def keep(self, number: int, body: bytes, recipe: list[int]) -> None:
        """Offer a stored body as a base. It replaces the one that it carries on."""
        if len(body) < _WORTH_SHARING:
            return
        shared = sum(recipe[3::3])
        others = [
            (known, base)
            for known, base in self._bases
            if known != recipe[0] or shared < len(base) * 0.9
        ]
        self._bases = [(number, body), *others[: _BASES - 1]]

    def _best_base(self, body: bytes) -> tuple[int, list[Copy]]:
        best: tuple[int, int, list[Copy]] = (0, -1, [])
        for number, base in self._bases:
            if len(base) <= best[0]:
                continue
            copies = align(body, base)
            shared = shared_length(copies)
            if shared > best[0]:
                best = shared, number, copies
            if shared > len(body) * 0.9:
                break
        return best[1:]


class BodyReader:
    def __init__(self) -> None:
        self._recipes: dict[int, tuple[list[int], bytes]] = {}
        self._sizes: dict[int, int] = {-1: 0}
        self._expanded = 0
        self._cache: OrderedDict[int, bytes] = OrderedDict()
        self._cached_bytes = 0

    @staticmethod
    def fresh_size(recipe: Any) -> int:
        if len(recipe) % 3 != 2 or not all(type(n) is int for n in recipe) or min(recipe[1:]) < 0:
            raise ValueError("a malformed body")
        return int(sum(recipe[1::3]))

    def add(self, number: int, recipe: list[int], fresh: bytes, whole: bool) -> Body:
        room = self._sizes[recipe[0]]
        copies = list(zip(recipe[2::3], recipe[3::3], strict=True))
        if number in self._recipes or any(source + length > room for source, length in copies):
            raise ValueError("a body that refers to bytes that are not there")
        size = len(fresh) + sum(length for _, length in copies)
        self._expanded += size
        if size > MAX_JOURNAL_BYTES or self._expanded > MAX_EXPANDED_BYTES:
            raise TapeError(
                f"The tape's inputs expand past the limit of {MAX_JOURNAL_BYTES >> 20} MiB each "
                f"or {MAX_EXPANDED_BYTES >> 30} GiB in all. No real run does: do not trust it."
            )
        self._recipes[number], self._sizes[number] = (recipe, fresh), size
        return Body(size, partial(self._read, number), whole=whole)

    def _read(self, number: int) -> bytes:
        chain = []
        while number >= 0 and (body := self._cache.get(number)) is None:
            chain.append(number)
            number = self._recipes[number][0][0]
        body = b"" if number < 0 or body is None else body
        for number in reversed(chain):
            body = _rebuild(*self._recipes[number], body)
            self._cache[number] = body
            self._cached_bytes += len(body)
            while len(self._cache) > 4 * _BASES or self._cached_bytes > _CACHED_BYTES + len(body):
                self._cached_bytes -= len(self._cache.popitem(last=False)[1])
        return body


def _rebuild(recipe: list[int], fresh: bytes, base: bytes) -> bytes:
    pieces: list[bytes | memoryview] = []
    old, used = memoryview(base), 0
    for count, source, length in zip(recipe[1::3], recipe[2::3], recipe[3::3], strict=False):
        pieces += [fresh[used : used + count], old[source : source + length]]
        used += count
    return b"".join([*pieces, fresh[used:]])
