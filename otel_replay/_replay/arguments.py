"""The entry to call, and the arguments to call it with."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from otel_replay._boundaries.argument_changes import ArgumentChanges
from otel_replay._boundaries.shapes import defaults_of
from otel_replay._boundaries.state import Place, last_name, places
from otel_replay._core.diff import Difference
from otel_replay._core.errors import TapeError
from otel_replay._core.matching import value_differences
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._core.values import canonical
from otel_replay._replay import service_keys
from otel_replay._replay.replayer import Replayer
from otel_replay._run.entry import MARK, Entry


def entry_of(function: Callable[..., Any], tape: Tape) -> Entry:
    entry = getattr(function, MARK, None)
    if not isinstance(entry, Entry):
        raise TypeError(
            f"{getattr(function, '__qualname__', type(function).__name__)} is not marked "
            f"@replayable. The tape was recorded from {printable(tape.entry)}."
        )
    return entry


def bind(run: Replayer, function: Callable[..., Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    entry, header = run.entry, run.tape.header
    given = dict(run.options.arguments)
    if unknown := given.keys() - entry.signature.parameters.keys():
        raise TypeError(f"{entry.qualname} has no parameter {min(unknown)!r} to supply.")
    if entry.receiver and entry.receiver not in given:
        if not hasattr(function, "__self__"):
            raise TypeError(
                f"{entry.qualname} is a method. "
                f"Pass it on an object: agent.{entry.qualname.rpartition('.')[2]}."
            )
        given[entry.receiver] = function.__self__
    run.supply_handles(given)
    values = {name: run.handle(name) for name in header["handles"]}
    for name, data in header["arguments"].items():
        if name in given:
            run.verdict.change(f"argument {name!r} was supplied in place of the recorded one")
        else:
            adapted = service_keys.put_in(data, run.local_keys) if run.local_keys else data
            values[name] = _decode(run, "Argument", name, adapted)
    receiver = given.get(entry.receiver or "")
    kept = places(entry, receiver)
    for name, data in header["state"].items():
        if name in kept:  # The code says where a value goes, and never the tape.
            _put(kept[name], _decode(run, "Attribute", name, data))
    run.verdict.evidence.defaults += _changed_defaults(run, given)
    recorded = {name: values[name] for name in header["arguments"] if name not in given}
    run.arguments = ArgumentChanges(run.inputs, recorded, receiver, kept.values())
    return _spread(entry, values | given, header.get("keywords"))


def _put(place: Place, value: Any) -> None:
    try:
        place.put(value)
    except (AttributeError, TypeError, ValueError) as error:
        raise TapeError(
            f"{place.label}, which state= names, cannot be put back ({error}). Name something "
            "that exists once the application is imported, and that can be assigned to."
        ) from None


def _changed_defaults(run: Replayer, given: dict[str, Any]) -> Iterator[Difference]:
    recorded = run.tape.header.get("defaults")
    for name, value in defaults_of(run.entry.signature).items():
        if isinstance(recorded, dict) and name in recorded and name not in given:
            old, new = recorded[name], run.inputs.value({name: value}, "sub")[0]
            # A default may be a credential from the environment, which a replay does without.
            if "[REDACTED" not in canonical(old):
                for each in value_differences(old, new, ""):
                    yield each._replace(path=each.path.lstrip("."))


def _decode(run: Replayer, what: str, name: str, data: Any) -> Any:
    try:
        return run.inputs.codec.decode(data, run.handle)[last_name(name)]
    except (TapeError, TypeError, LookupError) as error:
        raise TapeError(
            f"{what} {name!r} cannot be rebuilt. {error} If it is a handle, supply it with "
            f"arguments= (--argument), and name it in @replayable(skip=[...])."
        ) from None


def _spread(
    entry: Entry, values: dict[str, Any], keywords: object
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    parameters = entry.signature.parameters
    if hasattr(entry.function, "__wrapped__") and isinstance(keywords, list):
        # A decorator may not take what its signature says, so it gets the call as it was made.
        named = {k: v for k, v in values.items() if k in keywords or k not in parameters}
        rest = {name: value for name, value in values.items() if name not in named}
        bound = inspect.BoundArguments(entry.signature, rest)
        return (*bound.args, *named.pop("*", ())), bound.kwargs | named
    bound = inspect.BoundArguments(entry.signature, values)
    try:
        if gone := values.keys() - parameters.keys():
            raise TypeError(f"it has no parameter {min(gone)!r}")
        entry.signature.bind(*bound.args, **bound.kwargs)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"The recorded arguments do not fit {entry.qualname}{entry.signature}: {error}. "
            "Replay the code that was recorded, or supply new arguments "
            "with arguments= (--argument)."
        ) from None
    return bound.args, bound.kwargs
