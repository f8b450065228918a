"""Each exchange, through httpx and httpx2, blocking and async."""

import gzip
import hashlib
import io
import os
import time
import uuid

import httpx
import httpx2

from otel_replay import replayable, tool

SERVER = os.environ["SERVER"]
SECRET = os.environ.get("WEATHER_API_KEY", "not-the-recorded-one")


@tool
def _row():
    return os.urandom(4).hex()


class Blocking:
    """A blocking client behind coroutines that never suspend, so one case serves both kinds."""

    def __init__(self, library, **options):
        self.library, self.client = library, library.Client(base_url=SERVER, **options)

    def like(self, **options):
        return type(self)(self.library, **options)

    async def ask(self, path, method="GET", **options):
        return self.client.request(method, path, **options)

    async def open(self, path):
        return self.client.send(self.client.build_request("GET", path), stream=True)

    def chunks(self, response):
        return response.iter_raw()

    async def next(self, chunks):
        return next(chunks, None)

    async def close(self, response):
        response.close()

    def produce(self, pieces):
        yield from pieces


class Async(Blocking):
    def __init__(self, library, **options):
        # Each case has a loop of its own, which a kept connection would outlive.
        limits = library.Limits(max_keepalive_connections=0)
        self.library = library
        self.client = library.AsyncClient(base_url=SERVER, limits=limits, **options)

    async def ask(self, path, method="GET", **options):
        return await self.client.request(method, path, **options)

    async def open(self, path):
        return await self.client.send(self.client.build_request("GET", path), stream=True)

    def chunks(self, response):
        return response.aiter_raw()

    async def next(self, chunks):
        return await anext(chunks, None)

    async def close(self, response):
        await response.aclose()

    async def produce(self, pieces):
        for piece in pieces:
            yield piece


async def plain(web):
    reply = await web.ask("/anything", "POST", json={"a": 1})
    return reply.json(), reply.status_code, reply.reason_phrase, reply.http_version, str(reply.url)


async def stream(web):
    """The server sends each chunk only when told that the last one has arrived."""
    seen, chunks = [], web.chunks(await web.open("/lockstep"))
    while chunk := await web.next(chunks):
        seen.append(chunk.decode())
        await web.ask("/arrived")
    return seen


async def cut(web):
    seen, chunks = [], web.chunks(await web.open("/cut"))
    try:
        while chunk := await web.next(chunks):
            seen.append(chunk.decode())
    except web.library.RemoteProtocolError as error:
        return "".join(seen), str(error), str(error.request.url)


async def closed_early(web):
    response = await web.open("/endless")
    chunks = web.chunks(response)
    seen = [await web.next(chunks) for _ in range(3)]
    await web.close(response)
    return seen, (await web.ask("/after")).json()


async def abandoned(web):
    first = await web.next(web.chunks(await web.open("/endless")))
    return first, (await web.ask("/after")).json()


async def unread(web):
    return (await web.open("/endless")).status_code


async def encoded(web):
    replies = [await web.ask(f"/encoded?as={name}") for name in ("gzip", "deflate", "br", "zstd")]
    return [(reply.headers["content-encoding"], reply.content[:400]) for reply in replies]


async def raw_gzip(web):
    return await web.next(web.chunks(await web.open("/encoded?as=gzip")))


async def binary(web):
    content = (await web.ask("/binary")).content
    return len(content), hashlib.sha256(content).hexdigest()


async def uploads(web):
    content = bytes(range(256)) * 40
    bodies = [
        {"content": web.produce([b"one ", content])},
        {"files": {"file": ("a.bin", io.BytesIO(content))}, "data": {"purpose": "test"}},
        {"data": {"a": "1", "b": ["2", "3"]}},
    ]
    if type(web) is Blocking:
        bodies.append({"content": io.BytesIO(content)})
    return [(await web.ask("/upload", "POST", **body)).json() for body in bodies]


async def upload_made_on_the_way(web):
    lines = (f"{time.time()} {uuid.uuid4()} {_row()}".encode() for _ in range(2))
    return (await web.ask("/upload", "POST", content=web.produce(lines))).json()


