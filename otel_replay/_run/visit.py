"""Runs a block of code in another flow, and under another span."""

from typing import Any

from opentelemetry import context as otel_context

from otel_replay._run import FLOW, Flow, restore


class Visit:
    """A signal handler can interrupt `with`, so the caller calls `mend` after any exception.

    It is no generator: one that was interrupted would reset the variables whenever it is freed.
    """

    __slots__ = ("_flow", "_outer", "_tokens", "context")

    def __init__(self, flow: Flow, context: otel_context.Context | None) -> None:
        self._flow = flow
        self.context = context
        """Afterwards, the one that the code has left: a generator may have opened a span."""
        self._outer: tuple[Flow | None, otel_context.Context] | None = None

    def __enter__(self) -> None:
        self._outer = FLOW.get(), otel_context.get_current()
        self._tokens = FLOW.set(self._flow), self.context and otel_context.attach(self.context)

    def __exit__(self, *_: object) -> None:
        attached: Any
        token, attached = self._tokens
        restore(token)
        if attached:
            self.context = otel_context.get_current()
            otel_context.detach(attached)
        self._outer = None

    def mend(self) -> None:
        if self._outer is not None:
            FLOW.set(self._outer[0])
            otel_context.attach(self._outer[1])
