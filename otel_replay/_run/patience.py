"""How long to wait for the thread that holds the baton. Recording must never block the agent."""

import time
from time import monotonic

_BETWEEN_LOOKS = 0.001
_LOOKS_WHILE_BLOCKED = 10
_LOOKS_WHILE_BUSY = 50
_LOOKS_WHILE_STARVED = 1000


class Patience:
    """It counts looks at the holder, not time, so that a loaded machine changes no order."""

    def __init__(self, task: int) -> None:
        self._task = task
        self._last_look = self._cpu = 0.0
        self._blocked = self._busy = self._starved = 0

    def spent(self, excused: bool) -> bool:
        """True once the holder has been blocked, on a plain lock say, or has computed for long."""
        if monotonic() - self._last_look >= _BETWEEN_LOOKS:
            runnable, cpu = activity(self._task)
            if cpu != self._cpu:
                self._cpu, self._blocked, self._busy = cpu, 0, self._busy + 1
            elif runnable or excused:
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
            state = file.read().rpartition(b")")[2].split()[0]
        # The id of a thread's processor clock, as pthread_getcpuclockid makes it.
        return state in b"RD", time.clock_gettime(~task << 3 | 6)
    except (OSError, IndexError):  # Only Linux tells.
        return False, round(time.process_time(), 2)
