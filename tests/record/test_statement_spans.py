"""Which statements get a span, and when their records leave the process."""

import pytest

from otel_replay._core.spans import PART, PART_SPAN_NAME
from tests.support.app import App

AGENT = """
import contextlib, os, sqlite3, time
from opentelemetry import trace
from otel_replay import replayable

db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY)")
db.create_function("nap", 1, time.sleep)

@replayable
def loop():
    with trace.get_tracer("shop").start_as_current_span("import"):
        for number in [*range(100), 0]:
            with contextlib.suppress(sqlite3.IntegrityError):
                db.execute("INSERT INTO notes VALUES (?)", (number,))
    for seconds in [0] * 12 + [0.15]:
        db.execute("SELECT nap(?)", (seconds,))
    return db.execute("SELECT count(*) FROM notes").fetchone()[0]

@replayable
def instrumented():
    tracer = trace.get_tracer("opentelemetry.instrumentation.sqlite3")
    for number in range(3):
        with tracer.start_as_current_span("theirs", kind=trace.SpanKind.CLIENT):
            db.execute("SELECT ?", (number,))

@replayable
def killed():
    db.execute("DELETE FROM notes")
    db.execute("SELECT nap(1.1)")
    os._exit(0)
"""
AT_ONCE = "SimpleSpanProcessor(otel_replay.FileSpanExporter('tape.jsonl'))"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("statements")).write(AGENT)
    app.record("agent.loop(), agent.instrumented(), agent.killed()", exporter=AT_ONCE)
    return app


def trace_of(app, name):
    spans = app.spans()
    (trace,) = {span.trace_id for span in spans if span.name == name}
    return [span for span in spans if span.trace_id == trace]


def test_a_loop_shows_its_first_statements_and_those_that_fail_or_are_slow(app):
    spans = trace_of(app, "import")
    inserts = [span for span in spans if span.name == "INSERT notes"]
    assert 11 <= len(inserts) < 50  # On a busy machine, some more are slow.
    errors = [span.attributes.get("error.type") for span in inserts]
    assert errors.count("IntegrityError") == 1
    (parent,) = (span for span in spans if span.name == "import")
    assert {span.parent_id for span in inserts} == {parent.span_id}
    naps = [span for span in spans if span.attributes.get("db.query.text") == "SELECT nap(?)"]
    assert max(span.end_ns - span.start_ns for span in naps) >= 0.15e9


def test_statements_without_a_span_are_on_the_tape(app):
    trace = trace_of(app, "import")[0].trace_id
    assert app.replay("--file", app.tape, trace=trace).reproduced == 100


def test_another_instrumentation_leaves_ours_no_span(app):
    spans = trace_of(app, "theirs")
    names = sorted(span.name for span in spans if span.name != PART_SPAN_NAME)
    assert names == ["invoke_agent instrumented", "theirs", "theirs", "theirs"]
    assert sum(PART in span.attributes for span in spans) == 2


def test_a_killed_process_has_sent_statements_that_waited_for_a_second(app):
    shown = app.cli("show", trace_of(app, "DELETE notes")[0].trace_id, "--file", app.tape)
    assert "DELETE notes" in shown.out, shown.err
