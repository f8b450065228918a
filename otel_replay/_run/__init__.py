"""The protocols that the recorder and the replayer both implement, and the current run.

A boundary finds its run with `at_boundary()`, and hands it `live`, the way to make the real call.
The run decides whether to use that, so no boundary asks whether it is being replayed.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar, Token
from hashlib import blake2b
from threading import get_ident
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Protocol, TypeVar

from otel_replay._core.errors import ours

if TYPE_CHECKING:
    import asyncio

    from opentelemetry.trace import Span

    from otel_replay._core.calls import Call, Look
    from otel_replay._run.entry import Entry
    from otel_replay._run.owner import Owner, Place
    from otel_replay._schedule.hooks.threads import Job
    from otel_replay._schedule.protocol import Schedule
    from otel_replay._wire.redact import Rules

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
Mode = Literal["ordered", "inside", "opaque"]


class Unwind(BaseException):
    """Ends the agent's code once a replay has failed. Catching it changes nothing."""


def is_unwinding(error: BaseException | None) -> bool:
    """Whether it is `Unwind`, holds one, or was raised while one was being handled."""
    if isinstance(error, BaseExceptionGroup):
        return error.subgroup(Unwind) is not None
    return isinstance(error, Unwind) or isinstance(error and error.__context__, Unwind)


class Flow:
    """One line of execution in a run: its entry, a task, a thread or a pool job.

    An "ordered" flow takes its wake-ups in turn. One "inside" a tool is recorded but not
    ordered, since replay skips it. An "opaque" one is inside an HTTP stack and is left alone.
    """

    __slots__ = (
        "app",
        "counts",
        "id",
        "loop_time",
        "mode",
        "on_span",
        "recognised",
        "run",
        "starter",
        "thread",
        "within",
    )

    def __init__(self, run: Run, mode: Mode = "ordered", within: int | None = None) -> None:
        self.run = run
        self.mode = mode
        self.within = within
        """The number of the call in whose body this runs, if any."""
        self.id = 0
        self.recognised = False
        """On replay: its id has been checked against the tape."""
        self.app = True
        """The application's own code started it, and not a library."""
        self.thread = get_ident()
        self.starter: tuple[Flow, Callable[[], Any]] | None = None
        """For a task: the flow that made it, and a weak reference to that flow's task."""
        self.loop_time = 0.0
        self.counts: dict[str, int] = {}
        self.on_span: Callable[[Any], None] | None = None
        """Sees the spans that others start here."""

    def next_id(self, what: str) -> int:
        """A name for the next `what`, which other work in a warm or cold process cannot shift."""
        count = self.counts[what] = self.counts.get(what, 0) + 1
        digest = blake2b(f"{self.id}/{what}/{count}".encode(), digest_size=6).digest()
        return int.from_bytes(digest) | 1 << 48

    def spawn(self, what: str, app: bool = False) -> Flow:
        child = Flow(self.run, self.mode, self.within)
        child.id = self.next_id(what)
        child.app = app
        return child


class Crossing(Protocol):
    """One call through a boundary. `live` does the real thing; a replay never calls it."""

    def step(self, live: Callable[[], Any], sent: Any = None) -> Any: ...
    async def astep(self, live: Callable[[], Awaitable[Any]], sent: Any = None) -> Any: ...
    def close(self, live: Callable[[], object] | None = None) -> None: ...

    def interject(self, value: Any) -> bool:
        """During a step, store `value` as an earlier step. False if it has to wait for the end."""

    async def aclose(self, live: Callable[[], Awaitable[object]]) -> None: ...


class Run(Protocol):
    active: bool
    owner: Owner
    salt: int
    """Keeps the hashes of this run's tasks apart from those of other runs."""
    captures: frozenset[str]
    """The values of `capture`, such as "clock" and "db": what is recorded with no code change."""
    opened: dict[int | str, Any]
    """The files and pipes that it has open, by descriptor, and the processes that it started."""

    @property
    def schedule(self) -> Schedule: ...

    def open(self, flow: Flow, call: Call) -> Crossing: ...

    def expects(self, flow: Flow, call: Call) -> bool:
        """Whether the tape has a call of this kind and name next. While recording, never."""

    def fact(self, name: str, live: Callable[[], Any]) -> Any:
        """What a library has learned once per process. A recording stores it, and gives None."""

    def look(self, flow: Flow, look: Look, live: Callable[[], Any]) -> Any:
        """Read a file or a variable. A replay calls `live` only if the tape has no answer."""

    def read(self, flow: Flow, kind: str, name: str, place: Place, live: Callable[[], Any]) -> Any:
        """A clock or random value: a float, an int or a string."""

    def timer(self, flow: Flow, place: Place, delay: float) -> bool:
        """Note a delay. True if the tape knows this timer."""

    def task_starts(self, child: Flow, parent: Flow) -> None:
        """The running code of `parent` is about to make a task for `child`."""

    def watches(self, flow: Flow) -> bool:
        """Whether it matters that this flow reaches the outside."""

    def reach_outside(self, flow: Flow, what: str, frame: FrameType) -> None:
        """A connection, send, look-up or subprocess is next. `what` is empty for telemetry."""

    def note(self, text: str, spoils: str = "") -> None:
        """Something that a reader should know. `spoils` is a word for why it will not replay."""

    def fault(self, where: str, error: Exception) -> None:
        """Our own code has failed. A recording ends its tape, and a replay unwinds."""

    def see_error(self, error: BaseException) -> None:
        """The run's own code has met it. If a signal handler raised it, no replay will."""

    def flag(self, reason: str) -> None: ...

    def after_end(self, flow: Flow) -> Flow | None:
        """The flow through which work that outlived the run crosses boundaries."""


