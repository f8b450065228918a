"""How long to wait for the thread that holds the baton. Recording must never block the agent."""

import sys
import time
from time import monotonic
from typing import Any

_BETWEEN_LOOKS = 0.001
_LOOKS_WHILE_BLOCKED = 10
_LOOKS_WHILE_BUSY = 25
_LOOKS_WHILE_STARVED = 1000


class Patience:
    """It counts looks at the holder, not time, so that a loaded machine changes no order."""

    def __init__(self, thread: int | None, task: int) -> None:
        self._thread, self._task = thread or 0, task
        self._last_look = 0.0
        self._seen: Any = None
        self._blocked = self._busy = self._starved = 0

    def spent(self) -> bool:
        """True once the holder has been blocked, on a plain lock say, or has computed for long."""
        if monotonic() - self._last_look >= _BETWEEN_LOOKS:
            runnable, cpu = activity(self._task)
            frame = sys._current_frames().get(self._thread)
            seen = cpu, id(frame), frame and frame.f_lasti
            if seen != self._seen:
                self._seen, self._blocked, self._busy = seen, 0, self._busy + 1
            elif runnable:
                self._starved += 1
            else:
                self._blocked += 1
            self._last_look = monotonic()
        return (
            self._blocked >= _LOOKS_WHILE_BLOCKED
            or self._busy >= _LOOKS_WHILE_BUSY
            or self._starved >= _LOOKS_WHILE_STARVED
        )


def activity(task: int) -> tuple[bool, float]:
    """Whether a thread could run now, and the processor time that it has used."""
    try:
        with open(f"/proc/self/task/{task}/stat", "rb", buffering=0) as file:
            fields = file.read().rpartition(b")")[2].split()
        return fields[0] in b"RD", (int(fields[11]) + int(fields[12])) / 100
    except (OSError, IndexError):  # Only Linux tells.
        return False, round(time.process_time(), 2)
