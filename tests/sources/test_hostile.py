"""Whatever the bytes, the result is spans or a TapeError."""

import contextlib
import gzip
import json

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_replay._core.errors import TapeError
from otel_replay._core.limits import MAX_SPANS
from otel_replay._sources import Query, Source, search, to_otlp_json
from otel_replay._sources.address import Address
from otel_replay._sources.reference import parse_reference
from tests.sources.samples import TRACE_ID, framed, protobuf, read, trace, v1, v3
from tests.sources.test_files import FORMS

fuzz = settings(max_examples=300, deadline=None, derandomize=True, database=None)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("hostile") / "tape"


def use(path, content):
    path.write_bytes(content)
    with contextlib.suppress(TapeError):
        spans = read(path)
        assert all(len(span.trace_id) == 32 and len(span.span_id) == 16 for span in spans)
        json.loads(to_otlp_json(spans))
    with contextlib.suppress(TapeError):
        list(search(Source(file=path), Query(entry="x", attributes={"user": "x"})))


@fuzz
@given(st.sampled_from([*FORMS.values(), framed(protobuf(trace()))]), st.data())
def test_altered_bytes(path, content, data):
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.sampled_from([0, 1, 4, len(content)]))
    use(path, content[:start] + data.draw(st.binary(max_size=4)) + content[end:])


def places(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


@fuzz
@given(st.sampled_from([v1(trace()), v3(trace())]), JUNK, st.data())
def test_altered_structure(path, text, junk, data):
    document = json.loads(text)
    node, key = data.draw(st.sampled_from(list(places(document))))
    node[key] = junk
    use(path, json.dumps(document).encode())


@fuzz
@given(st.lists(st.sampled_from(["http://", "/trace/", TRACE_ID, *":@[]~/"]) | st.text(max_size=3)))
def test_anything_pasted(pieces):
    with contextlib.suppress(TapeError):
        reference = parse_reference("".join(pieces))
        assert reference.path or len(reference.trace_id) == 32
    with contextlib.suppress(TapeError):
        assert Address.parse("".join(pieces)).origin.startswith("http")


def bomb(filler):
    return zstandard.compress(b'{"resourceSpans":[') + zstandard.compress(filler * 2**20) * 10_000


def nested(times):
    content = to_otlp_json(trace()).encode()
    for _ in range(times):
        content = gzip.compress(content)
    return content


def deep_attribute():
    value = '{"arrayValue":{"values":[' * 150 + "]}}" * 150
    return to_otlp_json(trace()).replace('{"boolValue":true}', value).encode()


def spans_in_lines(count, lines):
    spans = ",".join([f'{{"traceId":"{TRACE_ID}","spanId":"1"}}'] * (count // lines + 1))
    return f'{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{spans}]}}]}}]}}\n'.encode() * lines


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bomb(b" "), "expands to over"),
        (lambda: bomb(b"\n"), "expands to over"),
        (lambda: bomb(b"\n{}"), "No spans|damaged"),
        (lambda: framed(bomb(b"\0")), "expands to over"),
        (lambda: nested(10), "compressed again and again"),
        (lambda: b'{"resourceSpans":' + b"[" * 10**6, "nested over"),
        (deep_attribute, "nested over"),
        (lambda: b'{"resourceSpans":[' + b"{}," * 6 * 10**6 + b"{}]}", "values"),
        (lambda: spans_in_lines(MAX_SPANS, 1), "over 200,000 spans"),
        (lambda: spans_in_lines(MAX_SPANS, 100), "over 200,000 spans"),
    ],
)
def test_input_past_a_limit_is_refused(path, make, message):
    path.write_bytes(make())
    with pytest.raises(TapeError, match=message):
        read(path)
