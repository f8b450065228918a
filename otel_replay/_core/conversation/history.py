"""What is new in a request, given that each one sends the whole conversation again."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from otel_replay._core.conversation.messages import Message

_WORTH_FOLDING = 200
_RIVALS = 8


class Seen(NamedTuple):
    after: int | None
    """The step of the call that this one carries on from."""
    new: list[int]
    """The positions of the messages that were neither sent to that call nor said by it."""
    known: dict[int, int]
    """For a new message that is an old one grown longer, how many characters are old."""
    dropped: int
    """How many messages that call was sent, and this one was not."""


class History:
    """The conversations of one run. There may be several, side by side."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._messages: list[Message] = []
        self._last_holder: dict[int, int] = {}
        self._calls: dict[int | None, tuple[list[int], list[int]]] = {None: ([], [])}

    def _number(self, message: Message) -> int:
        """Equal messages have one number."""
        key = json.dumps(message, sort_keys=True)
        number = self._numbers.setdefault(key, len(self._numbers))
        if number == len(self._messages):
            self._messages.append(message)
        return number

    def add(self, step: int, sent: Sequence[Message], said: Sequence[Message]) -> Seen:
        numbers, replies = [*map(self._number, sent)], [*map(self._number, said)]
        after = self._closest(numbers)
        # With no message in common, it may still be the last call's one prompt, grown longer.
        base = next(reversed(self._calls)) if after is None else after
        before, answer = self._calls[base]
        unused = Counter(before + answer)
        new = []
        for position, number in enumerate(numbers):
            unused[number] -= 1
            if unused[number] < 0:
                new.append(position)
        gone = Counter(before) - Counter(numbers)
        known = {
            position: shared
            for position in new
            if position < len(before)
            and before[position] in gone
            and (shared := _known_length(self._messages[before[position]], sent[position]))
        }
        self._calls[step] = numbers, replies
        self._last_holder.update(dict.fromkeys(numbers + replies, step))
        if after is None and not known:
            return Seen(None, new, {}, 0)
        return Seen(base, new, known, gone.total() - len(known))

    def _closest(self, numbers: list[int]) -> int | None:
        """The earlier call that has most of these messages; of equals, the latest."""
        votes = Counter(self._last_holder[each] for each in numbers if each in self._last_holder)
        sent = set(numbers)
        return max(
            (step for step, _ in votes.most_common(_RIVALS)),
            key=lambda step: (len(sent.intersection(chain(*self._calls[step]))), step),
            default=None,
        )


def _known_length(old: Message, new: Message) -> int:
    """How much text at the start of `new` was in `old`, if enough to be worth folding away."""
    match old["parts"], new["parts"]:
        case [{"type": "text", "text": str(was)}], [{"type": "text", "text": str(now)}]:
            shared = was if now.startswith(was) else os.path.commonprefix([was, now])  # noqa: RUF071
            whole_lines = shared if shared == was else shared[: shared.rfind("\n") + 1]
            # The page counts in UTF-16.
            length = len(whole_lines.encode("utf-16-le", "surrogatepass")) // 2
            return length if length > _WORTH_FOLDING else 0
    return 0
