"""What a thread is doing, for a replay that has to tell blocked from busy. Only Linux tells."""

import _thread
import threading
import time
from pathlib import Path


def activity(native_id: int) -> tuple[bool, float]:
    """Whether a thread could run now, and the processor time that it has used."""
    if native_id == threading.get_native_id():
        return False, 0.0  # Under gevent all share one thread, and wait while the watchdog looks.
    try:
        with open(f"/proc/self/task/{native_id}/stat", "rb", buffering=0) as file:
            state = file.read().rpartition(b")")[2].split()[0]
        # The id of a thread's processor clock, as pthread_getcpuclockid makes it.
        return state in b"RD", time.clock_gettime(~native_id << 3 | 6)
    except (OSError, IndexError):
        return False, round(time.process_time(), 2)


def waits_for_input(native_id: int) -> bool:
    """Whether a thread waits on a file, a terminal or the clock, and not on another thread."""
    try:
        call = Path(f"/proc/self/task/{native_id}/wchan").read_text()
    except OSError:
        return False
    return call not in ("", "0") and "futex" not in call


def nap(seconds: float) -> None:
    """`time.sleep` is patched, and would take a turn."""
    lock = _thread.allocate_lock()
    lock.acquire()
    lock.acquire(True, seconds)
