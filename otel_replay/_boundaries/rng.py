"""Random numbers and ids, with no change to the code that draws them."""

import random
import re
import uuid
import zlib
from collections.abc import Callable
from functools import lru_cache, partial
from operator import index
from types import FrameType
from typing import Any

from otel_replay._boundaries import own_random
from otel_replay._core.wording import READ_SECRETS
from otel_replay._patch.declaration import Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import FLOW, Flow, current, outside_the_run, passes_errors
from otel_replay._run.owner import Place, site_of

_SHARED = vars(random)["_inst"]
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


def _needs_no_tape(generator: random.Random) -> bool:
    """Outside a run, or seeded within this one."""
    flow = FLOW.get()
    if flow is None or flow.mode == "opaque":
        return True
    return getattr(generator, "_otel_replay_seeded", None) == flow.run.salt


def _seed(real: Any, self: Any, a: Any = None, *args: Any, **kwargs: Any) -> Any:
    if self is _SHARED:
        result = real(self, a, *args, **kwargs)
        _compare_seed(caller(), a)
        return result
    if (flow := current()) is not None:
        vars(self)["_otel_replay_seeded"] = None if a is None else flow.run.salt
    return real(self, a, *args, **kwargs)


def _shared_seed(real: Any, a: Any = None, *args: Any, **kwargs: Any) -> Any:
    result = real(a, *args, **kwargs)
    _compare_seed(caller(), a)
    return result


def _compare_seed(frame: FrameType, a: Any) -> None:
    """Other runs draw from the shared generator too, so the tape answers whatever the seed."""
    if (flow := current()) is not None and isinstance(a, int | float | str | bytes):
        mark = hash(a) if isinstance(a, int | float) else zlib.crc32(repr(a).encode())
        if draw(frame, "seed", lambda: mark % 2**16) != mark % 2**16:
            flow.run.note("random.seed() got another value than in the recording.", "seed")


