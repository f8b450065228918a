"""The kernel's layer of the seal, on Linux. It holds for C code too, and cannot be lifted."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache

VARIABLE = "OTEL_REPLAY_KERNEL_SEAL"

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_SET_NO_NEW_PRIVS, _GIVE_VERSION, _PATH_BENEATH = 38, 1, 1

# Each table gives the rights that a version of Landlock added.
_WRITE, _MAKE_OR_REMOVE, _MOVE, _TRUNCATE = 1 << 1, 0b1_1111_1111 << 4, 1 << 13, 1 << 14
_WRITING = {1: _WRITE | _MAKE_OR_REMOVE, 2: _MOVE, 3: _TRUNCATE}
_UNIX_SOCKETS = {9: 1 << 16}
_TCP_AND_UDP = {4: 1 << 1, 10: 1 << 3}
_ABSTRACT_SOCKETS_AND_SIGNALS = {6: 0b11}
_ALL_THREADS = {8: 1 << 3}
_GAPS = {1: "writes and connections", 4: "connections", 9: "Unix sockets"}


@cache
def version() -> int:
    """0 if there is no Landlock, or it is turned off."""
    if sys.platform != "linux" or os.environ.get(VARIABLE, "").lower() in ("off", "0", "false"):
        return 0
    with suppress(OSError):
        return _call(_CREATE_RULESET, None, 0, _GIVE_VERSION)
    return 0


def stops_connections() -> bool:
    return bool(_known(_TCP_AND_UDP))


def gap() -> str:
    """What to say if this kernel cannot stop everything."""
    if not (what := next((_GAPS[since] for since in _GAPS if version() < since), "")):
        return ""
    return (
        f"The kernel does not seal {what} here, so C code that otel-replay does not know could "
        "still use them."
    )


def forbid_writes(but_under: Iterable[str]) -> None:
    rights = _known(_WRITING)
    _restrict(rights, 0, 0, dict.fromkeys(but_under, rights))


def forbid_connections() -> None:
    # Any set of rules about files forbids moves between folders, unless it says otherwise.
    moves = _known({2: _MOVE})
    files, scopes = _known(_UNIX_SOCKETS) | moves, _known(_ABSTRACT_SOCKETS_AND_SIGNALS)
    if network := _known(_TCP_AND_UDP):
        _restrict(files, network, scopes, {"/": moves})


def _known(table: Mapping[int, int]) -> int:
    return sum(rights for since, rights in table.items() if version() >= since)


def _restrict(files: int, network: int, scopes: int, allowed: Mapping[str, int]) -> None:
    if not files:
        return
    handled = struct.pack("=QQQ", files, network, scopes)
    ruleset = _call(_CREATE_RULESET, handled, len(handled), 0)
    try:
        for path, rights in allowed.items():
            with suppress(OSError):  # This system lacks it, or it is a pipe.
                _allow(ruleset, path, rights)
        ctypes.CDLL(None).prctl(_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        _call(_RESTRICT_SELF, ruleset, _known(_ALL_THREADS))
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    place = os.open(path, os.O_PATH)
    try:
        fitting = rights if os.path.isdir(path) else rights & (_WRITE | _TRUNCATE)
        _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", fitting, place), 0)
    finally:
        os.close(place)


def _call(*arguments: int | bytes | None) -> int:
    wide = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*wide)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
