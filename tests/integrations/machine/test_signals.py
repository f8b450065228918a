"""A replay sends no signal, even where the tape has no step for it."""

import subprocess
import sys

import pytest

WAITS = "import signal, sys; signal.signal(signal.SIGUSR1, lambda *_: print('got', flush=True));"
WAITS += "print(flush=True); sys.stdin.read()"


@pytest.mark.parametrize("send", ["kill", "killpg"])
def test_a_signal_that_was_not_recorded_is_stopped(app, send):
    app.write(f"""
        import os, signal
        from otel_replay import replayable

        @replayable
        def run(pid):
            os.{send}(pid, signal.SIGUSR1)
    """)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WAITS], process_group=0, **pipes) as other:
        other.stdout.readline()
        app.record(f"agent.run({other.pid})", options="capture=['clock']")
        assert other.stdout.readline() == "got\n"
        done = app.replay()
        assert other.communicate(timeout=60)[0] == ""
    assert done.code != 0
    assert "a signal to another process" in done.out