def _random(frame: FrameType, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    return real(*args, **kwargs) if args or kwargs else draw(frame, "random", real)


def _getrandbits(frame: FrameType, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs or len(args) != 1 or not hasattr(args[0], "__index__") or (k := index(args[0])) < 0:
        return real(*args, **kwargs)
    if k <= 53:
        return draw(frame, f"bits({k})", lambda: real(k))
    return int(draw(frame, f"bits({k})", lambda: f"{real(k):x}"), 16)


def _gauss(frame: FrameType, real: Any, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    # It makes two values at a time, and another run may have left one behind.
    return _scaled(mu, sigma, draw(frame, "gauss", lambda: outside_the_run(real, 0.0, 1.0)))


@passes_errors
def _scaled(mu: Any, sigma: Any, normal: float) -> Any:
    return mu + normal * sigma


def _randbelow(real: Any, self: Any, n: Any) -> Any:
    """One read for each whole number, as the caller gets it, and not its rejected bits."""
    if _needs_no_tape(self) or type(n) is not int or n <= 0:
        return real(self, n)
    frame = caller()
    if n >= _EXACT:
        digits = draw(
            frame, f"bits({n.bit_length()})", lambda: f"{outside_the_run(real, self, n):x}"
        )
        return int(digits, 16) % n
    low = _range_start(frame)
    drawn = draw(frame, _range_name(low, n), lambda: low + outside_the_run(real, self, n))
    # A stand-in knows nothing of the range.
    return (drawn - low if isinstance(drawn, int) else zlib.crc32(str(drawn).encode())) % n


def _method(name: str, drawing: Callable[..., Any]) -> Target:
    def hook(real: Any, self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self is _SHARED and FLOW.get() is own_random.DIVERTED:
            return _diverted(name, *args, **kwargs)
        if _needs_no_tape(self):
            return real(self, *args, **kwargs)
        return drawing(caller(), partial(real, self), *args, **kwargs)

    return Target(f"random:Random.{name}", hook)


def _function(name: str, drawing: Callable[..., Any]) -> Target:
    """The module's functions are methods that were bound before the class was patched."""

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        if FLOW.get() is own_random.DIVERTED:
            return _diverted(name, *args, **kwargs)
        return drawing(caller(), real, *args, **kwargs)

    return Target(f"random:{name}", hook)


def _diverted(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(random.Random(own_random.generator().getrandbits(128)), name)(*args, **kwargs)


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


def uuid_maker(path: str, *, optional: bool = False) -> Target:
    """A function that makes a UUID from the time, the machine or native code."""
    name = re.split("[:.]", path)[-1]

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        made: list[Any] = []

        def live() -> str:
            made.append(outside_the_run(real, *args, **kwargs))
            return str(made[0])

        drawn = draw(caller(), name, live)
        return made[0] if made else uuid.UUID(drawn)

    return Target(path, hook, optional=optional)


def _is_a_librarys_own(flow: Flow, place: Place) -> bool:
    """SQLAlchemy's keys stay in memory. A key made at import mostly precedes the run anyway."""
    at_import = place.frame.f_code.co_name == "<module>" and not flow.run.owner.is_users(place.site)
    return at_import or place.site.package == "sqlalchemy"


def _urandom(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs or len(args) != 1 or type(size := args[0]) is not int or size < 0:
        return real(*args, **kwargs)
    frame = caller()
    # Caught here, not as uuid4, so that `default_factory=uuid4` is caught too.
    if frame.f_globals.get("__name__") == "uuid":
        return bytes.fromhex(draw(frame, "bytes", lambda: real(size).hex()))
    if (reading := _reading(frame)) is None:
        return real(size)
    flow, place = reading
    if "secrets" in flow.run.captures:
        name = f"urandom({size})"
        return bytes.fromhex(flow.run.read(flow, "rng", name, place, lambda: real(size).hex()))
    if flow.mode == "ordered" and not _is_a_librarys_own(flow, place):
        flow.run.note(
            f"{place.site.key} {READ_SECRETS}, which make keys and so are not "
            'recorded. Add "secrets" to the processor\'s capture option if it should be.'
        )
    return real(size)


_MAKING_A_FILE = (
    *("tempfile.", "otel_replay._patch.guard.", "otel_replay._integrations.process.files."),
    "otel_replay._integrations.machine.",
)


def _temporary_name(real: Any, names: Any) -> Any:
    frame = caller()
    # The hooks on `open` stand between two of tempfile's functions.
    while f"{site_of(frame).module}.".startswith(_MAKING_A_FILE) and frame.f_back is not None:
        if frame.f_code.co_name == "_get_default_tempdir":  # Only a cold process tries the folder.
            return real(names)
        frame = frame.f_back
    reading = _reading(frame)
    if reading is None or "rng" not in reading[0].run.captures:
        return real(names)
    flow, place = reading
    # As a library's read: if the recorded name is taken here, another has to be drawn.
    place = place._replace(role="library")
    drawn = str(flow.run.read(flow, "rng", "tempfile", place, lambda: real(names)))
    # A tape may be forged, and this goes into a path.
    is_safe = re.fullmatch(r"[a-z0-9_]{8}", drawn)
    return drawn if is_safe else f"{zlib.crc32(ascii(drawn).encode()):08x}"


_DRAWS: dict[str, Callable[..., Any]] = {
    "random": _random,
    "getrandbits": _getrandbits,
    "gauss": _gauss,
}
_TARGETS = {
    "random": [
        *(make(name, each) for make in (_method, _function) for name, each in _DRAWS.items()),
        Target("random:Random._randbelow", _randbelow),
        Target("random:Random.seed", _seed),
        Target("random:seed", _shared_seed),
    ],
    "uuid": [
        uuid_maker("uuid:uuid1"),
        uuid_maker("uuid:uuid6", optional=True),
        uuid_maker("uuid:uuid7", optional=True),
    ],
    "os": [Target("os:urandom", _urandom)],
    "tempfile": [Target("tempfile:_RandomNameSequence.__next__", _temporary_name)],
}
INTEGRATIONS = [
    # Whatever `capture` says, a custom id generator's draws for our spans have to be diverted.
    Integration(name, each, needs=[] if name == "random" else ["rng", "secrets"])
    for name, each in _TARGETS.items()
]
