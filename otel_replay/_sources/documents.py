"""Turn one record into spans, whichever program wrote it."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from otel_replay._core.errors import MALFORMED, TapeError
from otel_replay._core.limits import MAX_NESTING, MAX_SPANS
from otel_replay._core.spans import Span
from otel_replay._sources import jaeger_json, otlp
from otel_replay._sources.records import Damaged

# Parsed JSON takes some hundred bytes a value, however few it took as text.
_MAX_JSON_VALUES = 50 * MAX_SPANS
_DECODER = json.JSONDecoder()
_NOT_SPACE = re.compile(r"\S")
_BATCH_START = re.compile(r'\{"resourceSpans"')
_MAX_RESTARTS = 10


def read_record(record: str | bytes) -> Iterator[Span]:
    """The spans that can be read; then Damaged, if some could not."""
    if isinstance(record, bytes):
        from otel_replay._sources.otlp_proto import parse_protobuf

        yield from read_document(parse_protobuf(record))
    else:
        for document in parse_json(record):
            yield from read_document(document)


def parse_json(text: str) -> Iterator[Any]:
    if len(text) > _MAX_JSON_VALUES and sum(map(text.count, "{[,")) > _MAX_JSON_VALUES:
        raise TapeError(
            f"it holds a single document of over {_MAX_JSON_VALUES:,} values. "
            "Export fewer traces at a time, or as JSON lines"
        )
    faults: list[str] = []
    start = _NOT_SPACE.search(text)
    while start and len(faults) < _MAX_RESTARTS:
        try:
            document, end = _DECODER.raw_decode(text, start.start())
        except RecursionError:
            raise _too_deep() from None
        except ValueError as error:
            # A writer that crashed in mid-line appends its next batch to that same line.
            faults.append(str(error))
            start = _BATCH_START.search(text, start.end())
        else:
            yield document
            start = _NOT_SPACE.search(text, end)
    if faults:
        raise Damaged(f"bad JSON: {faults[0]}")


def read_document(document: Any) -> list[Span]:
    try:
        spans = list(islice(_spans(document), MAX_SPANS + 1))
    except RecursionError:
        raise _too_deep() from None
    except MALFORMED as error:
        raise Damaged("a span has a missing or malformed field") from error
    if len(spans) > MAX_SPANS:
        raise too_many_spans()
    return spans


def too_many_spans() -> TapeError:
    return TapeError(
        f"it holds over {MAX_SPANS:,} spans in one trace or batch, which is more than otel-replay "
        "reads. Give each run a trace of its own, or export fewer traces at a time"
    )


def _spans(document: Any) -> Iterator[Span]:
    if isinstance(document, list):
        for item in document:
            yield from _spans(item)
    elif isinstance(document, dict):
        # Wrappers of Jaeger v3, Tempo v2 and MLflow, and Jaeger v1 and Phoenix.
        for wrapper in ("result", "trace", "data"):
            if wrapper in document:
                yield from _spans(document[wrapper])
        if "resource_spans" in document:
            document = otlp.in_camel_case(document)
        yield from otlp.read_spans(document.get("resourceSpans") or document.get("batches"))
        # MLflow and Phoenix list OTLP's spans by themselves, with no resource.
        if "start_time_unix_nano" in document:
            yield otlp.read_span(otlp.in_camel_case(document))
        elif any(map(_is_otlp, document.get("spans") or ())):
            yield from _spans(document.get("spans"))
        elif "spans" in document:
            yield from jaeger_json.read_spans(document)


def _is_otlp(span: Any) -> bool:
    return "start_time_unix_nano" in span


def _too_deep() -> TapeError:
    return TapeError(f"it is nested over {MAX_NESTING} levels deep, so no tracer wrote it")
