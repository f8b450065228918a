"""`otel-replay record script.py`, and `replay --app script.py`."""

import gzip
import secrets
from pathlib import Path

import pytest

import otel_replay
from tests.support.app import App
from tests.support.exported import everything_in
from tests.support.servers import Reply, Server

KEY = f"k9{secrets.token_hex(8)}"
SCRIPT = """
import argparse, atexit, logging, os, random, sys, threading, time
from dataclasses import dataclass

import httpx
from otel_replay import replayable, tool

@dataclass
class Forecast:
    degrees: str

@tool
def forecast(city):
    print("asking the server")
    return Forecast(httpx.get(os.environ["SERVER"]).json()["fresh"])

@replayable
def agent(city):
    return forecast(city)

def late(when):
    time.sleep(0.01)
    print(when, httpx.get(os.environ["SERVER"]).json()["fresh"])

if __name__ == "__main__":
    logging.basicConfig(stream=sys.stdout, format="%(created)f %(message)s")
    parser = argparse.ArgumentParser()
    parser.add_argument("--api-key")
    parser.add_argument("--out")
    parser.add_argument("city")
    options = parser.parse_args()
    print("Hello", input("Name? "), sys.stdin.read(), options.out)
    print(agent(options.city), random.random())
    print("careful", file=sys.stderr)
    logging.warning("logged")
    atexit.register(late, "at exit")
    threading.Thread(target=late, args=["on a thread"]).start()
    sys.exit(7)
"""


def record(app, *arguments, **how):
    return app.cli("record", "--out", "tape.jsonl", "agent.py", *arguments, **how)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("script")).write(SCRIPT)
    with Server() as server:
        app.env["SERVER"] = server.url
        return app, record(app, "--api-key", KEY, "--out", "own", "Oslo", stdin="Ada\nand more")


def test_streams_arguments_and_exit_code_pass_through(recorded):
    app, live = recorded
    assert live.code == 7
    assert live.out.startswith("Name? Hello Ada and more own\nasking the server\nForecast(")
    assert live.err.startswith("careful\nRecorded trace")
    assert live.err.endswith("otel-replay replay tape.jsonl --app agent.py\n")
    assert KEY not in everything_in(app.tape)
    [run] = [span for span in app.spans() if "otel_replay.entry" in span.attributes]
    assert (run.service, run.attributes["otel_replay.status"]) == ("agent", "error")


def test_it_replays_with_no_server_and_no_input(recorded):
    app, live = recorded
    result = app.replay(app="agent.py").reproduced
    assert result["exit_code"] == 7
    lines = live.out.splitlines()
    assert result["stdout"].splitlines()[1:] == [lines[2], "WARNING logged", *lines[4:]]
    assert [line.split()[0] for line in lines[4:]] == ["on", "at"]


@pytest.mark.parametrize(
    ("old", "new", "path"),
    [
        ('"Hello"', '"Howdy"', "result.stdout"),
        ('"logged"', '"noted"', "result.stdout"),
        ('"careful"', '"beware"', "result.stderr"),
        ("exit(7)", "exit(8)", "result.exit_code"),
        ("agent(options.city)", "agent('Rome')", "input.city"),
    ],
)
def test_a_changed_script_diverges(recorded, old, new, path):
    app, _ = recorded
    app.write(SCRIPT.replace(old, new), "changed/agent.py")
    divergence = app.replay(app="changed/agent.py").divergence
    assert [each["path"] for each in divergence["differences"]] == [path]
    assert divergence["file"].endswith("agent.py")


def test_only_what_app_names_is_run(recorded):
    app, _ = recorded
    for more in ([], ["--app", "elsewhere.py"]):
        done = app.cli("replay", "tape.jsonl", *more)
        assert (done.code, done.out) == (2, "")
        assert "--app" in done.err


def test_an_exception_prints_as_in_python_and_output_before_it_counts(app):
    app.write("class Oops(Exception): ...\nprint('before')\nraise Oops('no luck')\n")
    plain, live = app.run("agent.py"), record(app)
    assert (live.code, live.out) == (plain.code, plain.out)
    assert live.err.startswith(plain.err)
    assert "Oops: no luck" in app.replay(app="agent.py").reproduced
    app.edit("before", "after")
    assert app.replay(app="agent.py").divergence["differences"][0]["path"] == "input.stdout"


def test_output_through_a_wrapper_or_a_pool_and_an_exit_message_count(app):
    app.write("""
        import io, sys
        from concurrent.futures import ThreadPoolExecutor
        sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8")
        ThreadPoolExecutor().submit(print, "pooled").result()
        sys.exit("no luck")
    """)
    live = record(app)
    assert (live.code, live.out, live.err[:8]) == (1, "pooled\n", "no luck\n")
    expected = {"exit_code": 1, "stdout": "pooled\n", "stderr": "no luck\n"}
    assert app.replay(app="agent.py").reproduced == expected


