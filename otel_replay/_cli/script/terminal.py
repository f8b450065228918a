"""The terminal that a script ran in: its size and kind, and the text that output draws on it."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from otel_replay._patch.additions import assign

# What decides how Rich, tqdm, argparse and the like lay out their text.
_VARIABLES = (
    *("TERM", "COLORTERM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR"),
    *("TTY_COMPATIBLE", "TTY_INTERACTIVE"),
)
_CODE = re.compile(
    r"\x1b\[(?P<numbers>[0-?]*)[ -/]*(?P<command>[@-~])"
    r"|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\r\n\b\x07]"
)
_FARTHEST = 1000
# Rich advances a bar from a thread of its own, by the real clock.
_BAR, _DURATION = "\u2501" * 3, re.compile(r"\d+:\d\d:\d\d")
_BLANK, _JOIN = "\ufdd0", "\ufdd1"


def unseen(text: str) -> str:
    """Text that is not compared still takes up room, which later codes count on."""
    blanked = re.sub(
        f"{_CODE.pattern}|(?P<other>.)", lambda m: _BLANK if m["other"] else m[0], text
    )
    return blanked.replace("\n", f"{_JOIN}\n")


def redraws(text: str) -> bool:
    """Whether it is meant for a terminal, wherever it was sent."""
    return "\x1b[2K" in text or "\x1b[?25l" in text


def drawn(text: str) -> str:
    """What stands on an endless screen afterwards, without colours."""
    screen, at = _Screen(), 0
    for code in _CODE.finditer(text):
        screen.write(text[at : code.start()])
        number = re.split(r"\D", code["numbers"] or "")[0][:4]
        screen.obey(code["command"] or code[0], min(int(number or 0), _FARTHEST))
        at = code.end()
    screen.write(text[at:])
    lines = screen.lines
    while len(lines) > screen.row + 1 and not lines[-1].strip(f" {_BLANK}{_JOIN}"):
        lines.pop()
    lines = [_DURATION.sub("-:--:--", line) if _BAR in line else line for line in lines]
    text = re.sub(f"{_JOIN}.*\n?|{_BLANK}", "", "\n".join(lines))
    return re.sub(r"(?m)(?<! ) +$", "", text)


class _Screen:
    def __init__(self) -> None:
        self.lines, self.row, self.column = [""], 0, 0

    def write(self, text: str) -> None:
        if text:
            line, end = self.lines[self.row].ljust(self.column), self.column + len(text)
            self.lines[self.row], self.column = line[: self.column] + text + line[end:], end

    def obey(self, command: str, number: int) -> None:
        """Clearing the whole screen erases nothing here: what stood there was output too."""
        steps, line = number or 1, self.lines[self.row]
        if command in ("K", "J") and number == 0:
            self.lines[self.row] = line[: self.column]
            if command == "J":
                del self.lines[self.row + 1 :]
        elif command == "K":
            self.lines[self.row] = "" if number == 2 else " " * self.column + line[self.column :]
        down = {"\n": 1, "A": -steps, "B": steps, "E": steps, "F": -steps}.get(command, 0)
        right = {"\b": -1, "C": steps, "D": -steps}.get(command, 0)
        start = {"\n": 0, "\r": 0, "E": 0, "F": 0, "G": steps - 1}.get(command, self.column)
        self.row, self.column = max(self.row + down, 0), max(start + right, 0)
        self.lines += [""] * (self.row + 1 - len(self.lines))


def describe_terminal() -> dict[str, Any]:
    sizes: list[list[int] | None] = [None, None, None]
    for stream in range(3):
        with suppress(OSError):
            sizes[stream] = list(os.get_terminal_size(stream))
    return {"sizes": sizes, **{name: os.environ[name] for name in _VARIABLES if name in os.environ}}


@contextmanager
def imitating(screen: dict[str, Any] | None) -> Iterator[None]:
    """Make this terminal pass for that one. While recording they are the same."""
    if screen is None or screen == (here := describe_terminal()):
        yield
        return

    def get_terminal_size(stream: int = 1, /) -> os.terminal_size:
        if stream not in range(3) or (size := screen["sizes"][stream]) is None:
            raise OSError(errno.ENOTTY, os.strerror(errno.ENOTTY))
        return os.terminal_size(size)

    with ExitStack() as undo:
        undo.callback(assign(os, "get_terminal_size", get_terminal_size))
        undo.callback(_set_variables, here)
        _set_variables(screen)
        yield


def _set_variables(screen: dict[str, Any]) -> None:
    for name in _VARIABLES:
        os.environ.pop(name, None)
        if name in screen:
            os.environ[name] = str(screen[name])
