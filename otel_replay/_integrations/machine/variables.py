"""The environment variables that the user's code reads by name."""

import os
import sys
import threading
from collections.abc import Iterator
from functools import partial
from types import FrameType
from typing import Any

from otel_replay._core.calls import Look
from otel_replay._core.errors import ours
from otel_replay._core.text import words
from otel_replay._integrations.machine.askers import NAMES, as_bytes, quietly, recording, word_of
from otel_replay._integrations.machine.steps import Live
from otel_replay._patch.declaration import Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import Flow, passes_errors
from otel_replay._run.owner import site_of

# These read a variable for their caller.
_HELPERS = words("""
    collections.abc decouple environ.environ environs ntpath os pathlib pathlib._local platform
    posixpath starlette.config
""")
_UNAME = ("system", "node", "release", "version", "machine")


class _Listing(threading.local):
    """A copy of the environment reads each variable in turn, and must not put them all on tape."""

    latest: str | bytes | None = None
    """The name that a loop has just been given."""
    place: object = None
    """The instruction that listed them last. `dict(os.environ)` reads them from there too."""


_listing = _Listing()


def _is_the_environment(environ: Any) -> bool:
    return environ is os.environ or environ is getattr(os, "environb", None)


def _flow_for(environ: Any, key: Any, frame: FrameType) -> Flow | None:
    """None unless the user's code names a variable, in a run that records those."""
    if type(key) is not (str if environ is os.environ else bytes):
        return None
    flow = recording("environment") if _is_the_environment(environ) else None
    return flow if flow is not None and _is_users(flow, frame) else None


def _iterate(real: Any, environ: Any) -> Any:
    if not _is_the_environment(environ):
        return real(environ)
    _listing.place = _place(caller())
    return _noting(real(environ))


def _noting(names: Iterator[str]) -> Iterator[str]:
    try:
        for name in names:
            _listing.latest = name
            yield name
    finally:
        _listing.latest = None


def _place(frame: FrameType) -> object:
    while frame.f_back and site_of(frame).module == "collections.abc":
        frame = frame.f_back
    return id(frame.f_code), frame.f_lasti


def _get(real: Any, environ: Any, key: Any) -> Any:
    if (flow := _flow_for(environ, key, caller())) is None:
        return real(environ, key)
    name, is_copied = os.fsdecode(key), key == _listing.latest or _place(caller()) == _listing.place
    if is_copied or _set_by_run(flow, name) in flow.run.opened:
        return real(environ, key)

    def live() -> Any:
        try:
            return os.fsdecode(real(environ, key))
        except ours(KeyError):
            return None

    value = _found(key, _look(flow, name, live))
    return value if environ is os.environ else os.fsencode(value)


def _look(flow: Flow, name: str, live: Any) -> Any:
    return flow.run.look(flow, Look("environment", name, called=name), live)


def _change(real: Any, environ: Any, key: Any, *value: Any) -> None:
    """What the run has set itself is not read from the tape, which would hide an edit."""
    if (flow := _flow_for(environ, key, caller())) is None:
        real(environ, key, *value)
        return
    name = os.fsdecode(key)
    # To remove one that only the recorded process had is no error.
    if value or _look(flow, name, partial(os.environ.get, name)) is None or _is_set(name):
        real(environ, key, *value)
    flow.run.opened[_set_by_run(flow, name)] = None


def _is_set(name: str) -> bool:
    return quietly(os.environ.__contains__, name)


def _set_by_run(flow: Flow, name: str) -> str:
    """The key in `run.opened` that says so."""
    return f"variable {name} in {flow.within}"


@passes_errors
def _found(key: str | bytes, value: Any) -> str:
    if value is None:
        raise KeyError(key) from None
    return value if isinstance(value, str) else as_bytes(value).decode(errors="replace")


def _is_users(flow: Flow, frame: FrameType | None) -> bool:
    while frame is not None and not flow.run.owner.is_users(site := site_of(frame)):
        if site.module not in _HELPERS:
            return False
        frame = frame.f_back
    return frame is not None


def _uname(real: Any) -> Any:
    """A coding agent tells its model what system it is on. An SDK only puts that in a header."""
    asker, flow = caller(), recording("environment")
    is_direct = site_of(asker).module != "platform" and site_of(asker).role == "code"
    if flow is None or not (is_direct or _is_users(flow, asker)):
        return real()
    live = Live(real, lambda found: {name: getattr(found, name) for name in _UNAME})
    found = flow.run.look(flow, Look("environment", "platform.uname"), live)
    if live.happened:
        return live.result
    return sys.modules["platform"].uname_result(*(str(found.get(name)) for name in _UNAME))


def given_to_a_process(flow: Flow, variables: Any) -> dict[str, str]:
    """Those that the run has chosen. A replay tells the rest apart by their names.

    `variables` is None if the process inherits them all.
    """
    chosen = {name for name in list(os.environ) if _set_by_run(flow, name) in flow.run.opened}
    if variables is None:
        return {name: os.environ.get(name, "") for name in sorted(chosen)}
    own = dict(os.environ)
    if "environment" in flow.run.captures:
        flow.run.look(flow, Look("environment", NAMES), lambda: " ".join(sorted(own)))
    given = {word_of(name): word_of(value) for name, value in variables.items()}
    return {
        name: value
        for name, value in sorted(given.items())
        if (name in chosen or own.get(name) != value) and not name.upper().startswith(_TRACING)
    }


# Instrumentations add these, and only in production.
_TRACING = ("TRACEPARENT", "TRACESTATE", "BAGGAGE", "SUBPROCESS_", "SENTRY_", "_DD_")

INTEGRATIONS = [
    Integration(
        "os",
        [
            Target("os:_Environ.__getitem__", _get),
            Target("os:_Environ.__iter__", _iterate),
            *(Target(f"os:_Environ.__{how}item__", _change) for how in ("set", "del")),
        ],
        needs=["environment"],
    ),
    Integration("platform", [Target("platform:uname", _uname)], needs=["environment"]),
]