OWN_TRACING = """
import asyncio, numpy, openai, otel_replay
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(otel_replay.FileSpanExporter("own.jsonl")))
provider.add_span_processor(otel_replay.ReplaySpanProcessor())
trace.set_tracer_provider(provider)

@otel_replay.replayable
async def agent():
    async with openai.AsyncOpenAI() as client:
        messages = [{"role": "user", "content": str(numpy.arange(3))}]
        reply = await client.chat.completions.create(model="small", messages=messages)
    return reply.choices[0].message.content

with trace.get_tracer("own").start_as_current_span("own span"):
    print(asyncio.run(agent()))
provider.shutdown()
"""


@pytest.mark.slow
def test_a_script_with_its_own_tracing_and_heavy_imports(app):
    with Server() as server:
        live = record(app.write(OWN_TRACING), env=server.env)
    assert (live.code, live.err[:14]) == (0, "Recorded trace"), live.err
    own = (app.folder / "own.jsonl").read_text()
    assert "own span" in own and "otel_replay.part" not in own
    done = app.replay(app="agent.py", env={"OPENAI_BASE_URL": server.env["OPENAI_BASE_URL"]})
    assert done.reproduced == {"exit_code": 0, "stdout": live.out}
    assert (app.folder / "own.jsonl").read_text() == own


@pytest.mark.slow
def test_the_example(app):
    example = Path(__file__).resolve().parents[2] / "examples/plain_script.py"
    with Server() as server:
        live = app.cli("record", "--out", app.tape, example, "Oslo", env=server.env)
    done = app.replay(app=example, env={"OPENAI_BASE_URL": server.env["OPENAI_BASE_URL"]})
    assert done.reproduced == {"exit_code": 0, "stdout": live.out}


def test_stricter_options_in_the_script_end_the_tape(app):
    app.write("""
        import otel_replay
        otel_replay.ReplaySpanProcessor(redact_patterns=["email"])
        print("ada@example.com")
    """)
    live = record(app)
    assert (live.code, live.out) == (0, "ada@example.com\n")
    assert "OTEL_REPLAY_REDACT_" in live.err and "will not replay" in live.err
    assert "ada@" not in everything_in(app.tape)
    app.tape.unlink()
    record(app, env={"OTEL_REPLAY_REDACT_PATTERNS": "email"})
    assert app.replay(app="agent.py").reproduced["exit_code"] == 0


def test_the_configured_endpoint_gets_the_tape(app):
    app.write("print('hi')")
    with Server() as server:
        server.routes["/v1/traces"] = lambda request: b""
        server.routes["/refusing/v1/traces"] = lambda request: Reply(b"", 400)
        sent = app.cli("record", "agent.py", env={"OTEL_EXPORTER_OTLP_ENDPOINT": server.url})
        [request] = server.requests
        refusing = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"{server.url}/refusing"}
        refused = app.cli("record", "agent.py", env=refusing)
    body = gzip.decompress(request.body) if request.headers["Content-Encoding"] else request.body
    (app.folder / "sent.pb").write_bytes(len(body).to_bytes(4) + body)
    assert otel_replay.load(app.folder / "sent.pb").trace_id in sent.err
    assert refused.code == 0 and "The tape was lost" in refused.err


def test_with_no_destination_a_file_is_made_and_a_second_run_is_added(app):
    app.write("import random; print(random.random())")
    app.cli("record", "agent.py")
    second = app.cli("record", "agent.py")
    again = second.err.splitlines()[-1].split()[1:]
    assert "agent.tape.jsonl" in again
    assert app.cli(*again, "--json").reproduced["stdout"] == second.out


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["missing.py"], {}, "does not exist"),
        (["--out", "agent.py", "agent.py"], {}, "names the script itself"),
        (["--out", ".", "agent.py"], {}, "Cannot write"),
        (["agent.py"], {"OTEL_REPLAY_ENCRYPT_TO": "oops"}, "OTEL_REPLAY_ENCRYPT_TO is wrong"),
    ],
)
def test_wrong_usage_runs_nothing(app, arguments, env, message):
    done = app.write("print('ran')").cli("record", *arguments, env=env)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_a_key_that_a_library_makes_at_import_casts_no_doubt_on_the_tape(tmp_path):
    app = App(tmp_path / "app").write("import os\nKEY = os.urandom(8)", "signing.py")
    app.env["PYTHONPATH"] = str(app.install())
    (app.folder / "signing.py").unlink()
    app.write("import os, signing\nOWN = os.urandom(8)")
    assert app.cli("record", "--out", app.tape, "agent.py").code == 0
    said = app.cli("replay", app.tape, "--app", "agent.py")
    notes = [line for line in (said.out + said.err).splitlines() if "os.urandom" in line]
    assert len(notes) == 1 and "signing" not in notes[0]


def test_a_script_does_not_see_the_hash_seed_that_was_drawn_for_it(tmp_path):
    app = App(tmp_path / "app")
    app.write("import os; print([n for n in os.environ if 'HASH' in n or 'RESTART' in n])")
    assert app.cli("record", "--out", app.tape, "agent.py").out == app.run("agent.py").out


def test_a_scripts_sets_come_back_in_the_recorded_order(tmp_path):
    app = App(tmp_path / "app").write("print(input(), *set('abcdefghijklmnopqrstuvwxyz'))")
    done = app.cli("record", "--out", app.tape, "agent.py", stdin="once\n")
    assert done.out.startswith("once")
    assert app.replay(app="agent.py").reproduced["stdout"] == done.out
