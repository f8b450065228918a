"""Records a file of cases against real servers, and replays them where nothing answers."""

import json
import socket
from contextlib import contextmanager, suppress
from pathlib import Path

import otel_replay
from tests.support.cases import _IMPORT, record_and_replay

HERE = Path(__file__).parent


@contextmanager
def untouched_address():
    """Where a replay is told that its servers are. Nothing may connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with suppress(BlockingIOError), listener.accept()[0]:
            raise AssertionError("A replay connected.")


def play(app, name, live, **how):
    """`live` has the variables of the recording. Replay gets `ADDRESS` alone."""
    with untouched_address() as address:
        source = HERE / f"{name}_cases.py"
        return record_and_replay(app, source, (), live, {"ADDRESS": address}, **how)


def unrecorded(app, live):
    """Each case's outcome in a process that has no processor."""
    done = app.python(f"{_IMPORT}; import agent; cases.record_all(agent)", env=live)
    assert done.code == 0, done.err
    return {name: outcome[1] for name, outcome in json.loads(done.out).items()}


def command(app, case, *more):
    with untouched_address() as address:
        return app.replay("--file", app.tape, *more, trace=case.trace_id, env={"ADDRESS": address})


def calls(case):
    return [event for event in case.tape.events if not event.place and event.kind != "environment"]


def stored(case):
    """All that its tape holds, as text."""
    tape = otel_replay.load(case.trace_id, file=case.file)
    return repr([(event.input, event.steps) for event in tape.events if not event.place])
