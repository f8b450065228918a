"""Flask and Django under gunicorn, recorded warm, and replayed cold with every server gone."""

import json
import secrets
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

import otel_replay
from tests.integrations.web.test_asgi import SECRETS, edited, slowly
from tests.support.app import App
from tests.support.exported import everything_in
from tests.support.servers import Server

APPS = Path(__file__).parent / "apps"
NAMES = {"flask": "main:create_app()", "django": "main:application"}
WORKERS = {
    "sync": ["--workers", "2"],
    "threads": ["--threads", "4"],
    "gevent": ["--worker-class", "gevent"],
}
QUICK = ["flask-threads"]
SETUPS = [
    pytest.param(name, marks=() if name in QUICK else pytest.mark.slow)
    for name in (f"{framework}-{worker}" for framework in NAMES for worker in WORKERS)
]
REPLAY_ALL = """
import json, sys, main, otel_replay
app = main.create_app() if hasattr(main, "create_app") else main.application
found = {}
for name, trace in json.load(sys.stdin).items():
    try:
        found[name] = otel_replay.replay(otel_replay.load(trace, file="tape.jsonl"), app)
    except Exception as error:
        found[name] = {"raised": type(error).__name__, "text": str(error)}
print(json.dumps(found))
"""


@contextmanager
def gunicorn(app, *arguments, **env):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = ["--bind", f"fd://{listener.fileno()}", "--timeout", "120", "--no-control-socket"]
        with (app.folder / "server.log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "gunicorn", *options, *arguments],
                cwd=app.folder,
                env=app.env | env,
                pass_fds=[listener.fileno()],
                stderr=log,
            )
    try:
        assert httpx.get(f"{url}/health", timeout=120).text == "well"
        yield url
    finally:
        process.terminate()
        process.wait(60)


def make_requests(client, chunked):
    traces, live = {}, {}

    def headers(name):
        traces[name] = secrets.token_hex(16)
        return {"traceparent": f"00-{traces[name]}-{secrets.token_hex(8)}-01"}

    def ask(name, method, path, more=(), **how):
        live[name] = client.request(method, path, headers=headers(name) | dict(more), **how)

    def chat(number):
        ask(f"chat {number}", "POST", f"/threads/caf%C3%A9{number}", json={"prompt": f"{number}"})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(chat, range(8)))
    with client.stream("GET", "/run/endless", headers=headers("endless")) as response:
        lines = response.iter_lines()
        live["endless"] = [next(lines) for _ in range(6)]
    ask("stream", "GET", "/run/stream?words=a+b+c")
    pieces = '{"note": "kept", "pass', f'word": "{SECRETS["json"][:9]}', f'{SECRETS["json"][9:]}"}}'
    kind = {"content-type": "application/json"}
    ask(
        "upload",
        "POST",
        "/run/upload",
        kind,
        content=slowly(*pieces) if chunked else "".join(pieces),
    )
    form = {"user": "ada", "password": SECRETS["form"]}
    ask("file", "POST", "/run/file", files={"file": bytes(range(256)) * 900}, data=form)
    credentials = {
        "authorization": f"Bearer {SECRETS['bearer']}",
        "cookie": f"session={SECRETS['cookie']}",
    }
    ask("login", "POST", f"/run/login?page=2&key={SECRETS['query']}", credentials, data=form)
    for name in ("parallel", "crash", "missing"):
        ask(name, "GET", f"/run/{name}")
    with pytest.raises(httpx.TransportError):
        ask("broken", "GET", "/run/broken")
    return traces, live


@pytest.fixture(scope="module", params=SETUPS)
def service(request, tmp_path_factory):
    framework, worker = request.param.split("-")
    app = App(tmp_path_factory.mktemp(request.param))
    app.write((APPS / f"{framework}_service.py").read_text(), "main.py")
    app.write((APPS / "tracing.py").read_text(), "tracing.py")
    with Server() as server:
        app.env["SERVER"] = server.url
        how = [*WORKERS[worker], NAMES[framework]]
        with (
            gunicorn(app, *how, SERVICE_TOKEN=SECRETS["bearer"]) as url,
            httpx.Client(base_url=url, timeout=120) as client,
        ):
            # Django reads no body of unknown length.
            traces, live = make_requests(client, chunked=framework == "flask")
    replayed = app.python(REPLAY_ALL, stdin=json.dumps(traces)).json
    runs = {s.trace_id: s for s in app.spans() if "otel_replay.entry" in s.attributes}
    assert runs.keys() == set(traces.values()), "Only the chosen routes are runs."
    runs = {name: runs[trace] for name, trace in traces.items()}
    found = {"traces": traces, "live": live, "replayed": replayed, "runs": runs}
    return SimpleNamespace(app=app, name=NAMES[framework], worker=worker, **found)


def test_each_response_comes_back(service):
    for name in [*(f"chat {n}" for n in range(8)), "upload", "file", "login", "parallel"]:
        replayed = service.replayed[name]
        assert (replayed.get("status"), replayed.get("body")) == (200, service.live[name].json()), (
            replayed
        )
    for name in ("stream", "crash", "missing"):
        assert service.replayed[name].get("body") == service.live[name].text, service.replayed[name]
    assert service.live["chat 1"].json()["thread"] == "café1"


