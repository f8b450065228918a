"""The services of the samples that are web requests. They need no framework."""

import asyncio
import uuid

import httpx

from otel_replay import ReplayMiddleware, ReplayWSGIMiddleware, tool

_BASE = "http://sample.invalid"  # The client calls the application itself, with no connection.


@tool
def answer(question):
    return f"{question} {uuid.uuid4().hex[:8]}"


def _wsgi(environ, start_response):
    question = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])).decode()
    start_response("200 OK", [("Content-Type", "text/plain")])
    yield b"Answer: "
    yield answer(question).encode()


async def _asgi(scope, receive, send):
    if scope["type"] != "http":
        return
    question = (await receive())["body"].decode()
    headers = [(b"content-type", b"text/plain")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": b"Answer: ", "more_body": True})
    await send({"type": "http.response.body", "body": answer(question).encode()})


wsgi = ReplayWSGIMiddleware(_wsgi, routes=["POST /chat"])
asgi = ReplayMiddleware(_asgi, routes=["POST /chat"])


def _outcome(response):
    return {"status": response.status_code, "body": response.text}


def ask_wsgi():
    client = httpx.Client(transport=httpx.WSGITransport(wsgi), base_url=_BASE)
    return _outcome(client.post("/chat?page=2", content="Tea?"))


def ask_asgi():
    client = httpx.AsyncClient(transport=httpx.ASGITransport(asgi), base_url=_BASE)
    return _outcome(asyncio.run(client.post("/chat?page=2", content="Tea?")))
