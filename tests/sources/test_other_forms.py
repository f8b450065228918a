"""Forms of OTLP and of ids that only some stores use."""

import gzip
import json
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import pytest
from google.protobuf import json_format
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from otel_replay._core.errors import TapeError
from otel_replay._sources import Query, Source, fetch_trace, search
from otel_replay.extend import TraceStore
from tests.sources.samples import TRACE_ID, lines, protobuf, read, trace, v3

SPANS = trace()


def test_otlp_json_with_snake_case_names(serve, tmp_path):
    message = TracesData.FromString(protobuf(SPANS))
    text = json.dumps(json_format.MessageToDict(message, preserving_proto_field_name=True))
    (tmp_path / "trace.json").write_text(text)
    with TraceStore(serve(lambda _: (200, text)).url, Source()) as store:
        assert store.spans(store.request("/trace")) == read(tmp_path / "trace.json") == SPANS


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_s3_exporters_protobuf_has_no_length(tmp_path, pack):
    (folder := tmp_path / "year=2026/month=01").mkdir(parents=True)
    for number, span in enumerate(SPANS):
        (folder / f"traces_{number}.binpb").write_bytes(pack(protobuf([span])))
    (tmp_path / "notes.txt").write_text("\n\n\nNot a trace.\n")
    assert read(TRACE_ID, file=tmp_path) == SPANS


def test_a_file_is_searched_for_the_start_of_an_id_or_a_spans_id(tmp_path):
    (file := tmp_path / "tapes.jsonl").write_text(lines(SPANS))
    for typed in (TRACE_ID[:8], TRACE_ID.lstrip("0")[:8], SPANS[1].span_id):
        assert read(typed, file=file) == SPANS
    file.write_text(lines(SPANS + trace(TRACE_ID[:20].ljust(32, "1"))))
    for typed, said in [(TRACE_ID[:8], "fits 2 traces"), ("abcdef12", "No trace"), ("f9", "least")]:
        with pytest.raises(TapeError, match=said):
            read(typed, file=file)


def test_jaeger_finds_by_search_what_is_too_old_for_a_look_up(serve):
    def on_opensearch(path):
        if "services" in path:
            return 200, '{"services": ["agent"]}'
        if path.startswith("/api/traces?") and "otel_replay.trace" in path and TRACE_ID in path:
            return 200, v3(SPANS)
        return 404, '{"error": {"message": "No traces found"}}'

    assert read(TRACE_ID, jaeger=serve(on_opensearch).url) == SPANS


def test_jaegers_cut_of_a_large_trace_is_named(serve):
    warning = {"@jaeger@warnings": ["trace has more than 1 spans, showing first 1 spans only"]}
    server = serve(lambda _: (200, v3([replace(SPANS[0], attributes=warning)])))
    with pytest.raises(TapeError, match=r"only the first 1 spans.*max_trace_size"):
        fetch_trace(TRACE_ID, Source(jaeger=server.url, wait=0), lambda _: False)


def test_jaegers_search_on_other_storage(serve):
    """OpenSearch takes only so many days at once. Cassandra's limit counts spans, not traces."""
    day, now = 86400 * 10**9, 10**18
    starts = [now - n * 10**9 for n in range(1, 30)] + [now - 190 * day]
    traces = [trace(f"{n + 1:032x}", start) for n, start in enumerate(starts)]
    for spans in traces:
        spans[1] = replace(spans[1], attributes={"user": "Zoë"})

    def jaeger(path):
        if "services" in path:
            return 200, '{"services": ["agent"]}'
        asked = dict(parse_qsl(urlsplit(path).query))
        start, end = int(asked["start"]) * 1000, int(asked["end"]) * 1000
        if end - start > 100 * day:
            return 500, "An HTTP line is larger than 4096 bytes."
        rows = [n for n, each in enumerate(traces) for it in each if start <= it.start_ns <= end]
        return 200, v3([span for n in set(rows[: int(asked["limit"])]) for span in traces[n]])

    query = Query(since_ns=now - 200 * day, until_ns=now, attributes={"user": "Zoë"})
    found = search(Source(jaeger=serve(jaeger).url), query)
    assert [spans[0].trace_id for spans in found] == [spans[0].trace_id for spans in traces]
