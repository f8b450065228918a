"""An application's start-up and shutdown around a replay. They run sealed, and are on no tape."""

import contextlib
from collections.abc import Iterator
from types import FrameType
from typing import NoReturn, cast

from otel_replay._core.calls import Call
from otel_replay._core.tape import Tape
from otel_replay._integrations.kinds import Absent, connection_kinds
from otel_replay._replay import seal
from otel_replay._run import Flow, Run, passes_errors
from otel_replay._run.owner import owner_of


class _SkippedCall:
    def __init__(self, name: str) -> None:
        self._result = Absent(f"what {name} gave at start-up")

    def step(self, live: object, sent: object = None) -> Absent:
        return self._result

    async def astep(self, live: object, sent: object = None) -> Absent:
        return self._result

    def close(self, live: object = None) -> None:
        pass


class _Offline:
    """As much of a run as the seal asks for: tools are skipped, and all else is refused."""

    active = False

    def __init__(self, tape: Tape) -> None:
        self.refused = ""
        self.owner = owner_of(tape)
        self.captures = frozenset(tape.header["captures"])

    def fault(self, where: str, error: Exception) -> NoReturn:
        raise error

    def watches(self, flow: Flow) -> bool:
        return True

    def after_end(self, flow: Flow) -> Flow:
        return flow

    def note(self, text: str, spoils: str = "") -> None:
        pass

    @passes_errors
    def open(self, flow: Flow, call: Call) -> _SkippedCall:
        if call.request:
            self.reach_outside(flow, f"a {call.request.method} request", None)
        for kind in connection_kinds():
            if call.kind == kind.name:
                self.reach_outside(flow, kind.title, None)
        return _SkippedCall(call.name)

    @passes_errors
    def reach_outside(self, flow: Flow, what: str, frame: FrameType | None) -> NoReturn:
        self.refused = self.refused or what
        raise ConnectionRefusedError(f"otel-replay stopped {what or 'an export'}.")


class SealedStartUp:
    """What an entry's kind is given to set up a replay: see `kinds.StartUp`."""

    def __init__(self, tape: Tape) -> None:
        self.tape, self._offline = tape, _Offline(tape)
        self.notes: list[str] = []
        self._held = contextlib.ExitStack()

    @property
    def refused(self) -> str:
        return self._offline.refused

    @contextlib.contextmanager
    def sealed(self) -> Iterator[None]:
        with self._held:
            self._seal()
            yield

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        """Inside `sealed`: makes way for the replay, which has a seal of its own."""
        self._held.close()
        try:
            yield
        finally:
            self._seal()

    def _seal(self) -> None:
        stray = Flow(cast(Run, self._offline), "opaque")
        self._held.enter_context(seal.sealed(stray, self.tape))

    def incomplete(self, why: str) -> None:
        self.notes.append(
            f"The application's start-up {why}, so the request ran without the rest of it. Make "
            "what endpoints need at import, or put @tool on the start-up function that connects."
        )
