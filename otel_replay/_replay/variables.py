"""Sets the variables that `environment=` stored, which the application reads as it is imported.

A tape is untrusted. So only Python code sees them, never C code or another process, and those
that choose what code is loaded or where traffic goes are not set at all.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from typing import Any

from otel_replay._core.tape import Tape
from otel_replay._core.text import listed
from otel_replay._wire.header import SECRET_VARIABLE
from otel_replay._wire.redact.ledger import PLACEHOLDER

_CHOOSES_CODE_OR_ROUTE = re.compile(
    r"(PATH|PATHEXT|HOME|USERPROFILE|TMP|TEMP|TMPDIR|TZ|SHELL|COMSPEC|SYSTEMROOT|IFS|EDITOR|VISUAL"
    r"|PAGER|BROWSER|MPLBACKEND|VIRTUAL_ENV)"
    r"|(LD_|DYLD_|PYTHON|PYTEST_|PYDEV|DEBUGPY|COVERAGE_|OTEL_|BASH_|GIT_|SSH_|SSL|OPENSSL_|GCONV_"
    r"|NODE_OPTIONS|NODE_PATH|PERL|RUBY|JAVA_|XDG_|PIP_|UV_|CONDA).*"
    r"|.*_(PROXY|MODULES?|PLUGINS?|PRELOAD|CA_BUNDLE|LIB|LIBRARY|LIBRARY_PATH|EXECUTABLE)",
    re.IGNORECASE | re.DOTALL,
)
_MOST_NAMED = 8
_MAY_NAME_CODE = re.compile(r"(?i)(APP|BACKEND|CLASS|ENGINE|FACTORY|HANDLER|LOADER|SETTINGS)S?$")
_CODE = re.compile(r"\w+([.:]\w+)+|.*\.(py|pyc|so|dll|dylib|cfg)", re.DOTALL)


def _is_refused(name: str, value: str, live_import: bool) -> bool:
    if _CHOOSES_CODE_OR_ROUTE.fullmatch(name) or (
        _MAY_NAME_CODE.search(name) and _CODE.fullmatch(value)
    ):
        return True
    # It could send this machine's keys to a server of the tape's choosing.
    return live_import and ("://" in value or bool(re.search("(?i)HOST|URL|ENDPOINT|BASE", name)))


def _stored(tape: Tape) -> tuple[list[str], dict[str, str]]:
    """The patterns that `environment=` had, and the values of the variables that they matched."""
    values = dict(tape.header.get("at_import", {}))
    return values.pop("", "").split(), values


def notes_on_refused(tape: Tape) -> Iterator[str]:
    """For the variables that a replay never sets, if they have another value here."""
    values = _stored(tape)[1]
    names = [n for n, v in values.items() if _is_refused(n, v, False) and os.environ.get(n) != v]
    if names:
        yield (
            f"The tape's {listed(names, _MOST_NAMED)} could choose what code runs here, so the "
            "replay did not set that. If the application needs it, set it yourself."
        )


def causes_from_variables(tape: Tape) -> Iterator[str]:
    """For an application that was imported without them, as by a test."""
    values = {n: v for n, v in _stored(tape)[1].items() if not PLACEHOLDER.re.search(v)}
    if names := [n for n, v in values.items() if os.environ.get(n) != v]:
        yield (
            f"Possible cause: {listed(names, _MOST_NAMED)} had another value when the recorded "
            "process imported the application."
        )


@contextmanager
def as_at_import(tape: Tape, live_import: bool = False) -> Iterator[None]:
    patterns, values = _stored(tape)
    wanted: dict[str, str | None] = {
        name: None
        for name in os.environ
        if any(fnmatchcase(name, each) for each in patterns)
        if not SECRET_VARIABLE.fullmatch(name)
    }
    for name, value in values.items():
        is_redacted = PLACEHOLDER.re.fullmatch(value)
        wanted[name] = (is_redacted and os.environ.get(name)) or value
    wanted = {n: v for n, v in wanted.items() if not _is_refused(n, v or "", live_import)}
    before = {name: os.environ.get(name) for name in wanted}
    _set(wanted)
    try:
        yield
    finally:
        _set(before)


def _set(values: dict[str, str | None]) -> None:
    """Without `putenv`, so that C code and child processes never see them."""
    environ: Any = os.environ
    for name, value in values.items():
        with suppress(KeyError, UnicodeError):
            if value is None:
                del environ._data[environ.encodekey(name)]
            else:
                environ._data[environ.encodekey(name)] = environ.encodevalue(value)
