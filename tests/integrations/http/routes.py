"""Routes that try each feature of an HTTP client."""

import gzip
import hashlib
import itertools
import threading

from tests.support.servers import API_KEY, HangUp, Reply, fresh


def add_routes(server):
    attempts = itertools.count()
    heard = threading.Event()

    def stream():
        yield f"first {fresh()}\n"
        yield "in time\n" if heard.wait(10) else "buffered\n"

    def broken():
        yield fresh()
        raise HangUp

    def silent():
        yield fresh()
        server.stopping.wait()

    def hang_up(request):
        raise HangUp

    cookies = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("X-Tag", "x"), ("X-Tag", "y")]
    server.routes |= {
        "/a": lambda request: {"word": fresh()},
        "/b": lambda request: {"word": fresh()},
        "/stream": lambda request: stream(),
        "/heard": lambda request: heard.set() or "ok",
        "/gzip": lambda request: Reply(
            gzip.compress(fresh().encode() * 20_000), 200, {"Content-Encoding": "gzip"}
        ),
        "/binary": lambda request: bytes(range(256)) + fresh().encode(),
        "/upload": lambda request: {
            "sha": hashlib.sha256(request.body).hexdigest(),
            "found": b"line" in request.body,
        },
        "/redirect": lambda request: Reply("", 302, [("Location", "/cookies"), *cookies]),
        "/cookies": lambda request: Reply({"sent": request.headers["Cookie"]}, 200, cookies),
        "/missing": lambda request: Reply({"error": fresh()}, 404),
        "/empty": lambda request: Reply(b"", 204),
        "/flaky": lambda request: Reply(fresh(), 503 if next(attempts) < 2 else 200),
        "/secret": lambda request: {"api_key": API_KEY, "password": "x", "after": fresh()},
        "/broken": lambda request: broken(),
        "/short": lambda request: Reply(
            b"12345", 200, {"Content-Length": "100", "Connection": "close"}
        ),
        "/silent": lambda request: silent(),
        "/slow": lambda request: server.stopping.wait() and "",
        "/hang-up": hang_up,
    }
