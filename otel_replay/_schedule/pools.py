"""On replay, a pool's future starts and ends within its job's turn, and not when a worker says."""

from collections.abc import Callable
from concurrent import futures
from itertools import islice
from typing import Any


class Future(futures.Future[Any]):
    """`unfinished` are the pool's, oldest first. `starts` says if the tape has the job's start."""

    def __init__(self, unfinished: dict[Any, None], workers: int, starts: Callable[[], bool]):
        super().__init__()
        self._unfinished, self._workers, self._starts = unfinished, workers, starts

    def cancel(self) -> bool:
        """A worker takes a job a moment before its first turn, and it is too late from then on."""
        taken = self._starts() and self in list(islice(self._unfinished.copy(), self._workers))
        cancelled = not taken and super().cancel()
        if cancelled:
            self._unfinished.pop(self, None)
        return cancelled

    def fulfil(self, work: Callable[[], Any]) -> None:
        """What a pool's worker does."""
        if self.set_running_or_notify_cancel():
            try:
                result = work()
            except BaseException as error:
                self.set_exception(error)
            else:
                self.set_result(result)
            self._unfinished.pop(self, None)
