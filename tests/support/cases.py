"""Many runs for the price of two processes: one records them all, another replays them all.

An agent file's cases are its public `@replayable` functions that take no argument, or else what
its `CASES` maps names to: `(entry, call)`, where `call()` starts the run.
"""

import asyncio
import inspect
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import otel_replay
from tests.support.servers import Server

_ROOT = str(Path(__file__).resolve().parents[2])
_IMPORT = f"import sys; sys.path.append({_ROOT!r}); from tests.support import cases"
RECORD_ALL = f"{_IMPORT}; cases.record_all(agent)"


@dataclass
class Case:
    name: str
    trace_id: str
    recorded: object
    """The live outcome as plain data. An exception is `{"raised": class name, "text": ...}`."""
    exact: str
    """Its repr, which shows the types."""
    spans: list
    file: Path
    replay: dict | None = None

    @property
    def tape(self):
        return otel_replay.load(self.trace_id, file=self.file)

    @property
    def reproduced(self):
        """The outcome, once the replay has given the same one."""
        assert self.replay["status"] == "reproduced", self.replay.get("report") or self.replay
        assert self.replay["exact"] == self.exact, (self.replay["exact"], self.exact)
        return self.recorded

    @property
    def divergence(self):
        assert self.replay["status"] == "diverged", self.replay
        return self.replay["divergence"]

    def named(self, start):
        return [span for span in self.spans if span.name.startswith(start)]


def differences(case):
    return [tuple(each.values()) for each in case.divergence["differences"]]


def record_and_replay(app, source, routes=(), record_env=None, replay_env=None, **how):
    """The cases by name. Replay has no server, no key, and `CHANGED` in its environment."""
    app.write(Path(source).read_text())
    with Server() as server:
        server.routes.update(routes)
        app.env |= {name: text for name, text in server.env.items() if "KEY" not in name}
        done = app.record(RECORD_ALL, env=server.env | (record_env or {}), **how)
    assert "stopped recording" not in done.err, done.err
    spans = app.spans()
    cases = {
        name: Case(name, trace, *outcome, [s for s in spans if s.trace_id == trace], app.tape)
        for name, (trace, *outcome) in done.json.items()
    }
    traces = json.dumps({name: case.trace_id for name, case in cases.items()})
    script = f"{_IMPORT}; import agent; cases.replay_all(agent)"
    done = app.python(script, stdin=traces, env={"CHANGED": "1", **(replay_env or {})})
    assert done.code == 0, done.err
    for name, report in done.json.items():
        cases[name].replay = report
    return cases


def _cases(agent):
    marked = {
        name: (value, value)
        for name, value in vars(agent).items()
        if inspect.isfunction(value) and hasattr(value, "__otel_replay__")
        if not name.startswith("_") and not inspect.signature(value).parameters
    }
    return marked | getattr(agent, "CASES", {})


def _outcome(result, error):
    from otel_replay._core.values import plain_value

    if error is not None:
        result = {"raised": type(error).__name__, "text": str(error)}
    return plain_value(result), repr(result)


def _finish(result):
    async def drain():
        return [item async for item in result]

    if inspect.isasyncgen(result):
        return asyncio.run(drain())
    if inspect.iscoroutine(result):
        return asyncio.run(result)
    return list(result) if inspect.isgenerator(result) else result


def record_all(agent):
    from opentelemetry import trace

    found = {}
    for name, (_, call) in _cases(agent).items():
        result = error = None
        with trace.get_tracer("test").start_as_current_span("case") as span:
            try:
                result = _finish(call())
            except Exception as raised:
                error = raised
        found[name] = [f"{span.get_span_context().trace_id:032x}", *_outcome(result, error)]
    print(json.dumps(found))


def replay_all(agent):
    from otel_replay._cli.outcome import report_json
    from otel_replay._replay import run_replay
    from otel_replay._replay.options import Options
    from otel_replay._sources import iter_traces
    from otel_replay._sources.loading import choose_run
    from otel_replay._wire.reader import read_tape

    traces = {spans[0].trace_id: spans for spans in iter_traces(Path("tape.jsonl"))}
    found, cases = {}, _cases(agent)
    for name, trace_id in json.load(sys.stdin).items():
        options = Options(**getattr(agent, "OPTIONS", {}).get(name, {}))
        try:
            tape = read_tape(choose_run(traces[trace_id], None), [])
            report = run_replay(tape, cases[name][0], options)
        except (otel_replay.TapeError, TypeError) as error:
            found[name] = {"status": "refused", "reason": str(error)}
            continue
        found[name] = report_json(report) | {
            "exact": _outcome(report.result, report.error)[1],
            "report": str(report.divergence or ""),
        }
    print(json.dumps(found))
