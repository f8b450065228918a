"""A run that never ends holds bounded memory, before and after it reaches its budget."""

from pathlib import Path

import pytest

AGENT = (Path(__file__).parents[1] / "support/agents/endless.py").read_text()
SCRIPT = "print(json.dumps(agent.growth()))"
# Each shape repeats its step at least 1,000 times between the two marks.
FEW_BLOCKS = 600
REASONS = """
from opentelemetry.sdk.trace import SpanProcessor

class Reasons(SpanProcessor):
    def on_end(self, span):
        if span.name.startswith("invoke_agent"):
            print("reason:", span.attributes.get("otel_replay.reason"), file=sys.stderr)
"""


@pytest.mark.parametrize(
    ("budget", "reason"),
    [(50_000_000, "None"), pytest.param(3000, "budget", marks=pytest.mark.slow)],
)
def test_memory_grows_no_more_than_unrecorded(app, budget, reason):
    app.write(AGENT)

    done = app.record(SCRIPT, before=REASONS, exporter="Reasons()", options=f"max_bytes={budget}")
    unrecorded = app.python(f"import json, agent; {SCRIPT}").json

    added = {name: blocks - unrecorded[name] for name, blocks in done.json.items()}
    assert {name: blocks for name, blocks in added.items() if blocks > FEW_BLOCKS} == {}
    assert done.err.count(f"reason: {reason}") > len(added) / 2


def test_the_inbox_is_emptied_though_no_call_is_made(app):
    app.write("""
        import sys, threading
        from otel_replay import replayable

        @replayable
        def run():
            event, before, most = threading.Event(), sys.getallocatedblocks(), 0
            for count in range(40_000):
                event.wait(0)
                if count % 500 == 0:
                    most = max(most, sys.getallocatedblocks() - before)
            return most
    """)

    assert app.record(options="max_bytes=200_000").json < 20_000


def test_a_finished_run_is_freed_without_the_collector(app):
    app.write("""
        import uuid, httpx
        from opentelemetry.instrumentation.httpx import SyncOpenTelemetryTransport
        from otel_replay import replayable, tool

        mock = httpx.MockTransport(lambda request: httpx.Response(200, json={}))
        client = httpx.Client(transport=SyncOpenTelemetryTransport(mock))

        @tool
        def echo(value):
            return value

        @replayable
        def run():
            return echo(str(uuid.uuid4())), client.get("http://localhost/").status_code
    """)
    script = """
        import gc
        agent.run(), provider.force_flush(), gc.collect()
        gc.disable()
        agent.run(), provider.force_flush()
        print(json.dumps(sorted({type(each).__name__ for each in gc.get_objects()})))
    """

    left = app.record(script).json

    assert {"_Span", "Ledger", "Draw", "Conversation"}.isdisjoint(left)
