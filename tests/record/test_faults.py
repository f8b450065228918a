"""The agent comes first: whatever fails in recording, its results stay, and the tape is honest."""

import json
import signal

import pytest

import otel_replay
from otel_replay import TapeError
from tests.support.servers import Server

AGENT = """
import os, random, signal, threading, httpx
from otel_replay import replayable, tool

@tool
def echo(value):
    return value

@tool
def noise(size):
    return os.urandom(size).hex()

@tool
def lock():
    return threading.Lock()

@tool
def measure(text):
    return len(text)

@replayable
def run(steps=3, fail=False):
    total = sum(echo(step) for step in range(steps)) + len(echo("poison"))
    if fail:
        raise KeyError(total)
    return total

@replayable
def unstorable():
    return lock().acquire()

@replayable
def large_inputs():
    return sum(measure(random.Random(seed).randbytes(4000).hex()) for seed in range(20))

@replayable
def large_results():
    return sum(len(noise(4000)) for _ in range(20))

IS_LIVE = "KILL" in os.environ

def kill():
    if IS_LIVE:
        from opentelemetry import trace
        trace.get_tracer_provider().force_flush()
        os.kill(os.getpid(), signal.SIGKILL)

@replayable
def killed(where):
    echo(1)
    if where == "between calls":
        kill()
    with httpx.stream("GET", os.environ["SERVER"] + "/stream") as response:
        for count, line in enumerate(response.iter_lines()):
            if count == {"early in a stream": 2, "late in a stream": 1500}.get(where):
                kill()
    return echo(2)

@replayable
def forks():
    echo(1)
    if (pid := os.fork()) == 0:
        os._exit(run())
    return [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), echo(2)]

@replayable
def shuts_down(provider):
    echo(1)
    if IS_LIVE:
        from opentelemetry import trace
        trace.get_tracer_provider().shutdown()
    return echo(2)
"""
BOTH_WAYS = """
try:
    agent.run(fail=True)
except KeyError as error:
    print(json.dumps([agent.run(), error.args[0], error.__context__]))
"""


@pytest.fixture
def app(app):
    app.env["SERVER"] = "unset"
    return app.write(AGENT)


def verdicts(app):
    runs = [span.attributes for span in app.spans() if "otel_replay.entry" in span.attributes]
    return [run.get("otel_replay.reason", "whole") for run in runs]


def test_an_unstorable_value_is_named(app):
    done = app.record("print(json.dumps(agent.unstorable()))")
    assert (done.json, verdicts(app)) == (True, ["unstorable"])
    assert "register_type" in done.err
    replay = app.replay()
    assert replay.code == 3 and "lock" in replay.json["reason"]


def test_a_failing_redactor_ends_the_tape_and_keeps_its_text_out_of_the_log(app):
    before = "def hide(text): return {}[text] if text == 'poison' else text"
    done = app.record(BOTH_WAYS, before=before, options="redact=hide")
    assert (done.json, verdicts(app)) == ([9, 9, None], ["fault", "fault"])
    assert done.err.count("stopped recording") == 1 and "poison" not in done.err
    assert app.replay("--file", app.tape, trace=app.spans()[-1].trace_id).code == 4


STAGES = """
    _wire.inputs:Inputs.value _wire.inputs:Inputs.snapshot _wire.journal:Journal.add
    _wire.bodies:BodyWriter.split _wire.frames:FrameWriter.pack _wire.parts:PartWriter.cut
    _record.tape_writer:TapeWriter.__init__
"""
EVERY_FAULT = """
import itertools, pkgutil
from opentelemetry.sdk.trace import SpanProcessor

class Neighbour(SpanProcessor):
    def on_start(self, *args, **kwargs): pass
    def on_end(self, span): pass

provider.add_span_processor(Neighbour())
results = set()
stages = [f"otel_replay.{{name}}" for name in {stages}]
for stage in [*stages, "__main__:Neighbour.on_start", "__main__:Neighbour.on_end"]:
    owner, _, name = stage.rpartition(".")
    owner = pkgutil.resolve_name(owner)
    real = getattr(owner, name)
    for first, fail in itertools.product(range(12), (False, True)):
        calls = itertools.count()
        def broken(*args, **kwargs):
            if next(calls) >= first:
                raise MemoryError
            return real(*args, **kwargs)
        setattr(owner, name, broken)
        try:
            results.add(repr(agent.run(fail=fail)))
        except KeyError as error:
            results.add(repr((error, error.__context__)))
    setattr(owner, name, real)
print(json.dumps(sorted(results)))
"""
REPLAY_EACH = """
import collections, json, pathlib, agent, otel_replay
from otel_replay._sources.loading import choose_run
from otel_replay._sources import iter_traces
from otel_replay._wire.reader import read_tape

found = collections.Counter()
for spans in iter_traces(pathlib.Path("tape.jsonl")):
    claim = any(span.attributes.get("otel_replay.replayable") for span in spans)
    try:
        outcome = otel_replay.replay(read_tape(choose_run(spans, None)), agent.run)
    except KeyError as error:
        outcome = error.args[0]
    except otel_replay.TapeError:
        outcome = "refused"
    found[f"{claim} {outcome}"] += 1
print(json.dumps(found))
"""


