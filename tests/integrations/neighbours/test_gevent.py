import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.integrations.neighbours.beside import ORDERS, Beside
from tests.support.app import App

SHAPES = ("in_sequence", "in_threads", "neighbour.spawn", "neighbour.pooled", "neighbour.connect")
SHAPES += ("neighbour.in_a_tool",)
NEIGHBOUR = """
    from gevent import monkey
    monkey.patch_all()
    import os, socket, time, gevent

    def use():
        gevent.sleep(0)
        return time.sleep.__name__, socket.socket.__module__

    def spawn():
        order = []
        def step(seconds):
            time.sleep(seconds)
            order.append(seconds)
        gevent.joinall([gevent.spawn(step, 0.3), gevent.spawn(step, 0)])
        return order, None

    def pooled():
        return gevent.get_hub().threadpool.apply(abs, [-1]), None

    def in_a_tool():
        from otel_replay import tool
        return tool(spawn)()

    def connect():
        socket.create_connection(("127.0.0.1", os.environ["SERVER"].split(":")[2])).close()
        return None, None
"""


@pytest.fixture(scope="module")
def unrecorded(tmp_path_factory, server):
    return Beside(tmp_path_factory.mktemp("plain"), NEIGHBOUR, "unrecorded", server.env, SHAPES)


@pytest.fixture(scope="module", params=ORDERS)
def recorded(request, tmp_path_factory, server):
    return Beside(tmp_path_factory.mktemp("gevent"), NEIGHBOUR, request.param, server.env, SHAPES)


def test_the_application_is_as_without_us(recorded, unrecorded):
    assert recorded.steady() == unrecorded.steady()
    assert recorded.steady()["neighbour.spawn"] == [[0, 0.3], [0, 0.3]]
    assert "Traceback" not in recorded.done.err and "Warning" not in recorded.done.err


def test_a_sequential_run_replays_when_the_import_does_the_patching(recorded, server):
    server.requests.clear()
    recorded.assert_replays("in_sequence")
    assert not server.requests


@pytest.mark.parametrize("shape", SHAPES[1:4])
def test_a_run_that_starts_a_greenlet_says_so(recorded, shape):
    labels = recorded.root(shape).attributes
    assert (labels["otel_replay.replayable"], labels["otel_replay.reason"]) == (False, "greenlet")
    assert recorded.replay(shape).json["status"] != "reproduced"


def test_greenlets_inside_a_tool_replay(recorded):
    recorded.assert_replays("neighbour.in_a_tool")


def test_a_replay_that_waits_for_ever_ends_as_a_stall(recorded, tmp_path):
    changed = App(tmp_path)
    changed.env = recorded.app.env
    for name in ("agent.py", "neighbour.py"):
        changed.write((recorded.app.folder / name).read_text(), name)
    changed.edit("gevent.sleep(0)", "__import__('threading').Event().wait()", "neighbour.py")
    trace = recorded.root("in_sequence").trace_id
    assert changed.replay("--file", recorded.app.tape, trace=trace).divergence["kind"] == "stall"


def test_a_connection_through_gevents_socket_is_a_leak_and_is_stopped(recorded):
    assert recorded.root("neighbour.connect").attributes["otel_replay.reason"] == "leak"
    assert recorded.replay("neighbour.connect").divergence["kind"] == "outside"


def test_a_replay_within_a_patched_process_reproduces_or_ends(recorded):
    ids = [recorded.root(shape).trace_id for shape in SHAPES[:2]]
    done = recorded.app.python(f"""
        import agent, contextlib, otel_replay
        sequence, threads = (otel_replay.load(each, file="tape.jsonl") for each in {ids})
        print(otel_replay.replay(sequence, agent.run)[0][0])
        with contextlib.suppress(otel_replay.ReplayDivergence):
            otel_replay.replay(threads, agent.run)
    """)
    assert (done.code, done.out) == (0, "200\n"), done.err


SERVICE = """
    import json, os, random, time
    from concurrent.futures import ThreadPoolExecutor
    import requests
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable

    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter("tape.jsonl")))
    provider.add_span_processor(ReplaySpanProcessor(tracer_provider=provider))

    @replayable
    def answer(path):
        first = requests.get(os.environ["SERVER"] + path, timeout=30).json()
        time.sleep(0.02)
        second = requests.get(os.environ["SERVER"] + path, timeout=30).json()
        trace_id = f"{trace.get_current_span().get_span_context().trace_id:032x}"
        return [trace_id, first["path"], second, time.time(), random.random()]

    def application(environ, start_response):
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(abs, [-1, -2])) == [1, 2]
        start_response("200 OK", [])
        return [json.dumps(answer(environ["PATH_INFO"])).encode()]
"""


@pytest.mark.parametrize("preload", [(), ("--preload",)], ids=["in the worker", "preloaded"])
@pytest.mark.slow
def test_requests_side_by_side_under_gunicorn_each_replay(tmp_path, server, preload):
    app = App(tmp_path).write(SERVICE)
    app.env |= server.env | {"HOME": str(tmp_path)}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = ["-k", "gevent", "--bind", f"fd://{listener.fileno()}", *preload]
        gunicorn = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options, "agent:application"],
            cwd=tmp_path,
            env=app.env,
            pass_fds=[listener.fileno()],
        )
        try:
            with ThreadPoolExecutor(6) as pool:
                replies = list(pool.map(lambda n: httpx.get(f"{url}/{n}", timeout=60), range(6)))
        finally:
            gunicorn.terminate()
            gunicorn.wait(60)

    assert [reply.json()[1] for reply in replies] == [f"/{n}" for n in range(6)]
    server.requests.clear()
    for result in (replies[0].json(), replies[5].json()):
        assert app.replay("--file", app.tape, trace=result[0]).reproduced == result
    assert not server.requests
