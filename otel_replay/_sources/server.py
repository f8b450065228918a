"""HTTP to a trace store: credentials, redirects, size limits and plain words for each failure."""

import functools
import io
import os
import re
import ssl
import time
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx

from otel_replay._core.errors import TapeError
from otel_replay._core.spans import Span
from otel_replay._sources.address import Address, same_origin
from otel_replay._sources.documents import parse_json, read_document
from otel_replay._sources.records import MAX_RECORD_BYTES, Damaged
from otel_replay._sources.source import Source

_TIMEOUT = httpx.Timeout(60, connect=10)
_MAX_SECONDS = 300
_MAX_REDIRECTS = 5
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True)
class Answer:
    status: int
    text: str
    origin: str
    _server: "Server" = field(repr=False)

    def json(self) -> Any:
        """The body. If the request failed or that is no JSON, a TapeError that says what to do."""
        return self._server.documents(self)[0]

    @property
    def is_json(self) -> bool:
        return self.text.lstrip().startswith("{")

    @property
    def is_ok(self) -> bool:
        return self.status in (200, 206) and self.is_json


class Server:
    def __init__(
        self, name: str, port: int | None, url: str, page: str, source: Source, login_variables: str
    ) -> None:
        self._name, self._port, self._login_variables = name, port, login_variables
        self._address = Address.parse(url, page)
        self._credentials = _credentials(self._address, source)
        self._quote = functools.partial(source.quote, url=url)
        self._client = httpx.Client(
            verify=_trust(source.ca_file),
            timeout=_TIMEOUT,
            headers={"Accept": "application/json", "Accept-Encoding": "gzip"},
        )

    def __str__(self) -> str:
        return f"{self._name} at {self._address}"

    def close(self) -> None:
        self._client.close()

    def request(self, path: str, params: Mapping[str, Any] | None, body: Any) -> Answer:
        try:
            url = httpx.URL(f"{self._address}/{path.lstrip('/')}")
            answer = self._follow(url.copy_merge_params(params) if params else url, body)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, zlib.error) as error:
            raise self._unreachable(error) from None
        if answer.status in (401, 403):
            raise TapeError(f"{self} refused the request ({answer.status}). {self._login(answer)}")
        return answer

    def documents(self, answer: Answer) -> list[Any]:
        if not (200 <= answer.status < 300 and answer.text.lstrip().startswith(("{", "["))):
            raise self.failure(answer)
        try:
            return list(parse_json(answer.text))
        except (Damaged, TapeError) as error:
            raise self._unreadable(error) from None

    def spans(self, documents: list[Any]) -> list[Span]:
        try:
            return read_document(documents)
        except (Damaged, TapeError) as error:
            raise self._unreadable(error) from None

    def failure(self, *answers: Answer) -> TapeError:
        """For when no version of the API gave a usable answer."""
        answer = max(answers, key=lambda it: (it.status >= 500, it.status != 404))
        if answer.origin != self._address.origin:
            return TapeError(f"{self} sent no traces. {self._login(answer)}")
        if answer.status >= 429 or (answer.status >= 400 and answer.is_json):
            return TapeError(
                f"{self} failed with status {answer.status}: {self._quote(answer.text)}. "
                "Try again, or look at that server's log."
            )
        port = f"usually port {self._port}, " if self._port else ""
        return TapeError(
            f"{self._address} does not answer like {self._name}'s query API (status "
            f"{answer.status}). Give the address that serves queries, {port}with its base path if "
            "it has one, and not the OTLP port. If it is another kind of store, name that: "
            "--source KIND=URL."
        )

    def _follow(self, url: httpx.URL, body: Any) -> Answer:
        for _ in range(_MAX_REDIRECTS):
            origin = Address.parse(str(url.copy_with(raw_path=b"/"))).origin
            headers = self._credentials if origin == self._address.origin else {}
            method = "GET" if body is None else "POST"
            with self._client.stream(method, url, headers=headers, json=body) as response:
                if response.next_request is None:
                    return Answer(response.status_code, self._read(response), origin, self)
                url = response.next_request.url
                body = body if response.next_request.method == "POST" else None
                # The jar ignores ports, and a session cookie is a credential too.
                if url.netloc != response.url.netloc:
                    self._client.cookies.clear()
        raise TapeError(f"{self} redirects in a circle. Check its address and base path.")

    def _read(self, response: httpx.Response) -> str:
        deadline = time.monotonic() + _MAX_SECONDS
        body = io.BytesIO()
        for chunk in _decoded(response):
            body.write(chunk)
            if body.tell() > MAX_RECORD_BYTES or time.monotonic() > deadline:
                raise TapeError(
                    f"{self} is sending over {MAX_RECORD_BYTES // 2**20} MiB, or has taken over "
                    f"{_MAX_SECONDS} s, which is past what otel-replay reads. Narrow the search, "
                    "or give each run a trace of its own."
                )
        return body.getvalue().decode(errors="replace")

    def _unreadable(self, error: Exception) -> TapeError:
        if isinstance(error, Damaged):
            return TapeError(
                f"The answer of {self} is cut off or damaged ({error}). Check any proxy in between."
            )
        return TapeError(f"Cannot read the answer of {self}: {error}.")

    def _unreachable(self, error: Exception) -> TapeError:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            cure = (
                "If a private CA signed its certificate, set OTEL_REPLAY_CA_FILE to the CA's file"
            )
        elif "SSL" in str(error):
            cure = "Check whether it speaks http:// rather than https://"
        else:
            cure = (
                "Check that it is running, that you can reach it from here (VPN, port-forward), "
                "and that this is its query port"
            ) + (f", usually {self._port}" if self._port else "")
        reason = self._quote(str(error) or type(error).__name__)[1:-1].rstrip(".")
        return TapeError(f"Cannot reach {self}: {reason}. {cure}.")

    def _login(self, answer: Answer) -> str:
        if answer.origin != self._address.origin:
            return (
                f"It redirects to {answer.origin}, which gets no credentials. If that is a login "
                "page, set a token in OTEL_REPLAY_SOURCE_HEADERS; if it is the server, give "
                "that address in its place."
            )
        if "no org id" in answer.text:
            return "It has several tenants. Add X-Scope-OrgID=TENANT to OTEL_REPLAY_SOURCE_HEADERS."
        if self._credentials:
            return "It did not accept the credentials; they may have expired."
        if self._login_variables:
            return (
                f"No credentials were sent. Set {self._login_variables}, or OTEL_REPLAY_SOURCE and "
                "OTEL_REPLAY_SOURCE_HEADERS. They go only to the server that they were set for."
            )
        return (
            "No credentials were sent. Set OTEL_REPLAY_SOURCE_HEADERS, such as "
            "Authorization=Bearer%20TOKEN. They go only to the server that the option names or, "
            "if one is set, that in OTEL_REPLAY_SOURCE, OTEL_REPLAY_JAEGER or OTEL_REPLAY_TEMPO."
        )


