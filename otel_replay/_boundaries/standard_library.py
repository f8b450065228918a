"""Turns on the boundaries that lie in the standard library."""

from otel_replay._boundaries import clock, outside, rng
from otel_replay._patch import rebinding
from otel_replay._patch.declaration import Integration
from otel_replay._schedule.hooks import executors, locks, tasks, thread_pool, threads

INTEGRATIONS: list[Integration] = [*outside.INTEGRATIONS]
_installed: set[str] = set()


def install(captures: frozenset[str]) -> None:
    """Patch the standard library, once. Outside a run every patch just calls through."""
    wanted = {"order": _install_order, "clock": clock.install_wall, "rng": rng.install}
    needed = {"order", *captures, *(["rng"] if "secrets" in captures else [])}
    for name in (wanted.keys() & needed) - _installed:
        _installed.add(name)
        wanted[name]()
    rebinding.rebind()


def _install_order() -> None:
    clock.install_monotonic()
    tasks.install()
    threads.install()
    executors.install()
    thread_pool.install()
    locks.install()
