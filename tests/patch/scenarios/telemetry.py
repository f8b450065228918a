"""Error trackers and tracers. The test points each of their addresses at its own servers."""

from unittest import mock

import sentry_sdk
from ddtrace.bootstrap import cloning
from ddtrace.llmobs._writer import LLMObsSpanWriter
from ddtrace.profiling import scheduler
from ddtrace.trace import tracer

from tests.patch.scenarios.world import URL, act

sentry_sdk.init(
    URL.replace("//", "//public@") + "/1",
    default_integrations=False,
    auto_session_tracking=False,
    send_client_reports=False,
    server_name="test",
)


def use_sentry_sdk():
    event_id = sentry_sdk.capture_message("Hi")
    sentry_sdk.flush(60)
    return len(event_id)


def use_ddtrace():
    cloning.cleanup_loaded_modules()
    with tracer.trace("work") as span:
        pass
    tracer.flush()
    writer = LLMObsSpanWriter(60, 60, False, _override_url=URL)  # It is never started.
    writer._enqueue({}, 1)
    with mock.patch.object(scheduler, "ddup"):
        scheduler.Scheduler(before_flush=act).flush()
    return span.name, len(writer._buffer)
