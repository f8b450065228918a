"""WSGI: each request to the chosen routes is a run, which lasts until its response is closed."""

import sys
import weakref
from collections.abc import Callable, Generator, Iterable, Sized
from contextlib import ExitStack
from typing import Any

from opentelemetry import context as otel_context
from opentelemetry import trace

from otel_replay._boundaries.driver import Driver
from otel_replay._boundaries.entry import replayable
from otel_replay._boundaries.off_tape import off_tape
from otel_replay._boundaries.tool import intercept
from otel_replay._core.calls import End
from otel_replay._core.errors import ignoring, ours
from otel_replay._integrations.web.layers import own_module
from otel_replay._integrations.web.messages import Response
from otel_replay._integrations.web.middleware import Middleware, callers_trace, starting
from otel_replay._integrations.web.wsgi.body import Input
from otel_replay._integrations.web.wsgi.environ import Environ, describe_request, text
from otel_replay._run import PROCESS, at_boundary, ordered
from otel_replay._run.collection import as_finalizer
from otel_replay._run.entry import MARK
from otel_replay._run.owner import Place, Site
from otel_replay._schedule.protocol import Wake

App = Callable[..., Iterable[bytes]]
Steps = Generator[Any, Any, Any]

_SITE = Site("wsgi:server", "otel_replay", "plumbing")
_NO_MORE = object()


class ReplayWSGIMiddleware(Middleware):
    """Makes each request to `routes` a run, in Flask, Django or any other WSGI application.

    In Flask: `app.wsgi_app = ReplayWSGIMiddleware(app.wsgi_app, routes=["POST /chat"])`.
    In Django: `application = ReplayWSGIMiddleware(get_wsgi_application(), routes=[...])`.
    Routes are written as for `ReplayMiddleware`. Other requests pass through.
    """

    def __init__(self, app: App, routes: Iterable[str] = ("/*",)) -> None:
        super().__init__(app, routes)
        self._made_in = str(sys._getframe(1).f_globals.get("__name__"))

    def __call__(self, environ: Environ, start_response: Any) -> Iterable[bytes]:
        begin, entry = PROCESS.begin, None
        if begin and not at_boundary():
            with starting():
                root, path = (text(environ.get(key, "")) for key in ("SCRIPT_NAME", "PATH_INFO"))
                if chosen := self._entry_for(environ["REQUEST_METHOD"], root + path, root):
                    request = describe_request(environ)
                    caller, entry = callers_trace(request), getattr(chosen, MARK)
        with ExitStack() as stack:
            if entry and caller is not None:
                stack.callback(otel_context.detach, otel_context.attach(caller))
            if not (begin and entry and (run := begin(entry, (request,), {}))):
                return self.app(environ, start_response)  # type: ignore[no-any-return]
            driver = Driver(run, lambda: exchange(self.app, environ, start_response))
            given = driver.step(None)
        # A server may take the response's length from a list of one chunk.
        return (_SizedChunks if isinstance(given, Sized) else _Chunks)(driver, given)

    def _new_entry(self, name: str, path: str) -> Callable[..., Any]:
        module = own_module(self.app, path, ReplayWSGIMiddleware, self._made_in)
        return as_entry(lambda request: None, module, name)


def as_entry(body: Callable[[dict[str, Any]], Any], module: str, name: str) -> Callable[..., Any]:
    def serve(request: dict[str, Any]) -> Any:
        return body(request)

    serve.__module__, serve.__qualname__ = module, name
    return replayable(serve)


class _Chunks:
    """What the server iterates over, and then closes."""

    def __init__(self, driver: Driver, given: Any) -> None:
        self._driver, self._given, self._over = driver, given, False
        # Test clients do not close a response, and the run's span would stay open.
        self._close = weakref.finalize(self, as_finalizer, driver.step, "close")

    def __iter__(self) -> "_Chunks":
        return self

    def __next__(self) -> Any:
        if self._over:
            raise StopIteration
        self._over, chunk = True, End()
        try:
            chunk = self._driver.step("next")
        finally:
            if type(chunk) is End:
                self._close.detach()
        if type(chunk) is End or chunk is _NO_MORE:
            raise StopIteration
        self._over = False
        return chunk

    def close(self) -> None:
        self._over = True
        if self._close.detach():
            self._driver.step("close")


class _SizedChunks(_Chunks):
    def __len__(self) -> int:
        return len(self._given)


def exchange(app: App, environ: Environ, start_response: Any) -> Steps:
    """Yields what the application returned, and then each chunk. Is sent "next" or "close"."""
    span, response = trace.get_current_span(), Response()
    body = environ["wsgi.input"] = Input.of(environ)

    def start(status: str, headers: Any, *more: Any, **options: Any) -> Callable[[bytes], None]:
        with off_tape():
            send = start_response(status, headers, *more, **options)
        if response.size and (failure := more[0] if more else options.get("exc_info")):
            raise failure[1]  # As any server does once it has sent the status.
        with ignoring(TypeError, ValueError):  # That is for the server to refuse.
            response.status = int(status[:3])
            response.headers = [(str(name).lower(), str(value)) for name, value in headers]

        def write(chunk: bytes) -> None:
            with ignoring(TypeError):
                response.add(chunk)
            intercept("wsgi", "write", lambda: send(chunk) and None)

        return write

    try:
        chunks = app(environ, start)
        try:
            yield from _hand_over(chunks, response)
        finally:
            if hasattr(chunks, "close"):
                chunks.close()
    except ours(Exception):
        response.before_exception("wsgi")
        raise
    finally:
        body.end()
    return response.as_outcome(span)


def _hand_over(chunks: Iterable[bytes], response: Response) -> Steps:
    if not (yield from _wants_more(chunks)):
        return
    for chunk in chunks:
        with ignoring(TypeError):
            response.add(chunk)
        if not (yield from _wants_more(chunk)):
            return
    response.ended = True
    # What runs on closing must not keep a client waiting for the end of its response.
    if not (response.size and any(name == "content-length" for name, _ in response.headers)):
        yield from _wants_more(_NO_MORE)


def _wants_more(item: Any) -> Generator[Any, Any, bool]:
    """The server's turn. It closes the response early if the client has left."""
    if flow := ordered():
        flow.run.schedule.seen()
    asked = yield item
    if flow := ordered():
        flow.run.schedule.go_on(Wake(flow.next_id("resume"), "the server"))
        if item is not _NO_MORE:
            place = Place(_SITE, "", "quiet", sys._getframe())
            asked = flow.run.read(flow, "wsgi", "send", place, lambda: asked)
    return bool(asked != "close")
