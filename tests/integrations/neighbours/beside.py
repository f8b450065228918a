"""Run agent.py beside a neighbour: with no processor, and with one in either order."""

import textwrap
from pathlib import Path

import pytest

import otel_replay
from tests.support.app import App

ORDERS = ("neighbour first", pytest.param("processor first", marks=pytest.mark.slow))
SHAPES = ("in_sequence", "in_threads", "in_tasks")

_PROCESSOR = """
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
import otel_replay
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(otel_replay.FileSpanExporter("tape.jsonl")))
provider.add_span_processor(otel_replay.ReplaySpanProcessor(tracer_provider=provider))
"""
_WORK = """
import json, agent
found = {name: [agent.work(name), agent.run(name)] for name in %r}
print(json.dumps(found))
"""
_STARTS = {
    "unrecorded": "import neighbour",
    "neighbour first": f"import neighbour{_PROCESSOR}",
    "processor first": f"{_PROCESSOR}import neighbour",
}
_DEFAULTS = "def use(): pass\ndef on_loop(): pass\n"


class Beside:
    def __init__(self, folder, neighbour, order, env, shapes=SHAPES, launcher=()):
        self.app = App(folder)
        self.app.env |= env
        # As applications are told to, it sets its neighbour up before it imports anything else.
        source = (Path(__file__).parent / "agent.py").read_text()
        self.app.write(f"import neighbour\n{source}")
        self.app.write(_DEFAULTS + textwrap.dedent(neighbour), "neighbour.py")
        self.app.write(_STARTS[order] + _WORK % (shapes,), "main.py")
        self.done = self.app.run(*launcher, "main.py")
        assert self.done.code == 0, self.done.err
        self.shapes = shapes

    def steady(self):
        """What does not vary, outside a run and inside one."""
        return {name: [each[0] for each in both] for name, both in self.done.json.items()}

    def root(self, shape):
        roots = [span for span in self.app.spans() if span.name.startswith("invoke_agent")]
        return sorted(roots, key=lambda span: span.start_ns)[self.shapes.index(shape)]

    def tape(self, shape):
        return otel_replay.load(self.root(shape).trace_id, file=self.app.tape)

    def replay(self, shape):
        return self.app.replay("--file", self.app.tape, trace=self.root(shape).trace_id)

    def assert_replays(self, shape):
        assert self.root(shape).attributes["otel_replay.replayable"], self.done.err
        replayed, recorded = self.replay(shape).reproduced, self.done.json[shape][1]
        assert replayed == recorded, (replayed, recorded)
