"""The kinds of trace store, ours and other packages', by the name that `--source` takes."""

from contextlib import suppress
from importlib.metadata import EntryPoint, distributions

from otel_replay._core.errors import TapeError
from otel_replay._sources.store import TraceStore

_GROUP = "otel_replay.sources"
# Listed here and not in our metadata, so that no other package can take these names.
_OURS = {
    name.lower(): EntryPoint(name.lower(), f"otel_replay._sources.{name.lower()}:{name}", _GROUP)
    for name in ("Jaeger", "Tempo", "MLflow", "Phoenix", "Langfuse", "Logfire")
}


def kinds() -> dict[str, EntryPoint]:
    theirs: dict[str, EntryPoint] = {}
    for distribution in distributions():
        # One package's malformed entry_points.txt must not hide the others' stores.
        with suppress(Exception):
            for point in distribution.entry_points.select(group=_GROUP):
                theirs.setdefault(point.name.lower(), point)
    return theirs | _OURS


def entry_point(kind: str) -> EntryPoint:
    known = _OURS if kind in _OURS else kinds()
    if kind not in known:
        raise TapeError(
            f"There is no kind of trace store called {kind!r}. These are installed: "
            f"{', '.join(sorted(known))}. For another, install its plug-in beside otel-replay."
        )
    return known[kind]


def store_class(kind: str) -> type[TraceStore]:
    point = entry_point(kind)
    try:
        found = point.load()
        if not (isinstance(found, type) and issubclass(found, TraceStore)):
            raise TypeError("it must be a subclass of otel_replay.extend.TraceStore")
    except (Exception, SystemExit) as error:
        raise TapeError(
            f"The plug-in for {kind} cannot be loaded from {point.value} "
            f"({type(error).__name__}: {error}). Reinstall or upgrade its package."
        ) from None
    return found
