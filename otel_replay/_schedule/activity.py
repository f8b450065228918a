"""How long to wait for the thread that holds the baton. Recording must never block the agent."""

import time
from time import monotonic

_BETWEEN_LOOKS = 0.001
_LOOKS_WHILE_BLOCKED = 10
_MOST_LOOKS = 1000
_MOST_CPU = 0.25


class Patience:
    """It goes by the holder's own progress, not by time, so a loaded machine changes no order."""

    def __init__(self, task: int) -> None:
        self._task = task
        self._last_look = self._first_cpu = self._cpu = 0.0
        self._looks = self._blocked = 0

    def spent(self, excused: bool) -> bool:
        """True once the holder has been blocked, on a plain lock say, or has computed for long."""
        if monotonic() - self._last_look >= _BETWEEN_LOOKS:
            runnable, cpu = activity(self._task)
            if not self._looks:
                self._first_cpu = cpu
            self._blocked = 0 if runnable or excused or cpu != self._cpu else self._blocked + 1
            self._looks, self._cpu, self._last_look = self._looks + 1, cpu, monotonic()
        return (
            self._blocked >= _LOOKS_WHILE_BLOCKED
            or self._cpu - self._first_cpu >= _MOST_CPU
            or self._looks >= _MOST_LOOKS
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