def test_runs_are_named_after_their_route_and_are_sound(service):
    reasons = {name: run.attributes.get("otel_replay.reason") for name, run in service.runs.items()}
    # Under gevent a thread is a greenlet.
    expected = {"parallel": "greenlet"} if service.worker == "gevent" else {}
    assert {name: reason for name, reason in reasons.items() if reason} == expected
    assert service.runs["chat 1"].attributes["otel_replay.entry"] == "main:POST /threads/<name>"
    assert {name for name, run in service.runs.items() if run.error} == {"crash", "broken"}
    assert (service.app.folder / "server.log").read_text().count("otel-replay ") == len(expected)


def test_a_stream_ends_where_its_client_left_or_it_raised(service):
    endless = service.replayed["endless"]
    assert endless.get("body", "").split("\n")[:6] == service.live["endless"], endless
    assert endless["unfinished"]
    assert service.replayed["broken"] == {"raised": "LookupError", "text": "no second half"}


def test_no_credential_reaches_any_span(service):
    text = everything_in(service.app.tape)
    assert "kept" in text
    assert [name for name, value in SECRETS.items() if value[9:] in text] == []


@pytest.mark.parametrize(
    ("run", "old", "new", "path", "function"),
    [
        ("chat 5", '"hello"', '"howdy"', "result.body.greeting", "chat"),
        ("stream", 'yield "data: done\\n\\n"', "pass  # No end.", "result.body", "stream"),
    ],
)
def test_a_changed_response_is_a_diff_at_the_view(service, run, old, new, path, function):
    with edited(service.app, old, new):
        done = service.app.replay(
            "--file", "tape.jsonl", trace=service.traces[run], app=service.name
        )
    assert [each["path"] for each in done.divergence["differences"]] == [path], done.divergence
    assert done.divergence["function"].endswith(function)


BARE = """
import io, time
from otel_replay import ReplayWSGIMiddleware

def bare(environ, start_response):
    write = start_response("200 OK", [("Content-Type", "text/plain")])
    write(b"".join(environ["wsgi.input"]).upper())
    return [str(time.time()).encode()]

app = ReplayWSGIMiddleware(bare)

def get():
    sent, body = [], io.BytesIO(b"one\\ntwo\\n")
    environ = {**__import__("os").environ, "REQUEST_METHOD": "PUT", "wsgi.input": body}
    chunks = app(environ | {"PATH_INFO": "/"}, lambda *_: sent.append)
    return len(chunks), b"".join([*sent, *chunks]).decode()
"""


def test_a_bare_application_under_a_server_that_never_closes(app):
    """As wsgiref does, this server puts the process's environment into the request's."""
    private = {"plain_name": "not-for-the-tape", "HTTP_PROXY": "http://not-for-the-tape"}
    count, body = app.write(BARE).record("print(json.dumps(agent.get()))", env=private).json
    assert (count, body[:8]) == (1, "ONE\nTWO\n")
    assert app.replay().reproduced["body"] == body
    assert "not-for-the-tape" not in json.dumps(otel_replay.load(app.tape).header)


MARKED_VIEWS = """
import uuid
from flask import Blueprint, Flask, current_app, g, jsonify, request, url_for
from otel_replay import replayable

pages = Blueprint("pages", __name__)

@pages.post("/notes/<int:number>")
@replayable
def note(number):
    where = url_for(".note", number=number)
    return jsonify([request.json["text"], request.args["q"], where, current_app.name, uuid.uuid4()])

@pages.before_request
def log_in():
    if "user" in request.args:
        g.user = request.args["user"]

def create_app():
    app = Flask(__name__)
    app.register_blueprint(pages)
    return app
"""


def test_a_marked_flask_view_has_its_request(app):
    post = """
        body = {"text": "hi", "password": "hunter2-hunter2"}
        ask = agent.create_app().test_client().post
        print(ask("/notes/7?q=%s", json=body, headers={"Authorization": "Bearer hunter3"}).text)
    """
    live = app.write(MARKED_VIEWS).record(post % "a")
    assert (live.json[:4], live.err) == (["hi", "a", "/notes/7", "agent"], "")
    assert "hunter" not in everything_in(app.tape)
    assert app.replay("--strict", app="agent:create_app()").code == 0
    app.edit('request.args["q"]', 'request.args["q"] * 2')
    assert app.replay(app="agent:create_app()").divergence["kind"] == "outcome"
    assert "ReplayWSGIMiddleware" in app.record(post % "a&user=ada").err


def test_a_marked_django_view_is_told_of_the_middleware(app):
    app.write("import otel_replay\nview = otel_replay.replayable(lambda request: None)")
    call = """
        from django.conf import settings
        from django.test import RequestFactory
        settings.configure()
        agent.view(RequestFactory().get("/"))
    """
    assert "with ReplayWSGIMiddleware" in app.record(call).err
