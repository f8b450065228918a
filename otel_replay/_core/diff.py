"""The fields in which two pieces of JSON data differ, and nothing else."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from otel_replay._core.text import shortened

_SHOWN = 160
"""Characters in an excerpt."""
_LEAD = 40
"""Of those, how many equal ones stand on each side of the change."""
_MOST_EDITS, _MOST_JOINED = 50, 4
_FARTHEST = 100_000
"""How far past an edit the texts are searched for where they agree again."""
_LONGEST_IN_JSON = 1000


class _Absent:
    def __repr__(self) -> str:
        return "(absent)"


ABSENT = _Absent()


class Shown(str):
    """A value's repr, which needs no quotes."""


class Difference(NamedTuple):
    path: str
    recorded: Any
    replayed: Any

    def excerpts(self) -> tuple[str, str]:
        """Both sides as short text, around the places where they part."""
        places = self.places()
        more = " (and more edits)" * (len(places) > _MOST_JOINED)
        before, after = (
            " ".join(side).replace('"... ..."', '"..."') + more
            for side in zip(*places[:_MOST_JOINED], strict=True)
        )
        return before, after

    def in_words(self) -> str:
        recorded, replayed = self.excerpts()
        return f"{self.path} was {recorded}, is now {replayed}"

    def places(self) -> list[tuple[str, str]]:
        """An excerpt of both sides for each edit. Only a long text has several."""
        old, new = self.recorded, self.replayed
        if not (isinstance(old, str) and isinstance(new, str)):
            return [(brief(old), brief(new))]
        if max(len(old), len(new)) <= _SHOWN:
            return [(_text(old), _text(new))]
        edits = list(islice(_edits(old, new), _MOST_EDITS)) or [(range(0), range(0))]
        return [(_excerpt(old, was), _excerpt(new, now)) for was, now in edits]

    def as_json(self) -> dict[str, Any]:
        """A short side as itself, a long one as an excerpt. `absent` names a missing one."""
        sides = {"recorded": self.recorded, "replayed": self.replayed}
        shown: dict[str, Any] = {"path": self.path}
        for (name, value), excerpt in zip(sides.items(), self.excerpts(), strict=True):
            if value is ABSENT:
                shown |= {name: None, "absent": name}
            elif type(value) is not Shown and len(text := _text(value)) <= _LONGEST_IN_JSON:
                shown[name] = json.loads(text, parse_constant=str)
            else:
                shown[name] = excerpt
        return shown

    @property
    def only_in_order(self) -> bool:
        """The same items in another order, as when a set is written out."""
        sides = self.recorded, self.replayed
        old, new = (sorted(re.findall(r"[\w@.-]+", _text(side))) for side in sides)
        return old == new and len(set(old)) > 1 and all(map(_is_data, sides))


def _edits(old: str, new: str) -> Iterator[tuple[range, range]]:
    """The stretches that differ. Each ends where the texts next agree for a while."""
    a = b = 0
    while old[a:] != new[b:]:
        same = shared_start(old[a:], new[b:])
        a, b = a + same, b + same
        tail = shared_start(old[a:][::-1], new[b:][::-1])
        rest = old[a : len(old) - tail], new[b : len(new) - tail]
        gone, added = _until_alike(*rest)
        yield range(a, a + gone), range(b, b + added)
        a, b = a + gone, b + added


def _until_alike(old: str, new: str) -> tuple[int, int]:
    width = 2 * _LEAD
    in_old: dict[str, int] = {}
    in_new: dict[str, int] = {}
    for at in range(min(max(len(old), len(new)) - width + 1, _FARTHEST)):
        pieces = old[at : at + width], new[at : at + width]
        in_old.setdefault(pieces[0], at)
        in_new.setdefault(pieces[1], at)
        for piece in pieces:
            if len(piece) == width and piece in in_old and piece in in_new:
                return in_old[piece], in_new[piece]
    return len(old), len(new)


def _excerpt(text: str, edit: range) -> str:
    start = max(edit.start - _LEAD, 0)
    end = min(edit.stop + _LEAD, start + _SHOWN)
    return f"{'...' * (start > 0)}{_text(text[start:end])}{'...' * (end < len(text))}"


def shared_start(left: Sequence[object], right: Sequence[object]) -> int:
    pairs = enumerate(zip(left, right, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(left), len(right)))


def shared_ends(left: Sequence[object], right: Sequence[object]) -> tuple[int, int]:
    """How many items are equal at the start, and how many of the rest at the end."""
    start = shared_start(left, right)
    return start, shared_start(left[start:][::-1], right[start:][::-1])


def _is_data(value: Any) -> bool:
    return value is not ABSENT and type(value) is not Shown


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr) if _is_data(value) else str(value)


def brief(value: Any, width: int = _SHOWN) -> str:
    return shortened(_text(value), width)


def differences(recorded: Any, replayed: Any, path: str = "") -> Iterator[Difference]:
    if isinstance(recorded, dict) and isinstance(replayed, dict):
        for key in {**recorded, **replayed}:
            inner = f"{path}.{key}" if path else str(key)
            yield from differences(recorded.get(key, ABSENT), replayed.get(key, ABSENT), inner)
    elif isinstance(recorded, list) and isinstance(replayed, list):
        yield from _in_lists(recorded, replayed, path)
    elif type(recorded) is not type(replayed) or repr(recorded) != repr(replayed):
        yield from _in_json_text(recorded, replayed, path) or [Difference(path, recorded, replayed)]


def _in_lists(recorded: list[Any], replayed: list[Any], path: str) -> Iterator[Difference]:
    if len(recorded) == len(replayed) and recorded != replayed:
        items = [sorted(json.dumps(i, default=repr) for i in side) for side in (recorded, replayed)]
        if items[0] == items[1]:
            yield Difference(path, recorded, replayed)
            return
    # With the common end set aside, an item put in the middle does not shift all after it.
    tail = 0 if len(recorded) == len(replayed) else shared_ends(recorded, replayed)[1]
    left, right = recorded[: len(recorded) - tail], replayed[: len(replayed) - tail]
    for index, (old, new) in enumerate(zip_longest(left, right, fillvalue=ABSENT)):
        yield from differences(old, new, f"{path}[{index}]")


def _in_json_text(recorded: Any, replayed: Any, path: str) -> list[Difference]:
    """A tool call's arguments and a tool's result travel as JSON inside a string."""
    if not all(
        isinstance(side, str) and side.startswith(("{", "[")) for side in (recorded, replayed)
    ):
        return []
    try:
        return list(differences(json.loads(recorded), json.loads(replayed), path))
    except (ValueError, RecursionError):
        return []


def names_path(pattern: str, path: str) -> bool:
    """Whether `messages[*].content`, `temperature` or the like names this field or one above it."""
    parts = re.escape(pattern.replace("header:", "headers.")).replace(r"\*", r"[^.\[\]]*")
    return re.search(rf"(^|\.){parts}($|[.\[])", path, re.IGNORECASE) is not None
