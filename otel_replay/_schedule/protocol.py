"""What the hooks ask of a schedule. They are the same hooks in both modes."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop as Loop
    from concurrent.futures import Future
    from contextvars import Context
    from threading import Thread
    from types import FrameType

    from otel_replay._run import Flow
    from otel_replay._run.owner import Owner, Place
    from otel_replay._schedule.hooks.threads import Job
    from otel_replay._schedule.loop_queue import LoopQueue

Ready = Callable[[], bool]


def at_once() -> bool:
    return True


def never() -> bool:
    return False


def spawn_at(owner: Owner, parent: Flow, kind: str, place: Place, name: str) -> Flow:
    """The flow of a new task or job. A recording and its replay must give it the same id."""
    return parent.spawn(f"{kind} {owner.library_of(place.site)} {name}", place.role == "app")


@dataclass(slots=True, eq=False)
class Wake:
    """Something that will let a task or thread go on."""

    key: int
    what: str
    flow: int = -1
    ready: Ready = at_once
    """Whether what it waits for has happened. For a timer or a sleep, `never`."""
    delay: float | None = None
    """Set if time alone can end the wait."""
    known: bool = False
    """The tape has its timer, so it fires only if the tape says that it did."""
    place: Place | None = None
    ends_alone: bool = False
    """It waits for threads to end, which they will even if the run is stopped."""
    apps_job: str = ""
    """The name of the job that it starts, if the application's own code handed that over."""
    hurry: Callable[[], None] | None = None
    """Makes room for a job that waits for a worker."""
    obsolete: Ready = never
    """True once nobody wants the job any more."""
    queue: LoopQueue | None = None
    action: Callable[[], object] | None = None
    """What delivers it on its event loop. A thread needs none."""
    timed_out: bool = False
    cancels: int = 1
    """How many cancellations its task can be given while it waits."""

    @property
    def is_apps(self) -> bool:
        """The application's own code waits for it."""
        return self.place is not None and self.place.role == "app"

    @property
    def has_timeout_compared(self) -> bool:
        """Its turn holds its timeout, for a replay to compare. A sleep's delay is a read."""
        return self.is_apps and self.ready is not never


class Callback(NamedTuple):
    """What is to be put on an event loop. `schedule` really does so, with any function."""

    loop: Loop
    function: Any
    args: tuple[Any, ...]
    context: Context | None
    schedule: Callable[[Any], Any]


class Scarce(Protocol):
    """What only one thread can have, and others wait for in C."""

    @property
    def ends_alone(self) -> bool:
        """Whoever has it gives it up, even if the run is stopped."""

    @property
    def is_free(self) -> Callable[[], Any]: ...
    def is_own(self) -> bool: ...
    def take(self, timeout: float) -> bool: ...


class Schedule(Protocol):
    """Where a method takes `live`, a recorder calls that, and a replay does without."""

    closed: bool

    def spawn(self, parent: Flow, kind: str, place: Place, name: str) -> Flow:
        """The flow of a new task or job."""

    def flow_for_callback(self, parent: Flow) -> Flow | None:
        """That of a future's callback, which may be called on any thread."""

    def seen(self) -> None:
        """This thread has come to the end of a stretch of the run's own code."""

    def go_on(self, wake: Wake) -> None:
        """Others may have run while this thread did something that is not on the tape.

        It is a turn only if the wake-up was `ready` at this point in the recording.
        """

    def wait(self, wake: Wake, live: Ready, waiting: AbstractContextManager[Ready]) -> bool:
        """Block, and give False if time ran out. Within `waiting`, a replay can poll instead."""

    def acquire(self, flow: Flow, frame: FrameType, wanted: Scarce, timeout: float) -> bool:
        """Take a covered lock or an item of a covered queue. A negative timeout is none."""

    def sleep_inside(self, delay: float) -> float:
        """How long a sleep inside a tool really takes."""

    def expect_job(self, start: Wake) -> None: ...
    def drop_job(self, start: Wake) -> None: ...
    def start_job(self, start: Wake) -> bool: ...
    def end_job(self, start: Wake) -> None: ...
    def submit(
        self, job: Job, pool: Any, submit: Callable[[Any], Any], work: Any
    ) -> Future[Any]: ...
    def cancel_queued(self, pool: Any) -> bool:
        """False if the pool must spare what it has queued, since one of those jobs has to run."""

    def thread_ends(self, thread: Thread) -> None: ...

    def has_ended(self, thread: Thread) -> bool:
        """On replay a thread gives up its turn a moment before it dies, and the next may look."""

    async def await_in_turn(self, wake: Wake, live: Callable[[], Awaitable[object]]) -> None: ...

    async def await_resumption(self, wake: Wake) -> None:
        """The consumer of a generator entry asks for more, after however long."""

    def call_soon(self, callback: Callback) -> Any: ...
    def call_at(self, wake: Wake, when: Callable[[], float], callback: Callback) -> Any: ...
    def post(self, wake: Wake, callback: Callback) -> Any: ...
    def run_loop(self, loop: Loop, key: int, live: Callable[[], object]) -> None: ...
    def stop_loop(self, loop: Loop, live: Callable[[], object]) -> None: ...

    def join_loop(
        self, loop: Loop, keys: Callable[[], int], cancel: Callable[[], object]
    ) -> Callable[[], None]:
        """The entry runs on this loop. Gives what to call when it is cancelled from outside."""

    def create_task(
        self, key: int, live: Callable[[], Any], loop: Loop, coro: Any, options: dict[str, Any]
    ) -> Any: ...
    def create_future(self, key: int, live: Callable[[], Any], loop: Loop) -> Any: ...

    def keep_hash(self, key: int, future: Any) -> None:
        """For a future whose class is written in Python."""

    def in_set_order(self, flow: Flow, awaitables: Iterable[Any]) -> Iterator[Any]:
        """For code that starts coroutines in the order of a set."""