class EntryRun(Run, Protocol):
    """A run as its entry sees it."""

    @property
    def span(self) -> Span: ...

    def yielded(self, item: Any) -> None: ...
    def resumed(self, how: str, value: Any) -> None: ...
    def finish(self, value: Any, error: BaseException | None) -> None: ...


class _Process:
    begin: Callable[[Entry, tuple[Any, ...], dict[str, Any]], EntryRun | None] | None = None
    """Set by the processor. It gives None for a run that is not sampled."""
    rules: Rules | None = None
    """The application's own redaction. A replay needs the parts that cannot go on a tape."""
    cancellation_pending: Callable[[], bool] = bool
    """AnyIO keeps a cancellation from a shielded tool, but cannot from a replayed one."""
    for_replay = False
    """This process exists only to replay, so even its imports should not look for credentials."""
    seal: Flow | None = None
    """Set while a replay runs: whatever has no run of its own belongs to this flow."""


class _Thread(threading.local):
    flow: Flow | None = None
    """The flow of the pool job or thread that this thread is running."""
    leaving: Job | None = None
    """A finished job whose worker has yet to hand the result to an event loop."""
    is_worker = False
    """A daemon that a run started. It may serve later runs, and Python does not wait for it."""


PROCESS = _Process()
THREAD = _Thread()
FLOW: ContextVar[Flow | None] = ContextVar("otel_replay", default=None)


def current() -> Flow | None:
    """The flow of the running code, if it is in a run that has not ended."""
    flow = FLOW.get()
    if flow is None or not flow.run.active:
        return None
    if flow.thread != get_ident():
        # A job that runs in a copy of its parent's context is still a flow of its own.
        own = THREAD.flow
        if own and own.run is flow.run and flow.within in (None, own.within):
            return own
    return flow


def ordered() -> Flow | None:
    flow = current()
    return flow if flow is not None and flow.mode == "ordered" else None


def carried() -> Flow | None:
    """The flow to hand on to other threads. What outlives a replay stays sealed with it."""
    flow = FLOW.get()
    return flow and (current() or flow.run.after_end(flow))


def at_boundary() -> Flow | None:
    """The flow that answers for a boundary. None means that the call is simply made."""
    flow = FLOW.get()
    if flow is None:
        return PROCESS.seal
    if flow.run.active and flow.thread == get_ident():
        return flow
    return carried() or PROCESS.seal


def outside_the_run(action: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Its reads and waits are not noted, and what it starts takes nothing of the run along."""
    token = FLOW.set(None)
    try:
        return action(*args, **kwargs)
    finally:
        FLOW.reset(token)


def restore(token: Token[Any]) -> None:
    try:
        token.var.reset(token)
    except ours(ValueError):
        pass  # The collector closed an abandoned coroutine, from another context.


_CALL_STEPS: set[CodeType] = set()


def passes_errors(function: F) -> F:
    """Marks a function whose exceptions are the application's, live or from the tape."""
    _CALL_STEPS.add(function.__code__)
    return function


def came_through_a_call(error: BaseException) -> bool:
    tail = error.__traceback__
    while tail is not None and tail.tb_frame.f_code not in _CALL_STEPS:
        tail = tail.tb_next
    return tail is not None


@passes_errors
def raise_as_it_is(error: BaseException) -> NoReturn:
    """`raise` would replace its `__context__` with whatever the caller is handling."""
    context = error.__context__
    try:
        raise error
    finally:
        # Past __setattr__, which a frozen dataclass forbids.
        vars(BaseException)["__context__"].__set__(error, context or error.__context__)
        del error, context


def running_task() -> asyncio.Task[Any] | None:
    """Like `asyncio.current_task`, which raises in a thread without a running loop."""
    tasks = sys.modules.get("asyncio")
    return tasks.current_task() if tasks and tasks._get_running_loop() else None
