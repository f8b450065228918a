import gzip
import json
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import pytest
import zstandard

from otel_replay._core.errors import TapeError
from otel_replay._sources import Query, Source, iter_traces, search, to_otlp_json
from tests.services.runs import Run, send
from tests.sources.samples import (
    TRACE_ID,
    framed,
    lines,
    protobuf,
    protobuf_json,
    read,
    trace,
    v1,
    v3,
)

SPANS = trace()
OTHER_ID = "ab" * 16


def pretty(spans, indent=2):
    return json.dumps(json.loads(to_otlp_json(spans)), indent=indent) + "\n"


FORMS = {
    "otlp": to_otlp_json(SPANS).encode(),
    "pretty": pretty(SPANS).encode(),
    "pretty without indent": pretty(SPANS, indent=0).encode(),
    "pretty documents in a row": (pretty(SPANS[:1]) + pretty(SPANS[1:])).encode(),
    "lines": lines(SPANS).encode(),
    "lines with blanks and CRLF": lines(SPANS).replace("\n", "\r\n\r\n").encode(),
    "lines among logs": ('{"resourceLogs":[]}\n' * 2000 + lines(SPANS)).encode(),
    "array of lines": ("[\n" + ",\n".join(lines(SPANS).split("\n")[:2]) + "\n]").encode(),
    "upper-case ids": lines(SPANS).replace(TRACE_ID, TRACE_ID.upper()).encode(),
    "v3 answer": v3(SPANS).encode(),
    "tempo answer": json.dumps({"trace": protobuf_json(SPANS)}).encode(),
    "ui download": v1(SPANS).encode(),
    "ui download with a BOM": v1(SPANS).encode("utf-8-sig"),
    "ui download from PowerShell": v1(SPANS).replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lines(SPANS).encode("utf-16-be"),
    "gzip": gzip.compress(lines(SPANS).encode()),
    "zstd frames": b"".join(zstandard.compress(lines([span]).encode()) for span in SPANS),
    "framed protobuf in gzip": gzip.compress(framed(*(protobuf([span]) for span in SPANS))),
    "framed zstd": framed(*(zstandard.compress(lines([span]).encode()) for span in SPANS)),
}


@pytest.fixture
def save(tmp_path):
    def write(content, name="tape"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_spans(save, form):
    path = save(FORMS[form])
    assert read(path) == read(str(path)) == read(None, file=path) == SPANS
    assert read(TRACE_ID, file=path.parent) == SPANS
    assert list(iter_traces(path)) == [SPANS]


@pytest.mark.parametrize("native", [False, True])
def test_every_output_of_the_collectors_file_exporter(services, tmp_path, native):
    exporters = {
        f"file/{format}{compression}": {
            "path": str(tmp_path / f"{format}{compression}"),
            "format": format,
            "compression": compression,
        }
        for format in ("json", "proto")
        for compression in ("", "zstd")
    }
    config = tmp_path / "config.yaml"
    receiver = {"protocols": {"http": {"endpoint": "${env:OTLP_HTTP_LISTEN}"}}}
    pipeline = {"receivers": ["otlp"], "exporters": list(exporters)}
    config.write_text(
        json.dumps(
            {
                "receivers": {"otlp": receiver},
                "exporters": exporters,
                "service": {"pipelines": {"traces": pipeline}},
            }
        )
    )
    gate = f"--feature-gates={'+' if native else '-'}exporter.file.nativeCompression"
    collector = services.collector(config, flags=[gate])
    run = Run()
    send(collector, run.spans[:2])
    send(collector, run.spans[2:])
    collector.stop()
    for exporter in exporters.values():
        assert run.is_whole(read(exporter["path"])), exporter


def test_a_folder_is_read_recursively_and_unrelated_files_are_passed_over(save, tmp_path, caplog):
    save(gzip.compress(lines(SPANS[:1]).encode()), "2026/traces-1.jsonl.gz")
    save(lines(SPANS[1:]), "traces.jsonl")
    for name, content in {
        "notes.txt": "nothing here",
        "package.json": '{"data": [1], "name": "x"}',
        "empty": "",
        "app.log": '{"traceID": "1", "message": "done"}\n' * 2000,
        "script.py": 'spans = {"resourceSpans": []}',
        "logo.png": b"\x89PNG\r\n\x1a\n\0\0",
        "backup.gz": gzip.compress(b"words"),
    }.items():
        save(content, name)
    (tmp_path / "dangling").symlink_to(tmp_path / "gone")
    assert read(tmp_path) == SPANS
    assert not caplog.records


CUT = lines(trace(OTHER_ID, taped=False)[:1])[:90]


@pytest.mark.parametrize(
    "content",
    [
        lines(SPANS) + CUT,
        lines(SPANS[:1]) + CUT + lines(SPANS[1:]),
        CUT[20:] + "\n" + lines(SPANS),
        lines(SPANS) + "\0" * 100,
        framed(protobuf(SPANS), protobuf(SPANS))[:-5],
        gzip.compress(lines(SPANS).encode())[:-4],
    ],
    ids=["last line", "then a restart", "first line", "zeros", "framed", "gzip"],
)
def test_what_a_crash_left_whole_is_read(save, caplog, content):
    assert read(save(content)) == SPANS
    assert "cut off or damaged" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "No spans in"),
        ("<html>Sign in</html>", "No spans in"),
        ('{"data": [], "errors": null}', "No spans in"),
        (pretty(SPANS)[:-40], r"cut off or damaged \(bad JSON: .* line \d+"),
        (lines(SPANS).replace(TRACE_ID, "not hex"), "cut off or damaged"),
        (lines(trace(taped=False) + trace(OTHER_ID, taped=False)), "None of the traces"),
    ],
    ids=["empty", "html", "no results", "cut", "bad id", "no tape"],
)
def test_a_file_without_a_usable_trace_says_why(save, content, message):
    with pytest.raises(TapeError, match=message):
        read(save(content))


