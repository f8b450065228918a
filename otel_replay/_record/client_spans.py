"""The spans that HTTP instrumentations open under ours, which would export the whole URL."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.sdk.trace import Span
from opentelemetry.trace import Status


def scrub(span: Span, url: str, message: Callable[[str], str]) -> None:
    """Give a client span the redacted URL, and keep raw exception text off it."""
    parts = urlsplit(url)
    safe = {
        "http.url": url,
        "url.full": url,
        "url.path": parts.path,
        "url.query": parts.query,
        "http.target": parts.path,
    }
    for key in safe.keys() & (span.attributes or {}).keys():
        span.set_attribute(key, safe[key])
    set_status = span.set_status

    def record_exception(exception: BaseException, *args: Any, **kwargs: Any) -> None:
        described = {"exception.type": type(exception).__qualname__}
        span.add_event("exception", {**described, "exception.message": message(str(exception))})

    def set_scrubbed_status(status: Any, description: str | None = None) -> None:
        if isinstance(status, Status):
            status, description = status.status_code, status.description
        set_status(Status(status, message(description) if description else None))

    vars(span).update(record_exception=record_exception, set_status=set_scrubbed_status)
