"""The pipes of a `Popen`, for code that reads and writes them itself."""

from collections.abc import Callable
from typing import Any

from otel_replay._core.calls import End, Later
from otel_replay._integrations.machine.askers import as_bytes, readable
from otel_replay._integrations.machine.commands import Child
from otel_replay._integrations.machine.descriptors import Watched
from otel_replay._run import Crossing, Flow, passes_errors


class Pipe(Watched):
    def __init__(self, flow: Flow, descriptor: int, child: Child, name: str) -> None:
        super().__init__(flow, descriptor)
        self._child, self._name = child, name
        self._streams: dict[int | None, Crossing] = {}
        """What is read is one call with many steps, since a secret may span two of them."""
        self._left = b""

    @passes_errors
    def read(self, size: int, really: Callable[[int], Any]) -> Any:
        def live() -> Any:
            data = really(size)
            return End() if data == b"" else data and readable(data)

        while size and not self._left:  # Redaction empties the pieces that a secret filled.
            if (flow := self._child.flow()) is None:
                return really(size)
            piece = self._stream(flow).step(live)
            if type(piece) is End:
                self._streams.pop(flow.within).close()
                return b""
            if piece is None:  # It does not block.
                return None
            self._left = as_bytes(piece)
        taken, self._left = self._left[:size], self._left[size:]
        return taken

    def _stream(self, flow: Flow) -> Crossing:
        if flow.within not in self._streams:
            crossing = flow.run.open(flow, self._child.call(self._name))
            self._streams[flow.within] = crossing
            crossing.step(lambda: Later("generator"))
        return self._streams[flow.within]

    def write(self, data: Any, really: Callable[[Any], Any]) -> Any:
        if (flow := self._child.flow()) is None:
            return really(data)
        content = bytes(data)

        def live() -> Any:
            count = really(data)
            return "all" if count == len(content) else count

        count = self._child.cross(flow, self._name, live, input=readable(content))
        return len(content) if count == "all" else count

    def close(self, really: Callable[[], Any]) -> None:
        really()
        while self._streams:
            self._streams.popitem()[1].close()