def test_a_missing_file_or_trace_is_named(save, tmp_path):
    with pytest.raises(TapeError, match=r"gone\.json: No such file"):
        read(tmp_path / "gone.json")
    with pytest.raises(TapeError, match=f"{OTHER_ID} is not in"):
        read(OTHER_ID, file=save(lines(SPANS)))


def test_the_only_trace_with_a_tape_is_chosen(save):
    other = trace(OTHER_ID, taped=False)
    assert read(save(lines(other + SPANS))) == read(save(lines(SPANS + other))) == SPANS


def test_several_tapes_are_listed_as_plain_text(save):
    other = replace(trace(OTHER_ID)[0], attributes={"otel_replay.entry": "\x1b[2Jx"})
    with pytest.raises(TapeError) as caught:
        read(save(lines([*SPANS, other])))
    assert f"{TRACE_ID}  2001-09-09 01:46:40Z  myapp.agent:run_agent" in str(caught.value)
    assert OTHER_ID in str(caught.value)
    assert "\x1b" not in str(caught.value)


def test_an_archive_of_scattered_spans_is_not_held_in_memory(save):
    traces = [trace(f"{number:032x}", start_ns=number * 10**9) for number in range(1, 601)]
    for spans in traces:
        spans[1].attributes["filler"] = "x" * 50_000
    save(lines(spans[0] for spans in traces) + lines(trace(taped=False)), "a")
    folder = save(lines(spans[1] for spans in traces), "b").parent

    tracemalloc.start()
    try:
        for found, expected in zip(iter_traces(folder), reversed(traces), strict=True):
            assert found == expected
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("query", "found"),
    [
        (Query(), True),
        (Query(entry="run_agent", service="agent"), True),
        (Query(entry="myapp.agent:run_agent"), True),
        (Query(entry="agent"), False),
        (Query(service="billing"), False),
        (Query(attributes={"user": "Zoë", "tokens": "7", "paid": "true"}), True),
        (Query(attributes={"user": "Zoë", "otel_replay.part": "1"}), True),
        (Query(attributes={"user": "Zoe"}), False),
        (Query(since_ns=10**18 + 4000, until_ns=10**18 + 4500), True),
        (Query(since_ns=10**18 + 6000), False),
        (Query(until_ns=10**18 - 1), False),
    ],
)
def test_searching_an_archive(save, query, found):
    assert list(search(Source(file=save(lines(SPANS))), query)) == [SPANS] * found


def test_written_json_is_the_same_in_any_order_and_keeps_every_value(save):
    values = {"b": b"\0\xff", "l": [1, "a", None], "m": {"k": [False]}, "inf": float("-inf")}
    spans = [replace(SPANS[0], attributes=values, service="other"), SPANS[1]]
    shuffled = replace(spans[0], attributes=dict(reversed(values.items())))
    assert to_otlp_json([spans[1], shuffled, *spans]) == to_otlp_json(spans)
    assert read(save(to_otlp_json(spans))) == spans


def test_reading_a_tape_file_loads_no_heavy_library(save):
    script = (
        "import sys; from otel_replay._sources import Source, fetch_trace;"
        "assert fetch_trace(sys.argv[1], Source.configured(), bool);"
        "print(sys.modules.keys() & {'httpx', 'google.protobuf', 'sqlite3'})"
    )
    command = [sys.executable, "-c", script, save(FORMS["otlp"])]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "set()\n"
