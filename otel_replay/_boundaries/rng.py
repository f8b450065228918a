"""Random numbers and ids, with no change to the code that draws them."""

import os
import random
import re
import sys
import tempfile
import uuid
import zlib
from collections.abc import Callable
from functools import lru_cache
from types import FrameType
from typing import Any

from otel_replay._patch.declaration import Target
from otel_replay._patch.guard import caller
from otel_replay._patch.rebinding import redirect, replace_function, replace_method
from otel_replay._run import FLOW, Flow, current
from otel_replay._run.owner import Place

_SHARED = vars(random)["_inst"]
_UUID = vars(uuid)
_native_bits = random.Random.getrandbits
_EXACT = 2**53


def _reading(frame: FrameType) -> tuple[Flow, Place] | None:
    flow = current()
    if flow is None or flow.mode == "opaque":
        return None
    place = flow.run.owner.reader(frame)
    return (flow, place) if place else None


def draw(frame: FrameType, name: str, live: Callable[[], Any]) -> Any:
    """A float, a small int or a string through the tape, for the code in `frame`."""
    flow = current()
    if flow is None or flow.mode == "opaque" or "rng" not in (run := flow.run).captures:
        return live()
    if (place := run.owner.reader(frame)) is None:
        return live()
    via = place.via
    return run.read(flow, "rng", _through(via, name) if via else name, place, live)


@lru_cache(maxsize=1024)
def _through(helper: str, name: str) -> str:
    return f"{helper}/{name}" if helper.isidentifier() and not helper.startswith("_") else name


