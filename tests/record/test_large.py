"""Large results: stored as they were, without secrets, and at no cost to other spans."""

import textwrap

import pytest

from otel_replay._sources import iter_traces
from otel_replay._wire.parts import find_runs
from otel_replay._wire.reader import read_tape

AGENT = """
    import datetime, decimal, hashlib, os
    from otel_replay import replayable, tool

    @tool
    def customers():
        day, price = datetime.date(2025, 1, 2), decimal.Decimal("9.50")
        rows = [
            {"id": at, "code": os.urandom(8).hex(), "day": day, "price": price, "tags": ["new"]}
            for at in range(5000)
        ]
        rows[4000]["password"] = os.environ["PASSWORD"]
        rows[17]["tags"].append(f"said {os.environ['PASSWORD']}")
        return rows

    @tool
    def log_in(word):
        return True

    @replayable
    def run():
        rows = customers()
        log_in(rows[4000]["password"])
        codes = "".join(row.pop("code") for row in rows)
        tags = sum(len(row["tags"]) for row in rows)
        for row in rows:
            row["tags"].clear()
        last = repr(rows.pop())
        return hashlib.sha256(codes.encode()).hexdigest(), tags, last

    @tool
    def noise(size):
        return os.urandom(size)

    @replayable
    def download(size):
        return len(noise(size))
"""
PASSWORD = "q8Zr4Lw9Xc2Vb7Nm5Kd3"
# A queue of 64 spans, whose exporter is stuck until the script lets it go.
STUCK = """
    import os, threading
    free = threading.Event()

    class Stuck(otel_replay.FileSpanExporter):
        def export(self, spans):
            free.wait(100)
            return super().export(spans)

    batches = BatchSpanProcessor(Stuck("tape.jsonl"), max_queue_size=64, max_export_batch_size=16)

    class Wrapper(type(batches).__base__):
        def __init__(self, inner):
            self.inner = inner
        def on_end(self, span):
            self.inner.on_end(span)
        def shutdown(self):
            self.inner.shutdown()

    def burst():
        for _ in range(5):
            with trace.get_tracer("app").start_as_current_span("request"):
                agent.download(200_000)
"""
ENDINGS = {
    "shutdown": "free.set()",
    "exit": "free.set(); sys.exit()",
    "flush": "free.set(); assert batches.force_flush(); os.kill(os.getpid(), 9)",
    "os._exit": "os.environ['OTEL_BSP_EXPORT_TIMEOUT'] = '60000'; free.set(); os._exit(0)",
    "in time": """
        free.set()
        from otel_replay._integrations.neighbours.outbox import OUTBOX
        while OUTBOX._parcels:
            threading.Event().wait(0.05)
    """,
    "fork": """
        if (child := os.fork()) == 0:
            free.set(); provider.shutdown(); os._exit(0)
        os.waitpid(child, 0); free.set()
    """,
}


def tapes(app):
    return [read_tape(run) for trace in iter_traces(app.tape) for run in find_runs(trace)]


def requests(app):
    return sum(span.name == "request" for span in app.spans())


def test_rows_replay_as_they_were_returned_and_hold_no_secret(app):
    recorded = app.write(AGENT).record(env={"PASSWORD": PASSWORD}).json
    assert recorded[1] == 5001
    assert app.replay().reproduced == recorded
    [tape] = tapes(app)
    assert PASSWORD not in repr(tape.events)
    [rows, log_in] = [event for event in tape.events if event.kind == "tool"]
    assert rows.steps[0].data[17]["tags"] == ["new", "said [REDACTED-1]"]
    assert b"[REDACTED-1]" in log_in.body.read()


@pytest.mark.parametrize(
    ("ending", "processor"),
    [
        ("shutdown", "Wrapper(batches)"),
        ("flush", "batches"),
        ("fork", "batches"),
        *(
            pytest.param(each, "batches", marks=pytest.mark.slow)
            for each in ("exit", "os._exit", "in time")
        ),
    ],
)
def test_a_burst_pushes_no_span_out_of_the_queue(app, ending, processor):
    script = "burst()\n" + textwrap.dedent(ENDINGS[ending])
    done = app.write(AGENT).record(script, before=STUCK, exporter=processor, check=False)
    assert done.code == (-9 if ending == "flush" else 0) and "otel" not in done.err, done.err
    assert requests(app) == 5
    assert [tape.outcome.data for tape in tapes(app)] == [200_000] * 5
    parts = [span.span_id for span in app.spans() if "otel_replay.part" in span.attributes]
    assert len(set(parts)) == len(parts) > 3 * 64


def test_tapes_end_and_say_so_when_too_much_waits(app):
    script = """
        from otel_replay._integrations.neighbours import outbox
        outbox.MOST_WAITING = 400_000
        burst()
        free.set()
    """
    done = app.write(AGENT).record(script, before=STUCK, exporter="batches")
    assert "already wait for the exporter" in done.err
    assert requests(app) == 5
    runs = [span.attributes for span in app.spans() if "otel_replay.manifest" in span.attributes]
    assert sorted(run["otel_replay.replayable"] for run in runs) == [False] * 3 + [True] * 2
    assert sorted(bool(tape.cut) for tape in tapes(app)) == [False] * 2 + [True] * 3


def test_a_result_far_over_the_budget_ends_the_tape_before_it_is_encoded(app):
    script = """
        import decimal
        seen = []
        otel_replay.register_type(decimal.Decimal, lambda each: seen.append(1) or str(each), str)
        rows = [{"id": agent.os.urandom(400).hex(), "n": decimal.Decimal(n)} for n in range(50000)]
        count = otel_replay.replayable(lambda: len(otel_replay.tool(lambda: rows)()))
        print(json.dumps([count(), len(seen)]))
    """
    done = app.write(AGENT).record(script)
    count, encoded = done.json
    assert count == 50_000 > 5 * encoded and "over its byte budget" in done.err
    assert "byte budget" in tapes(app)[0].cut
