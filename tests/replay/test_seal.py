"""Whatever reaches the outside past a boundary: a leak when recording, stopped on replay."""

import socket
import threading

import pytest

from otel_replay._core import spans as names

AGENT = """
    import asyncio, multiprocessing, os, platform, queue, socket, subprocess, sys, threading
    import _socket
    from concurrent.futures import ThreadPoolExecutor
    from socket import getaddrinfo
    from otel_replay import replayable, tool

    PEER = "127.0.0.1", int(os.environ["PORT"])
    OPEN = socket.create_connection(PEER)
    TOUCH = [sys.executable, "-c", "open('touched', 'w')"]

    async def stream():
        _, writer = await asyncio.open_connection(*PEER)
        writer.write(b"live")
        await writer.drain()
        writer.close()

    async def spawn():
        await (await asyncio.create_subprocess_exec(*TOUCH)).wait()

    def reach():
        {action}  # here

    @replayable
    def run():
        try:
            {caller}
        except BaseException:
            pass
        return "done"
"""
ACTIONS = {
    "connect": 'socket.create_connection(PEER).sendall(b"live")',
    "send on an open socket": 'OPEN.sendall(b"live")',
    "file on an open socket": 'OPEN.makefile("wb", 0).write(b"live")',
    "datagram": 'socket.socket(type=socket.SOCK_DGRAM).sendto(b"live", PEER)',
    "look-up, bound early": 'getaddrinfo("localhost", 80)',
    "subprocess": "subprocess.run(TOUCH)",
    "shell": 'os.system("touch touched")',
    "asyncio stream": "asyncio.run(stream())",
    "asyncio subprocess": "asyncio.run(spawn())",
    "uvloop stream": '__import__("uvloop").run(stream())',
    "multiprocessing": "multiprocessing.Process(target=print).start()",
}


@pytest.fixture
def peer(app):
    """What a loopback server has been sent."""
    received = []
    server = socket.create_server(("127.0.0.1", 0))
    app.env["PORT"] = str(server.getsockname()[1])

    def read(connection):
        with connection:
            received.append(connection.recv(100))

    def serve():
        while True:
            try:
                threading.Thread(target=read, args=[server.accept()[0]], daemon=True).start()
            except OSError:
                return

    threading.Thread(target=serve, daemon=True).start()
    with server:
        yield received


@pytest.mark.parametrize("action", ACTIONS)
def test_a_leak_is_noted_when_recording_and_stopped_on_replay(app, peer, action):
    app.write(AGENT.format(action=ACTIONS[action], caller="reach()"))
    recording = app.record("agent.run()", options="capture=['clock', 'rng', 'files']")
    (own,) = (span for span in app.spans() if names.ENTRY in span.attributes)
    (app.folder / "touched").unlink(missing_ok=True)
    peer.clear()

    divergence = app.replay("--live-import").divergence

    assert own.attributes[names.LEAKS] >= 1
    assert own.attributes[names.REPLAYABLE] is False
    assert "found a leak" in recording.err
    assert (divergence["kind"], divergence["file"]) == ("outside", "agent.py")
    assert "@tool" in " ".join(divergence["causes"])
    assert b"live" not in peer
    assert not (app.folder / "touched").exists()


def test_a_leak_is_logged_once_and_shown(app, peer):
    app.write(AGENT.format(action='OPEN.sendall(b"live")', caller="reach()"))
    assert app.record("[agent.run() for _ in range(3)]").err.count("found a leak") == 1
    app.record("agent.run()")

    assert f"agent.py:{app.line_of('# here')} in reach" in app.cli("show", app.tape).out
    assert app.replay("--live-import").divergence["line"] == app.line_of("# here")


def test_calls_inside_a_tool_and_platform_probes_are_no_leaks(app, peer):
    caller = "tool(reach)(); platform.processor(); asyncio.run(asyncio.to_thread(int))"
    app.write(AGENT.format(action="subprocess.run(TOUCH)", caller=caller))

    assert app.record().err == ""
    assert app.replay("--live-import").reproduced == "done"


def test_the_audit_hook_stops_what_the_patches_miss(app, peer):
    app.write(AGENT.format(action="_socket.socket().connect(PEER)", caller="reach()")).record()

    assert app.replay("--live-import").divergence["line"] == app.line_of("# here")


@pytest.mark.parametrize("work", ['OPEN.sendall(b"live")', 'tool(OPEN.sendall)(b"live")'])
def test_a_thread_that_has_no_run_is_sealed_too(app, peer, work):
    worker = """
    jobs, done = queue.Queue(), threading.Event()

    def serve():
        try:
            jobs.get()()
        finally:
            done.set()

    threading.Thread(target=serve, daemon=True).start()
    """
    app.write(AGENT.format(action=work, caller="jobs.put(reach); done.wait()") + worker).record()
    peer.clear()

    divergence = app.replay("--live-import").divergence

    assert (divergence["kind"], divergence["line"]) == ("outside", app.line_of("# here"))
    assert b"live" not in peer


def test_the_seal_lifts_when_the_replay_ends(app, peer):
    app.write(AGENT.format(action="pass", caller="reach()")).record()

    done = app.python("""
        import subprocess, agent, otel_replay
        otel_replay.replay(otel_replay.load("tape.jsonl"), agent.run)
        subprocess.run(agent.TOUCH)
    """)

    assert done.code == 0, done.err
    assert (app.folder / "touched").exists()
