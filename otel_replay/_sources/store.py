"""What a trace store is: the class that our stores and other packages' derive from."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

from otel_replay._core.errors import MALFORMED, TapeError
from otel_replay._core.spans import Span
from otel_replay._sources import fields, otlp
from otel_replay._sources.query import Query
from otel_replay._sources.source import Source

if TYPE_CHECKING:
    from otel_replay._sources.server import Answer, Server


class TraceStore:
    """Derive from this, write `trace`, and name the class in the group `otel_replay.sources`.

    `search` and `read_link` are optional. The other methods are there to be called.
    """

    NAME: ClassVar[str] = ""
    """What messages call it. By default, the name of the class."""

    withheld = ""
    """Set by `trace` if the server said that it left spans out: the error, if the tape is cut."""

    _usual_port: ClassVar[int | None] = None
    _days_searched: ClassVar[int | None] = None
    """How far back a search goes if its query gives no start. None if there is no such limit."""
    _page: ClassVar[str] = ""
    """A pattern for an end of the address that people paste, and that is no base path."""
    _login_variables: ClassVar[str] = ""
    """The variables that `_login_in_environment` reads, for a message."""
    _doubt = ""
    """Set by `trace` if spans may have been left out: a warning, if the tape is cut or missing."""

    def __init__(self, url: str, source: Source) -> None:
        self.url = url
        self._source = source.with_login(url, *self._login_in_environment())

    def trace(self, trace_id: str) -> Iterable[Span]:
        """The spans of the trace with these 32 hex digits. No spans means that it is not there."""
        raise NotImplementedError("it has no trace method")

    def search(self, query: Query) -> Iterable[str | list[Span]]:
        """The traces that may match, newest first: each as its id, or as all of its spans.

        Each is checked against the query afterwards, so a store may ignore any part of it.
        """
        raise NotImplementedError("it has no search method")

    @staticmethod
    def read_link(link: str) -> tuple[str, str] | None:
        """The store's address and the trace id, if this is a link to one of its pages."""
        return None

    def request(
        self, path: str, params: Mapping[str, Any] | None = None, *, json: Any = None
    ) -> "Answer":
        """GET this path under the store's address, or POST `json` there, with the credentials."""
        return self._server.request(path, params, json)

    def spans(self, answer: "Answer") -> list[Span]:
        """The spans in an answer that is OTLP JSON, in camel case or snake case, or Jaeger's."""
        return self._server.spans(self._server.documents(answer))

    def span(
        self,
        *,
        trace_id: str,
        span_id: str,
        name: str,
        start_ns: int,
        end_ns: int,
        attributes: Mapping[str, Any],
        parent_id: str | None = None,
        service: str = "",
        kind: str = "internal",
        error: bool = False,
        status_message: str = "",
    ) -> Span:
        """One span, from a store's own format. An id may be in hex or base64."""
        try:
            return Span(
                fields.hex_id(trace_id, 32),
                fields.hex_id(span_id, 16),
                fields.parent_id(parent_id),
                fields.text(name),
                fields.nanoseconds(start_ns),
                fields.nanoseconds(end_ns),
                otlp.checked_attributes(attributes),
                fields.text(service),
                otlp.KINDS.get(fields.text(kind).lower(), 1),
                bool(error),
                fields.text(status_message),
            )
        except MALFORMED:
            raise TapeError(f"{self} sent a span with a missing or malformed field.") from None

    def failure(self, *answers: "Answer") -> TapeError:
        """The error to raise when none of these answers is of use. It says what to do."""
        return self._server.failure(*answers)

    @staticmethod
    def _login_in_environment() -> tuple[str, str]:
        """From the variables of the store's own SDK: an address, and the Authorization for it."""
        return "", ""

    def _older_trace(self, trace_id: str) -> Iterable[Span]:
        """A slower way to look, taken once when `trace` has found nothing."""
        return ()

    @classmethod
    def _name(cls) -> str:
        return cls.NAME or cls.__name__

    @cached_property
    def _server(self) -> "Server":
        """Made on first use, since a store need not speak HTTP."""
        from otel_replay._sources.server import Server

        where = self._usual_port, self.url, self._page
        return Server(self._name(), *where, self._source, self._login_variables)

    def _quote(self, text: str) -> str:
        """A server's or a plug-in's words, safe to print even if they hold a credential."""
        return self._source.quote(text, self.url)

    def __str__(self) -> str:
        return str(self._server) if "_server" in vars(self) else self._name()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "_server" in vars(self):
            self._server.close()
