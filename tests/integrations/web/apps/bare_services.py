"""Other shapes of ASGI application, and a server small enough to misbehave on purpose."""

import asyncio
import os
import uuid
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import StreamingResponse

from otel_replay import ReplayMiddleware

CHANGED = "CHANGED" in os.environ
LIFESPAN = []


async def plain(scope, receive, send):
    assert scope["type"] == "http"
    body = (await receive())["body"] + uuid.uuid4().hex.encode()
    await send({"type": "http.response.start", "status": 200, "headers": iter([(b"x-a", b"b")])})
    await send({"type": "http.response.body", "body": body})


def wrapped(inner):
    async def wrapper(scope, receive, send):
        await inner(scope, receive, send)

    return wrapper


raw = wrapped(ReplayMiddleware(plain))


@asynccontextmanager
async def lifespan(app):
    LIFESPAN.append("up")
    yield
    LIFESPAN.append("down")


api = FastAPI()
api.add_middleware(ReplayMiddleware, routes="/run/{name}")
app = FastAPI(lifespan=lifespan)
app.mount("/api", api)


@api.get("/run/cut-off")
async def cut_off():
    async def lines():
        while True:
            yield f"{uuid.uuid4()}\n"

    return StreamingResponse(lines())


@api.get("/run/half")
async def half():
    async def lines():
        yield "changed" if CHANGED else "first"
        raise ValueError("halfway")

    return StreamingResponse(lines())


@api.get("/run/guarded")
async def guarded(request: Request):
    if len(request.headers["authorization"]) < 30:
        raise HTTPException(401)


@api.post("/run/timeout")
async def timeout(request: Request):
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(0.002):
                return (await request.receive())["body"].decode()


async def call(application, method, target, headers=(), sends=10**6, delay=0):
    """Gives what was sent. After `sends` messages the client is gone, as ASGI 2.4 reports it."""
    path, _, query = target.partition("?")
    scope = {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "method": method,
        "scheme": "http",
        "path": path,
        "query_string": query.encode(),
        "headers": list(headers),
    }
    sent, inbox = [], asyncio.Queue()
    message = {"type": "http.request", "body": b"asked "}
    asyncio.get_running_loop().call_later(delay, inbox.put_nowait, message)

    async def send(message):
        await asyncio.sleep(0)
        if len(sent) == sends:
            raise BrokenPipeError
        sent.append(message)

    with suppress(Exception):
        await application(scope, inbox.get, send)
    return sent


def load_a_native_driver():
    __import__("psycopg")
