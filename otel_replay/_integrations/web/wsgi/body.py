"""A request's body as a boundary: each read of `wsgi.input` is a step."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from otel_replay._core.calls import End
from otel_replay._core.tape import Tape
from otel_replay._integrations.web.messages import open_body
from otel_replay._run import Crossing, ordered

_PAST_THE_TAPE = ("getvalue", "peek", "read1", "readinto1", "seek")


class Input:
    """Passes each read on to the server. gunicorn's own stream takes the size by name too."""

    def __init__(self, environ: dict[str, Any], stream: Any) -> None:
        self._stream, self._method = stream, environ["REQUEST_METHOD"]
        self._headers = [
            ("content-type", environ.get("CONTENT_TYPE", "")),
            ("content-encoding", environ.get("HTTP_CONTENT_ENCODING", "")),
        ]
        length = str(environ.get("CONTENT_LENGTH", ""))
        self._left = int(length) if length.isdecimal() and len(length) < 20 else None
        self._crossing: Crossing | None = None
        self._ended = False

    @staticmethod
    def of(environ: dict[str, Any]) -> "Input":
        stream = environ.get("wsgi.input")
        return stream if isinstance(stream, RecordedInput) else Input(environ, stream)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._stream, name)
        if name in _PAST_THE_TAPE and (flow := ordered()):
            flow.run.note(f"The run used wsgi.input.{name}, which is not recorded.", "unhooked")
        return found

    def read(self, *args: Any, **named: Any) -> Any:
        size = (*args, *named.values())
        live = partial(self._stream.read, *size)
        return self._take(live, size, to_the_end=size in ((), (None,), (-1,)))

    def readline(self, *args: Any, **named: Any) -> Any:
        size = (*args, *named.values())
        return self._take(partial(self._stream.readline, *size), size, to_the_end=False)

    def readlines(self, *hint: Any, **named: Any) -> list[bytes]:
        return list(self)

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> Any:
        if not (line := self.readline()):
            raise StopIteration
        return line

    def _take(self, live: Callable[[], bytes], size: tuple[Any, ...], to_the_end: bool) -> Any:
        if self._ended or size == (0,) or ordered() is None:
            return live()
        data = self._step(live)
        if self._left is not None:
            self._left -= len(data)
        if to_the_end or not data or self._left == 0:
            # A body that breaks off before its stated length ends with an empty chunk.
            self._step(bytes if self._left else End)
            self.end()
        return data

    def _step(self, live: Callable[[], Any]) -> Any:
        if self._crossing is None:
            if (flow := ordered()) is None:
                return live()
            headers = [pair for pair in self._headers if pair[1]]
            self._crossing = open_body(flow, self._method, headers)
        return self._crossing.step(live)

    def end(self) -> None:
        crossing, self._crossing, self._ended = self._crossing, None, True
        if crossing is not None:
            crossing.close()


class RecordedInput(Input):
    """Redaction changes the sizes of chunks, so reads are served from a buffer that steps fill."""

    def __init__(self, environ: dict[str, Any], tape: Tape) -> None:
        super().__init__(environ, io.BufferedReader(_Raw(self._next_chunk)))
        steps = next((event.steps for event in tape.events if event.kind == "request"), ())
        self._sizes = [len(step.data) for step in steps if step.type == "chunk"]
        last = steps[-1].type if steps else None
        self.whole_size = sum(self._sizes) if last == "end" else None
        self._has_end = last == "end" or (last == "chunk" and not self._sizes[-1])
        self._sizes.reverse()
        self._unread = sum(self._sizes)

    def _take(self, live: Callable[[], bytes], size: tuple[Any, ...], to_the_end: bool) -> Any:
        return live()

    def _next_chunk(self) -> bytes:
        data = b""
        while not self._ended and (not data or (self._has_end and not self._unread)):
            if type(chunk := self._step(End)) is End:
                self.end()
                break
            data, self._unread = data + chunk, self._unread - self._sizes.pop()
            if self._has_end and not self._sizes:
                self.end()
        return data


class _Raw(io.RawIOBase):
    def __init__(self, next_chunk: Callable[[], bytes]) -> None:
        self._next_chunk, self._held = next_chunk, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        held = self._held or memoryview(self._next_chunk())
        size = min(len(buffer), len(held))
        buffer[:size], self._held = held[:size], held[size:]
        return size
