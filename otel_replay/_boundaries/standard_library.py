"""Turns on the boundaries that lie in the standard library."""

from otel_replay._boundaries import clock, outside, rng
from otel_replay._patch import rebinding
from otel_replay._patch.declaration import Integration
from otel_replay._schedule.hooks import executors, locks, tasks, thread_pool, threads

INTEGRATIONS: list[Integration] = [*clock.INTEGRATIONS, *rng.INTEGRATIONS, *outside.INTEGRATIONS]
_installed: set[str] = set()


def install(captures: frozenset[str]) -> None:
    """Patch the standard library, once. Outside a run every patch just calls through."""
    if not _installed:
        _installed.add("order")
        _install_order()
    rebinding.rebind()


def _install_order() -> None:
    tasks.install()
    threads.install()
    executors.install()
    thread_pool.install()
    locks.install()
