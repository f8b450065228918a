"""A tape's turns, and which of them a replay has taken."""

from collections import deque
from collections.abc import Sequence

from otel_replay._core.tape import FIRST_WAKE_KEY, Turn


def is_call(key: int) -> bool:
    return 0 <= key < FIRST_WAKE_KEY


class Order:
    """Turns are told apart by their index. The entry's start is -1."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self.turns = list(turns)
        self.skipped: dict[int, int] = {}
        """By key, the index of each turn that had no taker when it came."""
        self._at = 0
        self._end = sum(turn.how != "outlived" for turn in turns)
        """The turns after this are never taken. They hold threads back until the run is over."""
        self.was_outlived = self._end < len(turns)
        """Some job was still at work when the run ended."""
        self._done = bytearray(len(turns))
        self._left: dict[int, deque[int]] = {}
        self._resumes: dict[int, int] = {}
        for index, turn in enumerate(turns):
            if turn.key < 0:  # It counts back to its thread's turn before, and gets a key here.
                self._resumes[index + turn.key] = index
                self.turns[index] = turn = turn._replace(key=-index - 1)
            self._left.setdefault(turn.key, deque()).append(index)

    def head(self) -> Turn | None:
        while self._at < self._end and self._done[self._at]:
            self._at += 1
        return self.turns[self._at] if self._at < self._end else None

    def left(self, key: int) -> int:
        return len(self._left.get(key, ()))

    def comes(self, key: int) -> bool:
        """Whether it has a turn left that came before the run's end."""
        return bool(self.left(key)) and self.index_of(key) < self._end

    def index_of(self, key: int) -> int:
        return self._left[key][0]

    def turn_of(self, key: int) -> Turn | None:
        """The next turn with this key, or else one that was left out."""
        index = self.index_of(key) if self.left(key) else self.skipped.get(key)
        return None if index is None else self.turns[index]

    def take(self, key: int) -> int | None:
        if not self.left(key):
            return None
        index = self._left[key].popleft()
        self._done[index] = 1
        return index

    def skip(self, turn: Turn) -> None:
        self.skipped[turn.key] = self.index_of(turn.key)
        self.take(turn.key)

    def skipped_between(self, first: int, last: int) -> bool:
        return any(first < index < last for index in list(self.skipped.values()))

    def resumes_after(self, index: int) -> list[Turn]:
        """Where the thread that took this turn went on, each time with no wake-up of its own."""
        found: list[Turn] = []
        # A loop that polls is resumed again and again, and nobody looks that far ahead.
        while index in self._resumes and len(found) < 4:
            index = self._resumes[index]
            found += [] if self._done[index] else [self.turns[index]]
        return found

    def callbacks_after(self, index: int) -> int | None:
        """How many started between this turn and the next. None means all that there were."""
        return self.turns[index + 1].after if index + 1 < self._end else None
