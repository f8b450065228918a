"""Keeps the spans that carry a large tape from crowding the SDK's export queue.

A full `BatchSpanProcessor` drops its oldest spans, which may be the application's own. So those
that hold nothing but payload wait here while the queue is busy, and a thread hands them over as it
empties. Flushing or shutting down the SDK's processor hands over the rest first.
"""

import _thread
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import Context, ContextVar, copy_context
from functools import partial, wraps
from typing import Any, NamedTuple

from opentelemetry import trace
from opentelemetry.context import Context as TraceContext
from opentelemetry.sdk.trace import SpanProcessor
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_replay._core import spans as names
from otel_replay._core.content_coding import Uninspectable
from otel_replay._core.errors import ours
from otel_replay._patch.additions import assignment
from otel_replay._patch.declaration import Integration
from otel_replay._run.log import log, warn_once

MOST_WAITING = 64 * 2**20
"""Characters of payload, for the whole process."""
_SMALL = 6000
_DEEPEST = 8
_PAUSE = 0.02
_PATIENCE_MS = 30_000
_flushing = ContextVar("otel_replay_flushing", default=False)


class _Queue(NamedTuple):
    processor: Any
    spans: deque[Any]
    share: int
    """How far we fill it: by a batch at least, so that the exporter need never wait for us."""


def _batch_processors(holder: Any, depth: int = 0) -> Iterator[Any]:
    """Applications and stores' SDKs wrap tracers and processors in their own."""
    for held in list(getattr(holder, "__dict__", {}).values()) if depth < _DEEPEST else ():
        for each in held if type(held) in (tuple, list) else [held]:
            if issubclass(type(each), BatchSpanProcessor):
                yield each
            elif issubclass(type(each), (SpanProcessor, trace.Tracer)):
                yield from _batch_processors(each, depth + 1)


def _queues_of(tracer: Any) -> list[_Queue]:
    found = []
    for processor in _batch_processors(tracer):
        # In newer SDKs an inner object holds these, under private names.
        inner, prefix = getattr(processor, "_batch_processor", None), "_"
        if inner is None:
            inner, prefix = processor, ""
        spans = getattr(inner, f"{prefix}queue", None)
        if isinstance(spans, deque) and (size := spans.maxlen):
            batch = getattr(inner, f"{prefix}max_export_batch_size", 0)
            found.append(_Queue(processor, spans, max(size // 4, min(batch, size // 2), 1)))
    return found


class _Parcel(NamedTuple):
    """The parts of one frame that are yet to become spans."""

    parts: deque[dict[str, str]]
    queues: list[_Queue]
    make_span: Callable[[dict[str, str]], None]
    size: int

    def send_what_fits(self) -> bool:
        """Whether that was all."""
        while self.parts and all(len(each.spans) < each.share for each in self.queues):
            self.make_span(self.parts.popleft())
        return not self.parts


def _make_span(tracer: Any, parent: TraceContext, at: int, part: dict[str, str]) -> None:
    tracer.start_span(names.PART_SPAN_NAME, parent, attributes=part, start_time=at).end(at)


class _Outbox:
    def __init__(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        """Also in a forked child: its parent sends what waits, and may have held the lock."""
        self._parcels: deque[_Parcel] = deque()
        # Runs never take it, and a signal handler may flush in the middle of a flush.
        self._sending = _thread.RLock()
        self._feeding = _thread.allocate_lock()

    def check_room(self, size: int) -> None:
        """Ends the tape of a large frame if too much waits. Small ones mostly ride on a call."""
        waiting = sum(each.size for each in self._parcels.copy()) if size > _SMALL else 0
        if waiting > MOST_WAITING:
            raise Uninspectable(
                f"{MOST_WAITING >> 20} MiB of tapes already wait for the exporter, which is too "
                "slow or cannot reach its endpoint. The agent is not affected."
            )

    def send(
        self, tracer: Any, parent: trace.Span, parts: Iterable[dict[str, str]], size: int
    ) -> None:
        """Makes each part a child span of `parent`, now or later. It never waits."""
        make = partial(_make_span, tracer, trace.set_span_in_context(parent), time.time_ns())
        # A small frame, such as most runs' first, adds no more to the queue than a call does.
        parcel = _Parcel(deque(parts), _queues_of(tracer) if size > _SMALL else [], make, size)
        if not parcel.send_what_fits():
            # Other processors may label a span from the context that it starts in.
            context = copy_context()
            later = parcel._replace(make_span=lambda part: context.copy().run(make, part))
            self._parcels.append(later)
            if self._feeding.acquire(blocking=False):
                try:
                    # `Thread.start` would wait until it runs.
                    _thread.start_new_thread(self._feed, ())
                except RuntimeError:  # No thread is to be had. The next flush sends them.
                    self._feeding.release()

    def _feed(self) -> None:
        while True:
            while self._send_what_fits():
                time.sleep(_PAUSE)
            self._feeding.release()
            # A parcel that came just now found the lock held.
            if not self._parcels or not self._feeding.acquire(blocking=False):
                return

    def _send_what_fits(self) -> _Parcel | None:
        """Gives the first parcel that has to wait on."""
        with self._sending:
            while self._parcels:
                parcel = self._parcels[0]
                try:
                    if not parcel.send_what_fits():
                        return parcel
                except ours(Exception) as error:  # Another processor's.
                    warn_once("outbox", f"lost a part of a tape: {type(error).__name__}.")
                if self._parcels and self._parcels[0] is parcel:
                    self._parcels.popleft()
        return None

    def flush(self, timeout_millis: float | None = None) -> bool:
        """Whether all has been handed to the SDK in that time."""
        if not self._parcels or _flushing.get():
            return True
        patience = _PATIENCE_MS if timeout_millis is None else timeout_millis
        return Context().run(self._flush, patience / 1000)  # A run may be what flushes.

    def _flush(self, seconds: float) -> bool:
        _flushing.set(True)
        deadline = time.monotonic() + seconds
        while parcel := self._send_what_fits():
            if time.monotonic() > deadline:
                return False
            # The thread must not refill a queue meanwhile: the SDK exports until it is empty.
            with self._sending:
                for each in parcel.queues:
                    each.processor.force_flush()
        return True

    def flush_for_good(self) -> None:
        if not self.flush():
            log.warning(
                "otel-replay: tracing shuts down with parts of large tapes unsent, since its "
                "exporter took more than %g seconds. Those tapes are incomplete.",
                _PATIENCE_MS / 1000,
            )
            self._parcels.clear()


OUTBOX = _Outbox()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=OUTBOX.start_afresh)


def _before_flush(real: Callable[..., bool]) -> Callable[..., bool]:
    @wraps(real)
    def force_flush(self: Any, *args: Any, **kwargs: Any) -> bool:
        is_whole = OUTBOX.flush(args[0] if args else kwargs.get("timeout_millis"))
        return real(self, *args, **kwargs) and is_whole

    return force_flush


def _before_shutdown(real: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(real)
    def shutdown(self: Any, *args: Any, **kwargs: Any) -> Any:
        OUTBOX.flush_for_good()
        return real(self, *args, **kwargs)

    return shutdown


_PROCESSOR = "opentelemetry.sdk.trace.export:BatchSpanProcessor"
INTEGRATIONS = [
    Integration(
        "opentelemetry.sdk.trace.export",
        [
            assignment(f"{_PROCESSOR}.force_flush", _before_flush, "kept off the tape"),
            assignment(f"{_PROCESSOR}.shutdown", _before_shutdown, "kept off the tape"),
        ],
    )
]
