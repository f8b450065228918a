"""A real FastAPI service under uvicorn, recorded warm, and replayed cold with every server gone."""

import json
import secrets
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from websockets.sync.client import connect

import otel_replay
from tests.support.app import App
from tests.support.exported import everything_in
from tests.support.servers import Server

SECRETS = {
    name: f"{name}7{secrets.token_hex(10)}"
    for name in ("bearer", "cookie", "query", "form", "json")
}
REPLAY_ALL = """
import json, sys, main, otel_replay
found = {}
for name, trace in json.load(sys.stdin).items():
    try:
        tape = otel_replay.load(trace, file="tape.jsonl")
        found[name] = otel_replay.replay(tape, main.app)
    except Exception as error:
        found[name] = {"raised": type(error).__name__, "text": str(error)}
print(json.dumps(found, default=bytes.hex))
"""


@contextmanager
def serving(app, workers=1, **env):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = ["--fd", str(listener.fileno()), "--workers", str(workers), "--no-access-log"]
        with (app.folder / "server.log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "uvicorn", "main:app", *options],
                cwd=app.folder,
                env=app.env | env,
                pass_fds=[listener.fileno()],
                stderr=log,
            )
    try:
        pids, deadline = set(), time.monotonic() + 90
        while len(pids) < workers and time.monotonic() < deadline:
            pids.add(httpx.get(f"{url}/health", timeout=90).json()["pid"])
        assert len(pids) == workers
        yield url
    finally:
        process.terminate()
        process.wait(30)


def slowly(*chunks):
    for chunk in chunks:
        yield chunk.encode()
        time.sleep(0.15)


def make_requests(url, kept_alive):
    traces, live = {}, {}
    client = httpx.Client(
        base_url=url, timeout=60, limits=httpx.Limits(max_keepalive_connections=kept_alive)
    )

    def headers(name):
        traces[name] = secrets.token_hex(16)
        return {"traceparent": f"00-{traces[name]}-{secrets.token_hex(8)}-01", "x-tenant": "acme"}

    def ask(name, method, path, more=(), **how):
        live[name] = client.request(method, path, headers=headers(name) | dict(more), **how)

    def chat(number):
        ask(f"chat {number}", "POST", f"/threads/{number}", json={"prompt": f"Hi {number}"})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(chat, range(8)))
    ask("sync", "GET", "/run/sync?q=caf%C3%A9")
    ask("stream", "GET", "/run/stream")
    half, rest = SECRETS["json"][:9], SECRETS["json"][9:]
    body = slowly('{"note": "kept", "pass', f'word": "{half}', f'{rest}"}}')
    ask("upload", "POST", "/run/upload", {"content-type": "application/json"}, content=body)
    form = {"password": SECRETS["form"]}
    ask("file", "POST", "/run/file", files={"file": bytes(range(256))}, data=form)
    credentials = {
        "authorization": f"Bearer {SECRETS['bearer']}",
        "cookie": f"theme=dark; session={SECRETS['cookie']}",
    }
    ask("login", "POST", f"/run/login?page=2&key={SECRETS['query']}", credentials, data=form)
    client.cookies.clear()
    for name in ("background", "unavailable", "missing"):
        ask(name, "GET", f"/run/{name}")
    ask("crash", "GET", f"/run/crash?token={SECRETS['query']}", {"connection": "close"})
    with client.stream("GET", "/run/endless", headers=headers("endless")) as response:
        lines = response.iter_lines()
        live["endless"] = [next(lines) for _ in range(6)]
    with suppress(httpx.ReadTimeout):
        ask("poll", "GET", "/run/poll", timeout=0.5)
    ask("health", "GET", "/health")
    with connect(f"{url.replace('http', 'ws')}/run/socket") as websocket:
        websocket.send("quiet")
        live["socket"] = websocket.recv()
    client.close()
    return traces, live


def new_service(folder):
    return App(folder).write((Path(__file__).parent / "apps/service.py").read_text(), "main.py")


