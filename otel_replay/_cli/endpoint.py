"""The user's OTLP endpoint, for the commands that send spans."""

import logging
import os
from collections.abc import Callable, Sequence
from logging.handlers import BufferingHandler
from typing import Any, Self
from urllib.parse import urlsplit

import click
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from otel_replay._core.text import printable

_PROTOCOLS = ("grpc", "http/protobuf", "http")
_GRPC_PORT = 4317
_TIMEOUT_SECONDS = 5


class NotAccepted(click.ClickException):
    """The endpoint cannot be reached, or it refused the spans."""

    def __init__(self, endpoint: "Endpoint", why: str) -> None:
        self.problem = f"{endpoint} did not take the spans: {why}"
        self.cure = (
            "Check that the collector runs there, and the protocol: gRPC is usually on port 4317 "
            "and HTTP on 4318 (--protocol). Credentials go in OTEL_EXPORTER_OTLP_HEADERS, and a "
            "private certificate authority in OTEL_EXPORTER_OTLP_CERTIFICATE. MLflow needs "
            "the header x-mlflow-experiment-id."
        )
        super().__init__(f"{self.problem}\n{self.cure}")


def endpoint_options(command: Callable[..., Any]) -> Callable[..., Any]:
    protocol = click.option(
        "--protocol",
        type=click.Choice(_PROTOCOLS),
        metavar="grpc|http",
        help="How to send to it. [default: grpc on port 4317, else http]",
    )
    url = click.option("--endpoint", metavar="URL", help="Your collector's OTLP address.")
    return url(protocol(command))


class Endpoint:
    def __init__(self, url: str, protocol: str | None, *, exact: bool = False) -> None:
        """`exact` says that an HTTP address has its whole path already."""
        protocol = protocol or exporter_variable("PROTOCOL")
        if protocol and protocol not in _PROTOCOLS:
            raise click.UsageError(
                f"Python's OTLP exporter cannot send {protocol!r}. Give --protocol grpc or http."
            )
        try:
            parts = urlsplit(url if "://" in url else f"//{url}")
            port = parts.port
        except ValueError:
            parts, port = urlsplit(""), None
        self.grpc = protocol == "grpc" if protocol else port == _GRPC_PORT
        if not parts.hostname or parts.scheme not in ("http", "https", *[""] * self.grpc):
            raise click.UsageError("The endpoint must be a URL, such as http://localhost:4318.")
        if not (self.grpc or exact or parts.path.endswith("/v1/traces")):
            parts = parts._replace(path=f"{parts.path.rstrip('/')}/v1/traces")
        self._url = parts.geturl().removeprefix("//")
        public = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="")
        self._shown = printable(public.geturl().removeprefix("//"))
        self._exporter: SpanExporter | None = None

    @classmethod
    def configured(cls, url: str | None, protocol: str | None) -> Self:
        """Falls back on the variables that the application's own exporter reads."""
        if url:
            return cls(url, protocol)
        if url := exporter_variable("ENDPOINT"):
            return cls(url, protocol, exact=url == exporter_variable("TRACES_ENDPOINT"))
        raise click.UsageError(
            "Where do spans go? Give --endpoint URL, such as http://localhost:4318, or set "
            "OTEL_EXPORTER_OTLP_ENDPOINT."
        )

    def __str__(self) -> str:
        return f"{self._shown} (OTLP/{'gRPC' if self.grpc else 'HTTP'})"

    def send(self, spans: Sequence[ReadableSpan]) -> None:
        # An exporter tells why it failed only in its log.
        log, heard = logging.getLogger("opentelemetry"), BufferingHandler(1000)
        log.addHandler(heard)
        try:
            self._exporter = self._exporter or self._new_exporter()
            if self._exporter.export(spans) is SpanExportResult.SUCCESS:
                return
            why = heard.buffer[0].getMessage() if heard.buffer else "the export failed"
        except (OSError, ValueError) as error:
            why = str(error)
        finally:
            log.removeHandler(heard)
        raise NotAccepted(
            self, printable(why.partition(", retrying in")[0][:500]).rstrip(".") + "."
        )

    def _new_exporter(self) -> SpanExporter:
        timeout = None if exporter_variable("TIMEOUT") else _TIMEOUT_SECONDS
        if self.grpc:
            from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc

            return grpc.OTLPSpanExporter(endpoint=self._url, timeout=timeout)
        from opentelemetry.exporter.otlp.proto.http import trace_exporter as http

        return http.OTLPSpanExporter(endpoint=self._url, timeout=timeout)


def exporter_variable(name: str) -> str:
    names = (f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}")
    return next(filter(None, (os.environ.get(each, "").strip() for each in names)), "")
