"""A tool raises a client's error, and the agent reads the response that hangs on it."""

from tests.support.servers import Reply, Server, fresh

AGENT = """
import asyncio, os, urllib.error, urllib.request
import aiohttp, urllib3
from otel_replay import replayable, tool

URL = os.environ["SERVER"] + "/busy"

@tool
def with_urllib():
    urllib.request.urlopen(URL)

@tool
async def with_aiohttp():
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        await session.get(URL, params={"q": "a b"})

@tool
def with_urllib3():
    raise LookupError(urllib3.request("GET", URL, retries=False).headers)

@replayable
def run():
    seen = []
    try:
        with_urllib()
    except urllib.error.HTTPError as error:
        seen += [error.code, error.headers["retry-after"], error.read(4).decode()]
        seen += [error.read().decode(), error.info().get_content_type()]
        error.close()
    try:
        asyncio.run(with_aiohttp())
    except aiohttp.ClientResponseError as error:
        seen += [error.headers["retry-after"], error.request_info.url.query["q"], str(error)]
    try:
        with_urllib3()
    except LookupError as error:
        seen.append(error.args[0].getlist("retry-after"))
    return seen
"""


def test_headers_body_and_url_come_back(app):
    with Server() as server:
        server.routes["/busy"] = lambda _: Reply(f"slow {fresh()}", 429, {"Retry-After": fresh()})
        app.env["SERVER"] = server.url
        live = app.write(AGENT).record()
    assert live.json[0:3:2] == [429, "slow"] and not live.err
    replayed = app.replay()
    assert (replayed.reproduced, replayed.json["unverified"]) == (live.json, [])
    assert app.replay("--enter", "with_urllib").reproduced == live.json
