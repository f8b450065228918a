"""Take a recorded tape apart and put it together again, with checksums that hold."""

import json
from dataclasses import replace

from otel_replay._core import spans as names
from otel_replay._core.spans import Span
from otel_replay._sources.otlp import write_attributes
from otel_replay._wire.frames import FrameWriter, unpack
from otel_replay._wire.parts import PartWriter, assemble, find_runs


def stream_of(spans):
    return assemble(find_runs(spans)[0])


def journal_of(spans):
    """All records, and all blobs."""
    records, blobs = [], b""
    for frame in unpack(stream_of(spans), [], find_runs(spans)[0].run):
        text, _, rest = frame.partition(b"\n")
        records, blobs = records + json.loads(text), blobs + rest
    return records, blobs


def with_stream(spans, *pieces):
    """The same run, carrying these bytes."""
    run = find_runs(spans)[0]
    writer = PartWriter(run.run, 2000, 3)
    parts = [part for piece in pieces for part in writer.cut(piece)]
    payload = (names.DATA, names.PART)
    labels = {key: text for key, text in run.own.attributes.items() if not key.startswith(payload)}
    return [
        replace(run.own, attributes=labels | {names.MANIFEST: writer.manifest()}),
        *(Span(run.trace_id, f"{n:016x}", attributes=part) for n, part in enumerate(parts, 1)),
    ]


def with_frames(spans, frames):
    return with_stream(spans, *map(FrameWriter([], "").pack, frames))


def with_journal(spans, records, blobs=b""):
    return with_frames(spans, [json.dumps(records).encode() + b"\n" + blobs])


def save(spans, path):
    written = [
        {
            "traceId": span.trace_id,
            "spanId": span.span_id,
            "name": span.name,
            "attributes": write_attributes(span.attributes),
        }
        for span in spans
    ]
    path.write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": written}]}]}))
    return path
