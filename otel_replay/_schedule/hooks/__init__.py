"""The patches through which a schedule sees tasks, timers, threads and waits."""

from otel_replay._patch.declaration import Integration

INTEGRATIONS: list[Integration] = []