def _apart(real: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """What `real` reads in turn is part of its one value."""
    token = FLOW.set(None)
    try:
        return real(*args, **kwargs)
    finally:
        FLOW.reset(token)


def _needs_no_tape(generator: random.Random) -> bool:
    """Outside a run, or seeded within this one."""
    flow = FLOW.get()
    if flow is None or flow.mode == "opaque":
        return True
    return getattr(generator, "_otel_replay_seeded", None) == flow.run.salt


def _seed(real: Any) -> Any:
    def seed(self: random.Random, a: Any = None, *args: Any, **kwargs: Any) -> None:
        flow = current()
        if flow is not None and self is not _SHARED:
            vars(self)["_otel_replay_seeded"] = None if a is None else flow.run.salt
        real(self, a, *args, **kwargs)
        if flow is not None and self is _SHARED and isinstance(a, int | float | str | bytes):
            # Other runs draw from it too, so its values come from the tape whatever the seed.
            mark = hash(a) if isinstance(a, int | float) else zlib.crc32(repr(a).encode())
            if draw(sys._getframe(1), "seed", lambda: mark % 2**16) != mark % 2**16:
                flow.run.note("random.seed() got another value than in the recording.", "seed")

    return seed


def _random(real: Any) -> Any:
    def random(self: Any) -> Any:
        if _needs_no_tape(self):
            return real(self)
        return draw(sys._getframe(1), "random", lambda: real(self))

    return random


def _getrandbits(real: Any) -> Any:
    def getrandbits(self: Any, k: int, /) -> Any:
        if _needs_no_tape(self):
            return real(self, k)
        if k <= 53:
            return draw(sys._getframe(1), f"bits({k})", lambda: real(self, k))
        return int(draw(sys._getframe(1), f"bits({k})", lambda: f"{real(self, k):x}"), 16)

    return getrandbits


def _randbelow(real: Any) -> Any:
    """One read for each whole number, as the caller gets it, and not its rejected bits."""

    def randbelow(self: Any, n: int) -> Any:
        if _needs_no_tape(self) or n <= 0:
            return real(self, n)
        frame = sys._getframe(1)
        if n >= _EXACT:
            digits = draw(frame, f"bits({n.bit_length()})", lambda: f"{_below(real, self, n):x}")
            return int(digits, 16) % n
        low = _range_start(frame)
        drawn = draw(frame, _range_name(low, n), lambda: low + _below(real, self, n))
        # A stand-in knows nothing of the range.
        return (drawn - low if isinstance(drawn, int) else zlib.crc32(str(drawn).encode())) % n

    return randbelow


def _below(real: Any, generator: random.Random, n: int) -> Any:
    if generator is not _SHARED or "getrandbits" in vars(generator):
        return _apart(real, generator, n)
    # As `real` draws it, but past our `getrandbits`, which saves a quarter of the read's cost.
    while (drawn := _native_bits(generator, n.bit_length())) >= n:
        pass
    return drawn


@lru_cache(maxsize=256)
def _range_name(low: int, n: int) -> str:
    return f"{low}..{low + n - 1}"


def _range_start(frame: FrameType) -> int:
    function, start = frame.f_code.co_name, 0
    if function == "randint":
        start = frame.f_locals.get("a", 0)
    elif function == "randrange" and (given := frame.f_locals).get("istep") == 1:
        start = given.get("istart", 0)
    return start if type(start) is int and abs(start) < _EXACT else 0


def _gauss(real: Any) -> Any:
    # It makes two values at a time, and another run may have left one behind.
    def gauss(self: Any, mu: float = 0.0, sigma: float = 1.0) -> Any:
        if _needs_no_tape(self):
            return real(self, mu, sigma)
        return mu + sigma * draw(sys._getframe(1), "gauss", lambda: _apart(real, self, 0.0, 1.0))

    return gauss


def uuid_maker(path: str, *, optional: bool = False) -> Target:
    """A function that makes a UUID from the time, the machine or native code."""
    name = re.split("[:.]", path)[-1]

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        made: list[Any] = []

        def live() -> str:
            made.append(_apart(real, *args, **kwargs))
            return str(made[0])

        drawn = draw(caller(), name, live)
        return made[0] if made else uuid.UUID(drawn)

    return Target(path, hook, optional=optional)


def uuid_through_tape(real: Any) -> Any:
    """For a function that makes a UUID from the time, the machine or native code."""

    def make(*args: Any, **kwargs: Any) -> Any:
        if FLOW.get() is None:
            return real(*args, **kwargs)
        drawn = draw(sys._getframe(1), real.__name__, lambda: str(_apart(real, *args, **kwargs)))
        return uuid.UUID(drawn)

    return make


def _urandom(real: Any) -> Any:
    def urandom(size: int, /) -> Any:
        if FLOW.get() is None:
            return real(size)
        frame = sys._getframe(1)
        # Caught here, not as uuid4, so that `default_factory=uuid4` is caught too.
        if frame.f_globals is _UUID:
            return bytes.fromhex(draw(frame, "bytes", lambda: real(size).hex()))
        if (reading := _reading(frame)) is None:
            return real(size)
        flow, place = reading
        if "secrets" in flow.run.captures:
            name = f"urandom({size})"
            return bytes.fromhex(flow.run.read(flow, "rng", name, place, lambda: real(size).hex()))
        if flow.mode == "ordered":
            flow.run.note(
                f"{place.site.key} read secrets or os.urandom, which make keys and so are not "
                'recorded. Add "secrets" to the processor\'s capture option if it should be.'
            )
        return real(size)

    return urandom


def _temporary_name(real: Any) -> Any:
    def name(names: Any) -> Any:
        frame = sys._getframe(1)
        while frame.f_globals is vars(tempfile) and frame.f_back is not None:
            frame = frame.f_back
        reading = _reading(frame)
        if reading is None or "rng" not in reading[0].run.captures:
            return real(names)
        flow, place = reading
        # As a library's read: if the recorded name is taken here, another has to be drawn.
        place = place._replace(role="library")
        drawn = str(flow.run.read(flow, "rng", "tempfile", place, lambda: real(names)))
        # A tape may be forged, and this goes into a path.
        return (
            drawn
            if re.fullmatch(r"[a-z0-9_]{8}", drawn)
            else f"{zlib.crc32(ascii(drawn).encode()):08x}"
        )

    return name


def install() -> None:
    methods = {"seed": _seed, "random": _random, "getrandbits": _getrandbits, "gauss": _gauss}
    for name, make in methods.items():
        replace_method(random.Random, name, make)
        redirect(getattr(random, name), getattr(_SHARED, name))
    replace_method(random.Random, "_randbelow", _randbelow)
    for name in ("uuid1", "uuid6", "uuid7"):
        replace_function(uuid, name, uuid_through_tape)
    replace_function(os, "urandom", _urandom)
    replace_method(vars(tempfile)["_RandomNameSequence"], "__next__", _temporary_name)
