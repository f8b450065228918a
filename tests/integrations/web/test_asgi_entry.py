"""Which module is the application, and what a request's replay leaves behind."""

import pytest

from otel_replay import load

# A library's routes come first, and are made inside a function, as langserve's are.
LIBRARY = """
def add_routes(app):
    @app.get("/hosted")
    def hosted():
        return "hosted"
"""
MAIN = """
import httpx, hosting
from fastapi import FastAPI
from otel_replay import ReplayMiddleware
from shop import routes

app = FastAPI()
hosting.add_routes(app)
app.get("/orders/{number}")(routes.order)
app.add_middleware(ReplayMiddleware)

async def get(path):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        return (await client.get(f"http://127.0.0.1{path}")).json()
"""


@pytest.fixture
def shop(app):
    app.write(LIBRARY, "../libraries/site-packages/hosting.py")
    app.env["PYTHONPATH"] = str(app.folder.parent / "libraries/site-packages")
    app.write("import time\ndef order(number): return time.time()", "shop/routes.py")
    return app.write("", "shop/__init__.py").write(MAIN, "shop/main.py")


def record(app, path, **how):
    script = f"print(json.dumps(asyncio.run(agent.get({path!r}))))"
    return app.record(script, module="shop.main", **how).json


@pytest.mark.parametrize(
    "installed", [True, pytest.param(False, marks=pytest.mark.slow)], ids=["wheel", "checkout"]
)
def test_the_entry_is_the_same_wherever_the_application_lies(shop, installed):
    recorded = record(shop, "/orders/7", installed=installed)
    tape = load(shop.tape)
    assert (tape.entry, tape.header["app"]) == ("shop.routes:GET /*", ["shop"])
    assert shop.replay(app="shop.main").reproduced["body"] == str(recorded)
    record(shop, "/hosted", installed=installed)
    assert load(shop.tape).entry == "shop.routes:GET /*"


def test_replay_leaves_the_process_as_it_was(shop):
    record(shop, "/hosted")
    done = shop.python("""
    import logging, random, time, httpx, otel_replay
    from opentelemetry.sdk.trace import Tracer, TracerProvider
    from shop.main import app

    def state():
        classes = [dict(vars(cls)) for cls in (Tracer, TracerProvider, httpx.HTTPTransport)]
        return classes, time.time, random.random, list(logging.getLogger("asyncio").filters)

    before = state()
    for _ in range(2):
        assert otel_replay.replay(otel_replay.load("tape.jsonl"), app)["body"] == '"hosted"'
        assert state() == before
    """)
    assert (done.code, done.err) == (0, ""), done.err
