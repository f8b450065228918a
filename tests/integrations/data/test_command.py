"""A web service with a database, as its user meets it: start-up, reports, options and spans."""

import pytest

import otel_replay
from tests.support.app import App

SERVICE = """
import os
from contextlib import asynccontextmanager
from sqlalchemy import Column, Integer, MetaData, String, Table, func, select, text
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from otel_replay import ReplayMiddleware, tool

engine = create_async_engine("sqlite+aiosqlite:///data/shop.db")
tables = MetaData()
plans = Table("plans", tables, Column("id", Integer, primary_key=True), Column("name", String))
MANY = text("WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40000) "
            "SELECT hex(randomblob(20)) FROM n")

@asynccontextmanager
async def lifespan(app):
    async with engine.begin() as connection:
        await connection.run_sync(tables.create_all)
        if not await connection.scalar(select(func.count()).select_from(plans)):
            await connection.execute(plans.insert().values(name="basic"))
    yield {"greeting": "Your plan:"}
    await engine.dispose()

@tool
async def count(query):
    async with engine.connect() as connection:
        return len((await connection.execute(text(query))).all())

async def plan(request):
    async with engine.connect() as connection:
        name = await connection.scalar(select(plans.c.name).where(plans.c.id == 1))
    return JSONResponse([request.state.greeting, name, await count("SELECT * FROM plans")])

async def export(request):
    async with engine.connect() as connection:
        return JSONResponse(len((await connection.execute(MANY)).all()))

async def export_in_a_tool(request):
    return JSONResponse(await count(MANY.text))

routes = [Route(f"/{each.__name__}", each) for each in (plan, export, export_in_a_tool)]
app = Starlette(routes=routes, lifespan=lifespan)
app.add_middleware(ReplayMiddleware)
"""
REQUESTS = """
from opentelemetry.instrumentation.sqlalchemy import SQLAlchemyInstrumentor
from starlette.testclient import TestClient

with TestClient(agent.app) as client:
    answers = [client.get(path).json() for path in ("/plan", "/export", "/export_in_a_tool")]
    SQLAlchemyInstrumentor().instrument(
        engine=agent.engine.sync_engine, enable_commenter=True, skip_dep_check=True
    )
    print(json.dumps([*answers, client.get("/plan").json()]))
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("shop")).write(SERVICE)
    (data := app.folder / "data").mkdir()
    app.answers = app.record(REQUESTS, options="max_bytes=100_000").json
    (data / "shop.db").unlink()
    data.rmdir()
    runs = [span for span in app.spans() if "otel_replay.entry" in span.attributes]
    traces = [span.trace_id for span in sorted(runs, key=lambda span: span.start_ns)]
    app.traces = dict(zip(("plan", "export", "tool", "instrumented"), traces, strict=True))
    yield app
    assert not data.exists()


def replay(shop, name, *more):
    return shop.replay("--file", shop.tape, *more, app="agent:app", trace=shop.traces[name])


def test_start_up_gets_empty_answers_and_a_tool_can_be_entered(shop):
    """The other instrumentation has put the trace's id in each statement."""
    done = replay(shop, "instrumented", "--enter", "count")
    assert done.reproduced["body"] == shop.answers[0] == ["Your plan:", "basic", 1]


@pytest.mark.slow
def test_a_statement_can_be_made_to_fail(shop):
    done = replay(shop, "plan", "--answer", "1=raise sqlite3.OperationalError: locked")
    assert "(sqlite3.OperationalError) locked" in done.out, done.out


@pytest.mark.slow
def test_a_statement_can_be_given_another_answer(shop):
    done = replay(shop, "plan", "--answer", '1=[["gold"]]')
    assert done.json["result"]["body"] == ["Your plan:", "gold", 1], done.out


def test_a_result_past_the_budget_ends_the_tape_unless_it_is_in_a_tool(shop):
    assert shop.answers[1:3] == [40_000, 40_000]
    assert "byte budget" in otel_replay.load(shop.traces["export"], file=shop.tape).cut
    assert not otel_replay.load(shop.traces["tool"], file=shop.tape).cut


def test_a_statement_has_one_span(shop):
    def statements(name):
        spans = (span for span in shop.spans() if span.trace_id == shop.traces[name])
        return [span.name for span in spans if span.name.startswith("SELECT")]

    assert statements("plan") == ["SELECT plans"] * 2
    assert len(statements("instrumented")) == 2
