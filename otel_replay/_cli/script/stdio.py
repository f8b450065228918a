"""A script's standard streams: what it reads is a boundary, and what it prints is its outcome."""

import hashlib
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from otel_replay._boundaries.tool import intercept
from otel_replay._cli.script.terminal import drawn, redraws, unseen
from otel_replay._run import ordered
from otel_replay._run.owner import Owner, site_of

_MOST_KEPT = 4 * 2**20
_ON_BEHALF = ("click", "otel_replay", "rich", "typer")
"""What these packages write counts as the script's. We flush its buffers and run its pool jobs."""


class Printed:
    def __init__(self, terminal: list[bool], as_drawn: bool) -> None:
        """`as_drawn` keeps what a terminal would show in the end. Format 1 has the raw text."""
        self.stdout = _Written(terminal[1], as_drawn)
        self.stderr = _Written(terminal[2], as_drawn)

    def describe(self) -> dict[str, Any]:
        texts = {"stdout": self.stdout.text(), "stderr": self.stderr.text()}
        return {name: _bounded(text) for name, text in texts.items() if text}


class _Written:
    def __init__(self, is_terminal: bool, may_draw: bool) -> None:
        self._pieces: list[str] = []
        self.may_draw, self._draws = may_draw, may_draw and is_terminal

    def append(self, text: str) -> None:
        self._draws = self._draws or (self.may_draw and redraws(text))
        self._pieces.append(text)

    def pass_over(self, text: str) -> None:
        """Text that is not compared. On a terminal it still moves the cursor."""
        if self._draws:
            self._pieces.append(unseen(text))

    def text(self) -> str:
        return drawn("".join(self._pieces)) if self._draws else "".join(self._pieces)


def _bounded(text: str) -> Any:
    if len(text) <= _MOST_KEPT:
        return text
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
    return {"characters": len(text), "sha256": digest}


class _Stream:
    def __init__(self, stream: Any, terminal: bool) -> None:
        self._stream, self._terminal = stream, terminal

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def isatty(self) -> bool:
        return self._terminal

    def close(self) -> None:
        """The command has yet to print its own report."""

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class _Output(_Stream):
    def __init__(self, stream: Any, terminal: bool, kept: _Written, libraries: bool) -> None:
        super().__init__(stream, terminal)
        self._kept, self._libraries = kept, libraries

    @property
    def buffer(self) -> "_Output":
        return _Output(self._stream.buffer, self._terminal, self._kept, self._libraries)

    def write(self, content: Any) -> Any:
        written = self._stream.write(content)
        self._keep(content, sys._getframe().f_back)
        return written

    def writelines(self, lines: Any) -> None:
        for line in lines:
            self._stream.write(line)
            self._keep(line, sys._getframe().f_back)

    def _keep(self, content: Any, frame: FrameType | None) -> None:
        text = content if isinstance(content, str) else str(content, "utf-8", "surrogateescape")
        # Replay skips a tool's body, and so what that prints.
        if frame is None or (flow := ordered()) is None:
            self._kept.pass_over(text)
            return
        owner = flow.run.owner
        if self._kept.may_draw and (asker := _on_behalf_of(frame, owner)):
            self._kept.pass_over(text)
            frame = asker
            if site_of(asker).package != "logging":
                return
        site = site_of(frame)
        if site.package == "logging":  # Its lines hold the real time, so the message stands in.
            record = frame.f_locals.get("record")
            if isinstance(record, logging.LogRecord) and _is_logged_by_script(record, frame, owner):
                self._kept.append(f"{record.levelname} {getattr(record, 'message', '')}\n")
        elif site.package in _ON_BEHALF or (
            owner.is_users(site) or (self._libraries and site.role not in ("plumbing", "debugger"))
        ):
            self._kept.append(text)


def _on_behalf_of(frame: FrameType | None, owner: Owner) -> FrameType | None:
    """The logger, warning or span exporter on whose behalf a library such as Rich writes."""
    while frame is not None and not owner.is_users(site := site_of(frame)):
        is_logged = site.package == "logging" and "record" in frame.f_code.co_varnames
        if is_logged or site.package == "warnings" or site.module.startswith("opentelemetry.sdk."):
            return frame
        frame = frame.f_back
    return None


def _is_logged_by_script(record: logging.LogRecord, frame: FrameType | None, owner: Owner) -> bool:
    while frame is not None and frame.f_code.co_filename != record.pathname:
        frame = frame.f_back
    return frame is not None and owner.is_users(site_of(frame))


class _Input(_Stream):
    @property
    def buffer(self) -> "_Input":
        return _Input(self._stream.buffer, self._terminal)

    def _read(self, how: str, size: int) -> Any:
        return intercept("stdin", how, lambda: getattr(self._stream, how)(size), input=size)

    def read(self, size: int = -1) -> Any:
        return self._read("read", size)

    def read1(self, size: int = -1) -> Any:
        return self._read("read1", size)

    def readline(self, size: int = -1) -> Any:
        return self._read("readline", size)

    def readlines(self, size: int = -1) -> Any:
        return self._read("readlines", size)

    def __iter__(self) -> "_Input":
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration


@contextmanager
def captured(terminal: list[bool], as_drawn: bool) -> Iterator[Printed]:
    printed = Printed(terminal, as_drawn)
    streams = (sys.stdin, sys.stdout, sys.stderr)
    vars(sys).update(
        stdin=_Input(sys.stdin, terminal[0]),
        stdout=_Output(sys.stdout, terminal[1], printed.stdout, libraries=True),
        # Warnings and tracebacks go there, with paths that differ by machine.
        stderr=_Output(sys.stderr, terminal[2], printed.stderr, libraries=False),
    )
    try:
        yield printed
    finally:
        sys.stdout.flush()
        sys.stdin, sys.stdout, sys.stderr = streams
