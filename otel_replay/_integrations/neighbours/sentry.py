"""Sentry. It reports as ever while a run is recorded, and nothing of a replay."""

from typing import Any

from otel_replay._integrations.neighbours.reporting import report, reports
from otel_replay._patch.declaration import Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import current
from otel_replay._run.owner import caller_outside

_CLIENT = "sentry_sdk.client:_Client"


def _capture_event(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Applications show the event's id to their users, so it goes on the tape."""
    frame = caller_outside(caller(), "sentry_sdk")
    event_id = report(real, *args, **kwargs)
    flow = current()
    if flow is None or flow.mode != "ordered" or "rng" not in flow.run.captures:
        return event_id
    if (place := flow.run.owner.reader(frame)) is None:
        return event_id
    # As a library's read, since the laptop may have no Sentry set up.
    place = place._replace(role="library")
    return flow.run.read(flow, "rng", "sentry_event_id", place, lambda: event_id or "") or None


INTEGRATIONS = [
    Integration(
        "sentry_sdk",
        [
            Target(f"{_CLIENT}.capture_event", _capture_event, "kept off the tape", always=True),
            *(reports(f"{_CLIENT}.{name}") for name in ("capture_session", "flush")),
            *(reports(f"{_CLIENT}._capture_{n}", optional=True) for n in ("log", "metric", "span")),
            reports("sentry_sdk.transport:BaseHttpTransport.capture_envelope"),
            reports("sentry_sdk.transport:AsyncHttpTransport.capture_envelope", optional=True),
            reports("sentry_sdk.utils:get_git_revision"),
        ],
        versions="sentry-sdk>=2.17,<4",
    )
]