def test_a_fault_at_any_stage_and_moment(app):
    done = app.record(EVERY_FAULT.format(stages=STAGES.split()))
    assert done.json == ["(KeyError(9), None)", "9"]
    replays = app.python(REPLAY_EACH).json
    assert replays.keys() - {"False 9"} == {"True 9", "False refused"}, replays


def test_a_collector_that_hangs_blocks_nothing_and_the_loss_shows(app):
    before = """
        import threading
        thaw = threading.Event()
        class Hanging(otel_replay.FileSpanExporter):
            def export(self, spans):
                thaw.wait()
                return super().export(spans)
    """
    exporter = "BatchSpanProcessor(Hanging('tape.jsonl'), 16, max_export_batch_size=8)"
    done = app.record("print(agent.run(200)); thaw.set()", before=before, exporter=exporter)
    assert done.json == sum(range(200)) + 6
    with pytest.raises(TapeError, match=r"spans are missing.*OTEL_BSP_MAX_QUEUE_SIZE"):
        otel_replay.load(app.tape)


def test_with_a_dead_collector_memory_stays_bounded(app):
    with Server() as server:
        pass
    before = "from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter"
    exporter = f"BatchSpanProcessor(OTLPSpanExporter('{server.url}'), 64, max_export_batch_size=8)"
    script = """
        import gc, os, sys
        def blocks_after(runs):
            assert {agent.run() for _ in range(runs)} == {9}
            gc.collect()
            return sys.getallocatedblocks()
        warm = blocks_after(200)
        print(blocks_after(600) - warm, flush=True)
        os._exit(0)
    """
    assert app.record(script, before=before, exporter=exporter).json < 3000


def test_a_fork_in_a_run_leaves_the_parents_tape_whole(app):
    assert app.record("print(agent.forks())").json == [9, 2]
    tape = otel_replay.load(app.tape, run="forks")
    assert [event.output for event in tape.events] == [1, 2]
    assert sorted(verdicts(app)) == ["leak", "whole"]  # The child's own run is sent as it exits.


def test_shutdown_in_a_run_leaves_a_tape_that_says_so(app):
    assert app.record("print([agent.shuts_down(0), agent.run()])", env={"KILL": "1"}).json == [2, 9]
    assert app.replay().code == 4


def test_over_budget_inputs_become_digests_and_still_replay(app):
    assert app.record("print(agent.large_inputs())", options="max_bytes=40_000").json == 160_000
    inputs = [next(iter(event.input)) for event in otel_replay.load(app.tape).events]
    assert (inputs[0], inputs[-1], verdicts(app)) == ("text", "digest", ["whole"])
    assert app.replay().reproduced == 160_000
    app.edit("Random(seed)", "Random(seed % 19)")
    assert app.replay().divergence["step"] == 20


def test_far_over_budget_recording_stops_and_says_so(app):
    done = app.record("print(agent.large_results())", options="max_bytes=40_000")
    assert (done.json, verdicts(app)) == (160_000, ["budget"])
    payload = [v for s in app.spans() for k, v in s.attributes.items() if ".data." in k]
    assert 30_000 < len("".join(payload)) < 40_100
    assert app.replay().code == 4
    assert "OTEL_REPLAY_MAX_BYTES" in otel_replay.load(app.tape).cut


@pytest.mark.parametrize("where", ["between calls", "early in a stream", "late in a stream"])
def test_a_killed_process_replays_up_to_the_cut(app, where):
    with Server() as server:
        server.routes["/stream"] = lambda request: (
            json.dumps({"line": number, "text": "word " * 20}) + "\n" for number in range(2000)
        )
        app.env["SERVER"] = server.url
        done = app.record(f"agent.killed({where!r})", env={"KILL": "1"}, check=False)
    assert done.code == -signal.SIGKILL
    assert otel_replay.load(app.tape).events[0].output == 1
    replay = app.replay()
    assert (replay.code, replay.json["status"]) == (4, "partial"), replay.out
    assert "killed" in replay.json["reason"]


def test_one_variable_turns_it_all_off(app):
    script = f"{BOTH_WAYS}import time; assert type(time.monotonic) is type(len)"
    assert app.record(script, env={"OTEL_REPLAY_DISABLED": "true"}).json == [9, 9, None]
    assert not app.tape.exists()
