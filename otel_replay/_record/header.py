"""A tape's first record: the entry, its arguments, and the place where it ran."""

from __future__ import annotations

import asyncio
import functools
import os
import time
from typing import TYPE_CHECKING, Any

from otel_replay._boundaries import connections
from otel_replay._boundaries.argument_changes import ArgumentChanges
from otel_replay._boundaries.shapes import defaults_of, given_arguments
from otel_replay._boundaries.state import last_name, places
from otel_replay._integrations import plugged_in
from otel_replay._integrations.kinds import running_job
from otel_replay._record.looks import of_the_machine
from otel_replay._run import environment
from otel_replay._run.log import warn_once
from otel_replay._wire.header import SECRET_VARIABLE

if TYPE_CHECKING:
    from otel_replay._record.recorder import Recorder

_WEB_REQUESTS = frozenset({"HttpRequest", "HTTPConnection"})
"""Django's and Starlette's."""


def write_header(run: Recorder, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ArgumentChanges:
    entry = run.entry
    arguments = given_arguments(entry.signature, args, kwargs)
    defaults = {
        name: value
        for name, value in defaults_of(entry.signature).items()
        if name not in arguments and name not in entry.skip
    }
    receiver = arguments.get(entry.receiver or "")
    handles = [name for name in arguments if name in entry.skip or name == entry.receiver]
    held = {name: arguments.pop(name) for name in handles}
    for name, value in held.items():
        run.inputs.name_handle(name, value)

    variables, series = _secret_variables(len(os.environ)), "out"
    same_values = None
    if run.serves_request:
        series, keys = "request", {name: os.environ.get(name, "") for name in variables}
        same_values = keys and run.inputs.redactor.know_variables(keys, _texts(arguments))

    def stored(values: dict[str, Any], what: str, cure: str) -> dict[str, Any]:
        # Each under its own name, so that a parameter called `password` is redacted.
        return {
            name: run.store({last_name(name): value}, series, f"{what} {name!r}", cure.format(name))
            for name, value in values.items()
        }

    kept = places(entry, receiver)
    state = {path: place.get() for path, place in kept.items() if place.exists}
    for path, place in kept.items():
        if not place.exists and place.root is not receiver:
            warn_once(
                f"state {path}",
                f"finds nothing to store at {path!r}. Check state= of {entry.name}.",
            )
    started = time.time_ns()
    zone, offset = environment.time_zone(started)
    loop = asyncio._get_running_loop()
    factory = loop.get_task_factory() if loop else None
    imported = run.tape.follow_imports(entry.package)
    header: dict[str, Any] = {
        "entry": entry.name,
        "span": f"{run.salt:016x}",
        "shape": entry.shape,
        "started": started,
        "arguments": stored(arguments, "Argument", _cure(arguments)),
        "keywords": [name for name in kwargs if name in entry.signature.parameters],
        "defaults": {
            name: run.inputs.value({name: value}, "sub")[0] for name, value in defaults.items()
        },
        "handles": handles,
        "state": stored(state, "Attribute", ""),
        "app": sorted(run.owner.app),
        "captures": sorted(run.captures),
        "redaction": run.settings.rules.describe(),
        "zone": zone,
        "offset": offset,
        "hash_seed": environment.hash_seed(),
        "eager": factory is not None and factory is getattr(asyncio, "eager_task_factory", None),
        "variables": variables,
        "environment": environment.describe(entry.source_file, entry.package),
        "files": "".join(imported.files),
    }
    if same_values:
        header["same_values"] = same_values
    if run.settings.tools:
        header["tools"] = list(run.settings.tools)
    header |= of_the_machine(run)
    if plug_ins := plugged_in():
        header["plug_ins"] = sorted({each.module for each in plug_ins})
    if found := connections.find(run, entry.module, held):
        header["connections"] = run.store(found, "out", "A connection")
    if job := running_job(entry):
        header["job"] = [job[0], run.store(job[1], "sub-out", "The worker's job")]
    run.conversation.see_arguments(header["arguments"], run.serves_request)
    run.tape.journal.add("run", header)
    run.tape.flush(run.span, keep_last=False)
    changes = ArgumentChanges(run.inputs, arguments, receiver, kept.values())
    changes.watch_other_runs()
    return changes


def _texts(arguments: dict[str, Any]) -> str:
    """Where a client can put a key in a request's head."""
    request = arguments["request"]
    return f"{request['target']} {request['headers']}"


def _cure(arguments: dict[str, Any]) -> str:
    kinds = (kind.__name__ for each in arguments.values() for kind in type(each).__mro__)
    if _WEB_REQUESTS.isdisjoint(kinds):
        return "If it is a handle, add skip=[{!r}]. "
    return "Record a web request with ReplayMiddleware, or with ReplayWSGIMiddleware under WSGI. "


@functools.lru_cache(maxsize=1)
def _secret_variables(count: int) -> list[str]:
    """Their names let replay set stand-ins, so that a client that wants a key can be made."""
    return sorted(name for name in os.environ if SECRET_VARIABLE.fullmatch(name))