def _credentials(address: Address, source: Source) -> dict[str, str]:
    """The source's headers and login go to its own origin, and not to a link that points away."""
    headers = httpx.Headers()
    login = address.basic_login
    if source.location and same_origin(source.location.url, address.origin):
        login = login or Address.parse(source.location.url).basic_login
        for name, value in source.headers.items():
            if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise TapeError(
                    "A header for the trace server has a line break or another character that "
                    "HTTP does not allow. Check OTEL_REPLAY_SOURCE_HEADERS."
                )
            headers[name] = value.strip()
    if login:
        headers["Authorization"] = login
    return dict(headers)


@functools.cache
def _usual_trust(*_variables: str | None) -> ssl.SSLContext:
    """Cached, since loading the certificates takes longer than fetching a trace.

    httpx reads the variables itself. They are given here only as the cache's key.
    """
    return httpx.create_ssl_context()


def _trust(ca_file: str | None) -> ssl.SSLContext:
    if not ca_file:
        return _usual_trust(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(ca_file)
    except OSError as error:
        raise TapeError(
            f"Cannot use {ca_file} as the CA file: {error.strerror}. It must hold PEM certificates."
        ) from None
    return context


def _decoded(response: httpx.Response) -> Iterator[bytes]:
    """httpx would inflate each read whole, whatever it grows to."""
    if response.headers.get("Content-Encoding") != "gzip":
        yield from response.iter_raw()
        return
    inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
    for chunk in response.iter_raw():
        while chunk and not inflater.eof:
            yield inflater.decompress(chunk, 2**20)
            chunk = inflater.unconsumed_tail
    yield inflater.flush()
