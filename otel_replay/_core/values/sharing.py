"""Writing out shared values, for the readers of tagged data that want a tree."""

from typing import Any

from otel_replay._core.errors import TapeError
from otel_replay._core.limits import MAX_NESTING

_MAX_JSON_DEPTH = 3 * (MAX_NESTING + 2)
"""A level of a value takes up to three of JSON: the node, its pairs and one pair."""
_MAX_COPIED_SIZE = 500_000


class _TooBig(Exception):
    pass


def unshare(data: Any) -> Any:
    """A copy with no ids, where each `ref` is what it refers to or, inside that, a `cycle`.

    Data that would grow too large that way is copied with its ids and refs.
    """
    try:
        try:
            return _Copier(expand=True).copy(data, 0)
        except _TooBig:
            return _Copier(expand=False).copy(data, 0)
    except (_TooBig, RecursionError):
        raise too_deep() from None


def too_deep() -> TapeError:
    return TapeError(f"The tape is damaged: a value is nested more than {MAX_NESTING} levels deep.")


class _Copier:
    def __init__(self, *, expand: bool) -> None:
        self._expand = expand
        self._defined: dict[int, Any] = {}
        self._open: dict[int, int] = {}
        self._copied_size = 0

    def copy(self, data: Any, depth: int, again: bool = False) -> Any:
        if again:
            self._copied_size += 1 + (len(data) // 100 if type(data) is str else 0)
        if depth > _MAX_JSON_DEPTH or self._copied_size > _MAX_COPIED_SIZE:
            raise _TooBig
        if type(data) is list:
            return [self.copy(item, depth + 1, again) for item in data]
        if type(data) is not dict:
            return data
        if not (self._expand and "$" in data and type(number := data.get("id")) is int):
            return {key: self.copy(item, depth + 1, again) for key, item in data.items()}
        if data["$"] == "ref":
            if number in self._open:
                return {"$": "cycle", "value": depth - self._open[number]}
            if number in self._defined:
                return self.copy(self._defined[number], depth, again=True)
            return dict(data)
        self._defined[number] = data
        self._open[number] = depth
        content = {key: item for key, item in data.items() if key != "id"}
        if content.keys() == {"$", "items"} and content["$"] == "list":
            content = content["items"]
        elif content.keys() == {"$", "fields"} and content["$"] == "dict":
            content = content["fields"]
        copy = self.copy(content, depth, again)
        self._open.pop(number, None)
        return copy
