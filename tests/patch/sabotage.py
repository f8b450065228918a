"""Runs the scenarios of one file with each declared thing broken in turn, and prints what happened.

A scenario is a function named `use_<library>`, which gives the same result each time. It calls
`world.act()` or the server wherever doing something twice would matter.
"""

import asyncio
import importlib
import inspect
import json
import sys
from contextlib import contextmanager
from pathlib import Path

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import otel_replay
from otel_replay._integrations import built_in
from otel_replay._integrations.neighbours import httpx_spans
from otel_replay._patch.declaration import Effect, Replacement, Target
from otel_replay._patch.registry import REGISTRY
from otel_replay._run import current
from tests.patch.scenarios import world

CAPTURES = {"clock", "rng", "secrets", "db", "rpc", "tokens", "files", "processes", "environment"}
TAPE = Path("tape.jsonl")


class Broken(Exception):
    pass


def while_recording():
    """What only a replay patches stands before no call of the application's."""
    needs = {*CAPTURES, httpx_spans.NEED}
    return [each for each in built_in() if not each.needs or needs & set(each.needs)]


def library_of(integration):
    """Google's libraries share a package, but not an environment."""
    is_adk = integration.module.startswith("google.adk")
    return "google_adk" if is_adk else integration.library.lstrip("_")


@contextmanager
def changed(declaration, field, value):
    before = getattr(declaration, field)
    object.__setattr__(declaration, field, value)
    try:
        yield
    finally:
        object.__setattr__(declaration, field, before)


def patch_again(integration):
    """A need that nobody has takes one integration off. All of them would take far longer."""
    with changed(integration, "needs", ["nothing"]):
        let_go = REGISTRY.hold(["a change"])
    let_go()


@otel_replay.replayable(skip=["scenario"])
def run(scenario):
    result = scenario()
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def play(scenario):
    """Its result and effects, and what its tape says."""
    TAPE.write_text("")
    world.forget()
    try:
        result = repr(run(scenario))
    except Exception as error:
        result = f"raised {error!r}"
    try:
        tape = otel_replay.load(TAPE) if TAPE.stat().st_size else None
        said = tape and " ".join([tape.cut or "", *tape.notes])
    except otel_replay.TapeError as error:
        said = str(error)
    return {"seen": [result, world.effects()], "tape": said}


def reached(targets, scenario):
    found = []

    def noting(target, hook):
        def noted(*args, **kwargs):
            if current() and target not in found:
                found.append(target)
            return hook(*args, **kwargs)

        return changed(target, "hook", noted)

    with world.all_of(noting(target, target.hook) for target in targets):
        play(scenario)
    return found


def failing(when, hits):
    def now():
        hits.append(current() is not None)
        raise Broken

    async def afterwards(call):
        await call
        now()

    def hook(real, /, *args, **kwargs):
        if when == "after":
            result = real(*args, **kwargs)
            if inspect.iscoroutinefunction(real.__call__):
                return afterwards(result)
        return now()

    return hook


def fail(*args):
    raise Broken


def hook_cases(targets, scenario):
    for target in targets:
        for when in ("before", "after"):
            with changed(target, "hook", failing(when, hits := [])):
                outcome = play(scenario)
            says = f"Broken in the hook on {target.path}" if any(hits) else ""
            yield {"case": f"{target.path} fails {when}", "must_say": says, **outcome}


def declaration_cases(integration, scenario):
    """A name that the library has changed is, seen from here, a name that it does not have."""
    ways = {
        f"{path} is gone": changed(
            integration,
            "private",
            [each + "_gone" * (each == path) for each in integration.private],
        )
        for path in integration.private
        if not path.endswith("?")
    }
    # One of each kind is enough, since the registry treats them alike. The last undoes the most.
    for kind, field in (Target, "path"), (Replacement, "make"), (Effect, "start"):
        needed = (each for each in integration.targets if not getattr(each, "optional", False))
        for change in [each for each in needed if isinstance(each, kind)][-1:]:
            broken = f"{change.path}_gone" if kind is Target else fail
            ways[f"{change.path} cannot be patched"] = changed(change, field, broken)
    for name, way in ways.items():
        with way:
            patch_again(integration)
            says = f"{integration.library} cannot be hooked"
            yield {"case": name, "must_say": says, **play(scenario)}
    patch_again(integration)


def main(file):
    module = importlib.import_module(f"tests.patch.scenarios.{file}")
    scenarios = {
        each: scenario
        for each in while_recording()
        if (scenario := getattr(module, f"use_{library_of(each)}", None))
    }
    for integration in scenarios:
        importlib.import_module(integration.module)
    expected = {scenario: play(scenario)["seen"] for scenario in dict.fromkeys(scenarios.values())}
    processor = otel_replay.ReplaySpanProcessor(capture=CAPTURES, instrument_httpx=True)
    provider.add_span_processor(processor)
    found = {}
    for integration, scenario in scenarios.items():
        # An effect that hooks subclasses has a target of its own.
        changes = (getattr(each, "target", each) for each in integration.targets)
        targets = [each for each in changes if isinstance(each, Target)]
        hooks = reached(targets, scenario) if targets else []
        report = found.setdefault(integration.module, {"cases": [], "unreached": False})
        report["expected"] = expected[scenario]
        report["unreached"] |= not hooks and not all(each.optional for each in targets)
        report["cases"] += [*hook_cases(hooks, scenario), *declaration_cases(integration, scenario)]
    Path("report.json").write_text(json.dumps(found))


if __name__ == "__main__":
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(otel_replay.FileSpanExporter(TAPE)))
    trace.set_tracer_provider(provider)
    main(sys.argv[1])
