"""A tape is untrusted input: it gives its events or a TapeError, in bounded memory."""

import json
import tracemalloc
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_replay import TapeError
from otel_replay._boundaries.connections import standing_in
from otel_replay._core.limits import MAX_JOURNAL_BYTES
from otel_replay._run.owner import Owner
from otel_replay._sources.loading import choose_run
from otel_replay._wire import frames
from otel_replay._wire.reader import read_tape
from tests.support import forging
from tests.support.app import App
from tests.support.servers import Server

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("varied"))
    app.write((ROOT / "tests/support/agents/varied.py").read_text())
    app.write("open('trap', 'w')\nclass Trap: ...", "trap.py")
    with Server() as server:
        app.env["SERVER"] = server.url
        app.record("agent.run('Hi. ', {1: (2,)})", options="attribute_length=100")
    return app


@pytest.fixture(scope="module")
def spans(recorded):
    return recorded.spans()


def read(spans):
    return read_tape(choose_run(spans, None))


@settings(max_examples=400, derandomize=True, database=None, deadline=None)
@given(st.data())
def test_altered_spans_give_the_original_events_or_a_tape_error(spans, data):
    original, altered = read(spans), list(data.draw(st.permutations(spans)))
    for _ in range(data.draw(st.integers(1, 3))):
        span = altered.pop(data.draw(st.integers(0, len(altered) - 1)))
        key = data.draw(st.sampled_from(sorted(span.attributes)))
        text = str(span.attributes[key])
        at = data.draw(st.integers(0, len(text)))
        value = st.one_of(
            st.just(text[:at]),
            st.text(max_size=2).map(lambda new, t=text, at=at: t[:at] + new + t[at + 1 :]),
            st.sampled_from([None, 7, True, ["a"], {}, "\ud800", "1:00000000:999999999"]),
        )
        changed = replace(span, attributes={**span.attributes, key: data.draw(value)})
        without = replace(span, attributes={k: v for k, v in span.attributes.items() if k != key})
        altered += data.draw(st.sampled_from([[], [changed], [span, changed], [without]]))
        altered = [each for each in altered if each.attributes]
    try:
        tape = read(altered)
    except TapeError:
        return
    if tape.cut:  # Its last spans are gone, and it says so.
        names = [event.name for event in tape.events]
        assert names == [event.name for event in original.events[: len(names)]]
    else:
        assert (tape.events, tape.outcome) == (original.events, original.outcome)


def test_forged_journals_are_refused_shown_or_replayed_and_run_no_code(recorded):
    done = recorded.python(
        f"import sys; sys.path.append({str(ROOT)!r}); import agent, json\n"
        "print(json.dumps(agent.fuzz(250)))"
    )
    assert done.code == 0, done.err[-3000:]
    assert {"refused", "unusable", "diverged", "reproduced"} <= done.json.keys()


def bomb(declares_size):
    compressor = zstandard.ZstdCompressor(
        compression_params=zstandard.ZstdCompressionParameters(format=frames._FORMAT)
    )
    size = 2 * MAX_JOURNAL_BYTES
    stream = compressor.compressobj(size if declares_size else -1)
    packed = b"".join(stream.compress(bytes(2**20)) for _ in range(size >> 20)) + stream.flush()
    return b"\0" + frames._varint(len(packed)) + packed


def doubling_bodies(header):
    records = [header]
    for number in range(40):
        size = 2 << number - 1 if number else 0
        recipe = [number - 1, 0, 0, size, 0, 0, size, 0] if number else [-1, 2]
        records += [["call", "tool", "t", [0, None], "", None, 0], ["body", number, recipe, True]]
    return records, b"[]"


@pytest.mark.parametrize(
    ("forge", "message"),
    [
        (lambda s, _: forging.with_stream(s, bomb(True)), "limit of 256 MiB"),
        (lambda s, h: forging.with_journal(s, *doubling_bodies(h)), "inputs expand past the limit"),
        (lambda s, h: forging.with_journal(s, [h, ["turns", 2**48, 10**12]]), "1,000,000 events"),
        (lambda s, _: forging.with_frames(s, [b"[" + b"0," * 8_000_001 + b"0]\n"]), "values"),
        (lambda s, _: forging.with_frames(s, [b"[" * 10**6 + b"\n"]), "100 levels"),
        (lambda s, _: forging.with_stream(s, b"\0" + tiny_frame() * 10**5), "damaged"),
    ],
    ids=["bomb", "doubling", "turns", "values", "nesting", "tiny frames"],
)
def test_past_a_limit_a_tape_is_refused_in_little_memory(spans, forge, message):
    forged = forge(spans, forging.journal_of(spans)[0][0])
    tracemalloc.start()
    try:
        with pytest.raises(TapeError, match=message):
            read(forged)
        assert tracemalloc.get_traced_memory()[1] < 40 * 2**20
    finally:
        tracemalloc.stop()


def test_a_bomb_that_states_no_size_is_stopped_at_the_limit(spans):
    forged = forging.with_stream(spans, bomb(False))
    tracemalloc.start()
    try:
        with pytest.raises(TapeError, match="limit of 256 MiB"):
            read(forged)
        assert tracemalloc.get_traced_memory()[1] < 1.25 * MAX_JOURNAL_BYTES
    finally:
        tracemalloc.stop()


def tiny_frame():
    return frames.FrameWriter([], "").pack(b"[]\n")[1:]


def test_a_value_nested_past_the_limit_is_refused_by_show_and_replay(recorded, spans):
    records, blobs = forging.journal_of(spans)
    result = next(record for record in records if record[0] == "value")
    result[2] = json.loads("[" * 400 + "]" * 400)
    file = forging.save(forging.with_journal(spans, records, blobs), recorded.folder / "deep.json")
    for done in (recorded.cli("show", file, "--json"), recorded.replay(trace=file)):
        assert done.code == 3, done.out[-300:] + done.err
        assert "100 levels" in done.json["reason"]


def test_the_entry_on_a_tape_is_never_imported_or_called(recorded, spans):
    records, blobs = forging.journal_of(spans)
    recorded.write("from agent import Trap", "unmarked.py")
    for entry in ("trap:Trap", "agent:Trap"):
        records[0][1]["entry"] = entry
        file = forging.save(forging.with_journal(spans, records, blobs), recorded.folder / "e.json")
        assert recorded.replay(trace=file, app="unmarked").code == 2
    assert not (recorded.folder / "trap").exists()


def test_a_tape_cannot_put_a_connection_into_the_standard_library():
    run = SimpleNamespace(owner=Owner({"json"}, []), note=lambda text: None)
    with standing_in(run, [[["module", "json", "planted"], {}]], "agent", {}, lambda *_: object()):
        assert not hasattr(json, "planted")
