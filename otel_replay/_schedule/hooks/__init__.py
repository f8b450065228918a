"""The patches through which a schedule sees tasks, timers, threads and waits."""

from otel_replay._schedule.hooks import anyio, executors, locks, loops, thread_pool, threads

INTEGRATIONS = [
    *loops.INTEGRATIONS,
    *threads.INTEGRATIONS,
    *executors.INTEGRATIONS,
    *thread_pool.INTEGRATIONS,
    *locks.INTEGRATIONS,
    *anyio.INTEGRATIONS,
]
