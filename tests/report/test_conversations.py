"""Runs carry their conversation's id, and `find`, `show` and `view` tell its story."""

import pytest

from otel_replay._sources import iter_traces
from tests.stores import stand_ins
from tests.support.app import App
from tests.support.servers import API_KEY, Server

AGENT = """
import dataclasses, os, uuid
import httpx
from flask import Flask, request
from opentelemetry import trace
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from otel_replay import ReplayMiddleware, ReplayWSGIMiddleware, intercept, replayable

SERVER, HTTP, TRACER = os.environ["SERVER"], httpx.Client(), trace.get_tracer("app")

def ask(history):
    body = {"model": "gpt", "messages": history}
    return HTTP.post(f"{SERVER}/v1/chat/completions", json=body).json()["choices"][0]["message"]

@replayable
def turn(history, conversation_id):
    return ask(history)["content"]

@replayable
def given(anything):
    pass

@dataclasses.dataclass
class Job:
    thread_id: uuid.UUID

@replayable
def labels_itself(chat_id):
    trace.get_current_span().set_attribute("gen_ai.conversation.id", "own")

@replayable
def framework_span():
    with TRACER.start_as_current_span("agent") as span:
        span.set_attribute("gen_ai.conversation.id", "inner")

@replayable
def checkpoints():
    intercept("checkpointer", "get_tuple", lambda: None, input={"thread_id": "graph-3"})

@replayable
def kept_by_openai():
    HTTP.post(f"{SERVER}/v1/responses", json={"input": "Hi", "conversation": "conv_9"})

async def chat(request):
    await request.body()
    return JSONResponse({"answer": "Gladly."})

asgi = ReplayMiddleware(Starlette(routes=[Route("/{path:path}", chat, methods=["GET", "POST"])]))
wsgi = Flask("agent")
wsgi.post("/form")(lambda: request.form["question"])
wsgi.wsgi_app = ReplayWSGIMiddleware(wsgi.wsgi_app)
"""
SCRIPT = f"""
import uuid, httpx
history = []
for text in ("Book a table.", "Make it four.", "Thanks \\x1b[2J"):
    history.append({{"role": "user", "content": text}})
    history.append({{"role": "assistant", "content": agent.turn(history, "chat/7")}})
    agent.turn([{{"role": "user", "content": "Unrelated."}}], 12)
agent.given({{"configurable": {{"thread_id": "nested"}}}})
agent.given(agent.Job(uuid.UUID(int=5)))
agent.given([{{"thread_id": "in-a-list"}}])
agent.given({{"chat_id": {API_KEY!r}}})
agent.labels_itself("other"), agent.framework_span(), agent.checkpoints(), agent.kept_by_openai()
with agent.TRACER.start_as_current_span("handler", attributes={{"session.id": "above"}}):
    agent.given(None)

async def requests():
    async with httpx.AsyncClient(transport=httpx.ASGITransport(agent.asgi)) as client:
        await client.post("http://app/chat", json={{"threadId": "body", "message": "By JSON"}})
        await client.get("http://app/threads/t-17/ask", params={{"q": "By query"}})
asyncio.run(requests())
form, headers = {{"question": "By form"}}, {{"X-Conversation-Id": "header"}}
with agent.wsgi.test_client().post("/form", data=form, headers=headers) as response:
    response.get_data()
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("conversations")).write(AGENT)
    with Server() as server:
        app.env |= server.env
        app.record(SCRIPT)
    app.runs = app.cli("find", "--file", app.tape, "--json").json["runs"][::-1]
    return app


def test_runs_carry_the_id_wherever_the_application_has_it(recorded):
    assert [run["conversation"] for run in recorded.runs] == [
        *["chat/7", "12"] * 3,
        *("nested", "00000000-0000-0000-0000-000000000005", None, None),
        *("own", "inner", "graph-3", "conv_9", "above", "body", "t-17", "header"),
    ]


def test_an_encrypted_tape_gives_no_content_away(recorded, tmp_path):
    app = App(tmp_path).write(AGENT)
    app.env["SERVER"] = ""
    app.env["OTEL_REPLAY_ENCRYPT_TO"] = app.cli("keygen", "--out", "key").out.strip()
    app.record("agent.given({'chat_id': 'ana@example.com'}), agent.checkpoints()")
    assert len(app.spans()) > 1
    assert "conversation" not in app.tape.read_text()


def test_find_shows_what_the_user_said(recorded):
    assert [run["said"] for run in recorded.runs[-3:]] == ["By JSON", "By query", "By form"]
    listed = recorded.cli("find", "--file", recorded.tape).out
    assert 'POST /chat "By JSON"  conversation body' in listed
    assert 'turn "Make it four."  conversation chat/7' in listed


def test_show_gives_a_requests_path_and_body(recorded):
    by_json, by_query = (
        recorded.cli("show", run["trace_id"], "--file", recorded.tape).out
        for run in recorded.runs[-3:-1]
    )
    assert 'request POST body -> {"threadId": "body", "message": "By JSON"}' in by_json
    assert by_query.startswith("GET /threads/t-17/ask?q=By")


def test_show_tells_one_story(recorded):
    out = recorded.cli("show", "chat/7", "--file", recorded.tape).out
    spoken = [line for line in out.splitlines() if line.startswith(("user:", "agent: "))]
    assert [line[7:12] for line in spoken] == ['"Book', '"The ', '"Make', '"The ', '"Than', '"The ']
    assert ("Unrelated" in out, "\x1b" in out) == (False, False)
    by_digits = recorded.cli("show", recorded.tape, "--conversation", "12", "--json").json
    assert [run["said"] for run in by_digits["runs"]] == ["Unrelated."] * 3
    missing = recorded.cli("show", "--conversation", "chat/8", "--file", recorded.tape)
    assert (missing.code, "No run has gen_ai.conversation.id=chat/8" in missing.err) == (3, True)
    missing = recorded.cli("show", "chat/8", "--file", recorded.tape)
    assert "No run has it as its gen_ai.conversation.id either" in missing.err


def test_a_store_that_is_searched_only_so_far_back_says_so(recorded):
    with stand_ins.Logfire() as store:
        store.spans = [span for trace in iter_traces(recorded.tape) for span in trace]
        shown, missing = (
            recorded.cli("show", name, "--source", f"logfire={store.url}", env=store.variables)
            for name in ("chat/7", "chat/8")
        )
    assert "3 runs" in shown.out and "conversation.id=chat/7 --since" in shown.err
    assert "Only the last 30 days were searched" in missing.err
    assert recorded.cli("show", "chat/7", "--file", recorded.tape).err == ""


def test_the_page_tells_one_story(recorded, show):
    done = recorded.cli("view", "chat/7", "--file", recorded.tape)
    assert done.out == "conversation-chat_7.html\n"
    page = show("conversation-chat_7")
    story = page.locator("#detail .from-user .text").all_inner_texts()
    assert story == ["Book a table.", "Make it four.", "Thanks \\u001b[2J"]
    page.click("#row-run-2-step-1")
    second = page.inner_text("#detail")
    assert ("New since step 1 of run 1" in second, "Book a table." in second) == (True, False)
    assert "run 2 of 3" in page.inner_text("#facts")