STACKED = pytest.param("stacked", marks=pytest.mark.slow)


@pytest.fixture(scope="module", params=["plain", STACKED, "outermost"])
def service(request, tmp_path_factory):
    app = new_service(tmp_path_factory.mktemp("service"))
    with Server() as server:
        app.env |= {name: text for name, text in server.env.items() if "KEY" not in name}
        app.env["LAYERS"] = request.param
        workers = 2 if request.param == "plain" else 1
        with serving(app, workers, **server.env, SERVICE_TOKEN=SECRETS["bearer"]) as url:
            # With BaseHTTPMiddleware above, uvicorn lets a connection's requests share a trace.
            traces, live = make_requests(url, kept_alive=0 if request.param == "stacked" else 4)
    done = app.python(REPLAY_ALL, stdin=json.dumps(traces), env={"OPENAI_API_KEY": "none"})
    runs = {s.trace_id: s for s in app.spans() if "otel_replay.entry" in s.attributes}
    runs = {name: runs.get(trace) for name, trace in traces.items()}
    return SimpleNamespace(app=app, traces=traces, live=live, replayed=done.json, runs=runs)


only_plain = pytest.mark.parametrize("service", ["plain"], indirect=True)


def test_each_response_comes_back(service):
    for name in [*(f"chat {n}" for n in range(8)), "sync", "upload", "unavailable", "missing"]:
        live, replayed = service.live[name], service.replayed[name]
        assert (replayed.get("status"), replayed.get("body")) == (live.status_code, live.json()), (
            replayed
        )
    assert service.replayed["stream"].get("body") == service.live["stream"].text
    assert service.replayed["file"].get("body") == bytes(range(256))[::-1].hex()


def test_no_run_is_spoiled_or_recorded_twice(service):
    runs = [s for s in service.app.spans() if "otel_replay.entry" in s.attributes]
    assert len(runs) == len(service.traces) - 1
    assert all(run.attributes["otel_replay.replayable"] for run in runs)
    assert service.runs["chat 1"].attributes["otel_replay.entry"] == "main:POST /threads/{id}"
    assert "otel-replay" not in (service.app.folder / "server.log").read_text()


def test_a_request_body_arrives_chunk_by_chunk(service):
    assert service.live["upload"].json() == {"chunks": 3, "note": "kept"}


def test_a_client_that_leaves_is_seen_and_replayed(service):
    endless = service.replayed["endless"]
    assert endless.get("body", "").split("\n")[:6] == service.live["endless"], endless
    poll = service.replayed["poll"]
    assert "body" in poll, poll
    if service.app.env["LAYERS"] != "stacked":  # BaseHTTPMiddleware hides it, with us or without.
        assert 0 < poll["body"]["gone after"] < 199


def test_a_background_task_is_part_of_the_run(service):
    tape = otel_replay.load(service.traces["background"], file=service.app.tape)
    assert [event.input for event in tape.events if event.kind == "tool"] == [
        {"what": "afterwards"}
    ]
    assert service.replayed["background"].get("body") == {"queued": True}


def test_other_routes_and_websockets_pass_through(service):
    assert service.live["socket"] == "QUIET"
    assert service.runs["health"] is None
    assert "holds no tape" in service.replayed["health"]["text"]


def test_5xx_and_exceptions_are_errors(service):
    failed = {name for name, run in service.runs.items() if run and run.error}
    assert failed == {"unavailable", "crash"}
    assert {service.runs[name].attributes["otel_replay.status"] for name in failed} == {"error"}
    assert service.live["crash"].status_code == 500
    assert service.replayed["crash"]["raised"] == "ValueError", service.replayed["crash"]


def test_no_credential_reaches_any_span(service):
    text = everything_in(service.app.tape)
    assert "caf" in text and "kept" in text
    assert [name for name, value in SECRETS.items() if value[9:] in text] == []
    assert service.live["login"].json()["echo"] == f"got {SECRETS['form']}"
    assert service.replayed["login"].get("body") == {"echo": "got [REDACTED-1]", "page": "2"}