async def upload_that_fails(web):
    lines = (b"%d" % (1 // n) for n in (1, 0))
    await web.ask("/upload", "POST", content=web.produce(lines))


async def response_as_result(web):
    return await web.ask("/anything")


async def redirect(web):
    reply = await web.ask("/redirect", "POST", json={"a": 1}, follow_redirects=True)
    return [hop.status_code for hop in reply.history], str(reply.url), reply.json()


async def repeated_headers(web):
    reply = await web.ask("/repeated", headers=[("X-Tag", "a"), ("X-Tag", "b")])
    return reply.headers.get_list("link"), reply.headers.raw


async def cookies(web):
    web.client.cookies.clear()
    await web.ask("/login")
    reply = await web.ask("/private")
    names = list(web.client.cookies)
    web.client.cookies.clear()
    return names, reply.status_code


async def error_status(web):
    (await web.ask("/unavailable")).raise_for_status()


async def hung_up(web):
    await web.ask("/hang-up", "POST", content=web.produce([b"some"]))


async def refused(web):
    try:
        await web.ask(os.environ["CLOSED"], "POST", content=web.produce([b"never sent"]))
    except web.library.ConnectError as error:
        return str(error), type(error.__cause__).__name__, error.request.method


async def timeout(web):
    try:
        await web.ask("/silent", timeout=0.05)
    except web.library.ReadTimeout as error:
        return repr(error)


async def elapsed(web):
    return (await web.ask("/anything")).elapsed.total_seconds()


async def head(web):
    reply = await web.ask("/binary", "HEAD")
    return reply.headers["content-length"], reply.content


async def redacted_body(web):
    reply = await web.ask("/token")
    token = reply.json()["access_token"]
    used = await web.ask("/use", headers={"Authorization": f"Bearer {token}"})
    return int(reply.headers["content-length"]) == len(reply.content), used.json()


async def credentials(web):
    with_password = SERVER.replace("//", f"//ann:{SECRET}@")
    replies = [
        await web.ask(f"/a?api_key={SECRET}&city=Oslo"),
        await web.ask("/b", headers={"X-Api-Key": SECRET, "Cookie": f"session={SECRET}"}),
        await web.ask(f"{with_password}/c"),
    ]
    return [reply.json() for reply in replies]


async def credential_in_error(web):
    try:
        (await web.ask(f"/unavailable?api_key={SECRET}")).raise_for_status()
    except web.library.HTTPStatusError as error:
        raise RuntimeError(str(error)) from None


async def mock_transport(web):
    def answer(request):
        return web.library.Response(201, json={"at": time.time(), "got": len(request.content)})

    mocked = web.like(transport=web.library.MockTransport(answer))
    reply = await mocked.ask("/mock", "POST", content=web.produce([b"abc"]))
    return reply.status_code, reply.json()


async def transport_that_reads(web):
    """As a cache or a logger does."""

    def answer(request):
        packed = iter([gzip.compress(os.urandom(4).hex().encode())])
        response = web.library.Response(200, headers={"Content-Encoding": "gzip"}, content=packed)
        response.read()
        return response

    reply = await web.like(transport=web.library.MockTransport(answer)).ask("/mock")
    return reply.text, reply.headers["content-encoding"]


async def in_process_app(web):
    async def asgi(scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": []})
        await send({"type": "http.response.body", "body": os.urandom(4).hex().encode()})

    def wsgi(environ, start_response):
        start_response("200 OK", [])
        return [os.urandom(4).hex().encode()]

    blocking = type(web) is Blocking
    transport = web.library.WSGITransport(wsgi) if blocking else web.library.ASGITransport(asgi)
    return (await web.like(transport=transport).ask("/app")).text


def _entry(case, web):
    def blocking():
        try:
            case(web).send(None)
        except StopIteration as stop:
            return stop.value

    async def awaited():
        return await case(web)

    entry = replayable(blocking if type(web) is Blocking else awaited)
    return entry, entry


_CLIENTS = {
    f"{library.__name__}-{kind.__name__.lower()}": kind(library)
    for library in (httpx, httpx2)
    for kind in (Blocking, Async)
}
CASES = {
    f"{name}/{client}": _entry(case, web)
    for name, case in list(globals().items())
    if getattr(case, "__module__", "") == __name__ and name.islower() and name[0] != "_"
    for client, web in _CLIENTS.items()
}
