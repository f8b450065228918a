"""The boundaries that lie in the standard library."""

from otel_replay._boundaries import clock, outside, rng
from otel_replay._patch.declaration import Integration

INTEGRATIONS: list[Integration] = [*clock.INTEGRATIONS, *rng.INTEGRATIONS, *outside.INTEGRATIONS]