@contextmanager
def edited(app, old, new, name="main.py"):
    app.edit(old, new, name)
    try:
        yield
    finally:
        app.edit(new, old, name)


def replay(service, name, app="main:app"):
    return service.app.replay("--file", "tape.jsonl", trace=service.traces[name], app=app)


@only_plain
def test_a_changed_response_is_a_field_diff_at_the_endpoint(service):
    with edited(service.app, '"hello"', '"howdy"'):
        divergence = replay(service, "chat 5", app="main").divergence
    assert [each["path"] for each in divergence["differences"]] == ["result.body.greeting"]
    assert divergence["function"] == "chat"


@only_plain
def test_a_changed_prompt_diverges_at_the_model_call(service):
    tape = otel_replay.load(service.traces["chat 5"], file=service.app.tape)
    with edited(service.app, "Be brief.", "Be kind."):
        divergence = replay(service, "chat 5").divergence
    assert divergence["step"] == next(event.step for event in tape.events if event.kind == "model")


@pytest.mark.parametrize("new", ['yield "data: "; yield "more"', "pass  # No end."])
@pytest.mark.parametrize("service", [STACKED], indirect=True)
def test_a_changed_stream_is_a_diff_of_its_text(service, new):
    with edited(service.app, 'yield "data: done\\n\\n"', new):
        divergence = replay(service, "stream").divergence
    assert [each["path"] for each in divergence["differences"]] == ["result.body"], divergence


@only_plain
@pytest.mark.parametrize(
    ("code", "what"),
    [
        ("socket.create_connection(('127.0.0.1', {}))", "a "),
        ("await __import__('mcp').Client('http://127.0.0.1:{}').__aenter__()", "an MCP connection"),
    ],
)
def test_start_up_makes_no_live_call(service, code, what):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        live = code.format(listener.getsockname()[1])
        with edited(service.app, "database = connect()", f"database = {live}"):
            done = replay(service, "sync")
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert done.reproduced["status"] == 200
    assert f"start-up was stopped at {what}" in done.json["notes"][0]


def test_each_of_two_services_in_a_trace_replays_alone(tmp_path):
    app, trace = new_service(tmp_path), secrets.token_hex(16)
    with Server() as server:
        app.env |= server.env
        with serving(app, NAME="back") as back, serving(app, BACK=back) as front:
            parent = {"traceparent": f"00-{trace}-{secrets.token_hex(8)}-01"}
            found = httpx.get(f"{front}/run/relay", headers=parent, timeout=60).json()["back"]
    app.env["BACK"] = back
    with pytest.raises(otel_replay.TapeError, match="holds 2 runs") as refusal:
        otel_replay.load(trace, file=app.tape)
    listed = [line.split() for line in str(refusal.value).splitlines()[1:]]
    results = {
        name: app.replay("--file", app.tape, "--run", run, trace=trace, app="main:app").reproduced
        for run, *_, name, _ in listed
    }
    assert results["front"]["body"] == {"back": found}
    assert results["back"]["body"]["found"] == found


def test_the_example(app):
    app.write(
        (Path(__file__).resolve().parents[3] / "examples/web_service.py").read_text(), "main.py"
    )
    with Server() as server:
        app.env["OPENAI_BASE_URL"] = server.env["OPENAI_BASE_URL"]
        with serving(app, **server.env) as url:
            live = httpx.post(f"{url}/chat", json={"question": "Rain?"}, timeout=60)
    trace = live.headers["x-trace-id"]
    done = app.replay("--file", "traces.jsonl", trace=trace, app="main:app")
    assert done.reproduced["body"] == live.text != ""


@pytest.mark.parametrize("route", ["chat", "FETCH /chat", 3])
def test_a_route_that_is_no_path_is_refused(route):
    with pytest.raises(ValueError, match="Give paths like"):
        otel_replay.ReplayMiddleware(None, routes=[route])
