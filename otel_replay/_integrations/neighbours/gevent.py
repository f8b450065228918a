"""gevent. A run in one greenlet is recorded. One that starts more says that it will not replay."""

import sys
from collections.abc import Callable
from typing import Any

from otel_replay._patch import displacement
from otel_replay._patch.declaration import Effect, Integration, Target
from otel_replay._run import ordered


def _follow_patches() -> Callable[[], None]:
    """Monkey-patching puts gevent's sockets, processes and sleep in place of those we hooked."""
    events: Any = sys.modules["gevent.events"]

    def patched(event: Any) -> None:
        if isinstance(event, events.GeventDidPatchModuleEvent):
            displacement.follow(event.target)

    events.subscribers.append(patched)
    return lambda: events.subscribers.remove(patched)


def _spawned(greenlet: Any) -> None:
    flow = ordered()
    if flow is not None and not flow.run.owner.exemption(sys._getframe(1)):
        flow.run.note(
            "The run started a greenlet, and what a greenlet does is not recorded. Start it "
            "inside a @tool, or do that work in sequence.",
            "greenlet",
        )


def _spawning(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    _spawned(None)
    return real(*args, **kwargs)


def _watch_greenlets() -> Callable[[], None]:
    greenlet = sys.modules["gevent.greenlet"].Greenlet
    greenlet.add_spawn_callback(_spawned)
    return lambda: greenlet.remove_spawn_callback(_spawned)


_VERSIONS = "gevent>=24.2,<27"
INTEGRATIONS = [
    Integration(
        "gevent.events",
        [Effect("gevent.events:subscribers", _follow_patches, "forbidden on replay")],
        versions=_VERSIONS,
    ),
    Integration(
        "gevent",
        [Effect("gevent.greenlet:Greenlet.start", _watch_greenlets, "kept off the tape")],
        versions=_VERSIONS,
    ),
    *(
        Integration(
            module, [Target(f"{module}:{name}", _spawning, "kept off the tape")], versions=_VERSIONS
        )
        for module, name in (("gevent.hub", "spawn_raw"), ("gevent.threadpool", "ThreadPool.spawn"))
    ),
]
