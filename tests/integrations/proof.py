"""Record each case of an agent in a warm, busy process, and replay them all in a cold one.

The agent marks its entries, which take no argument, with `@case`. It may have an async context
manager `lifespan`, which only the recording process enters.
"""

import json

from otel_replay import load
from tests.support.app import App

_CASES = """
from otel_replay import replayable
CASES = []

def case(function):
    CASES.append(replayable(function))
    return CASES[-1]

def failure(call):
    try:
        call()
    except Exception as error:
        return f"{type(error).__name__}: {error}"

async def afailure(call):
    try:
        await call
    except Exception as error:
        return f"{type(error).__name__}: {error}"
"""
_RECORD = """
import contextlib, inspect
from concurrent.futures import ThreadPoolExecutor
tracer = trace.get_tracer("test")

def described(span, result):
    return {"trace": f"{span.get_span_context().trace_id:032x}", "result": result}

def call(case):
    with tracer.start_as_current_span("request") as span:
        return described(span, case())

async def either(case):
    if not inspect.iscoroutinefunction(case):
        return await asyncio.get_running_loop().run_in_executor(pool, call, case)
    with tracer.start_as_current_span("request") as span:
        return described(span, await case())

async def main():
    async with getattr(agent, "lifespan", contextlib.nullcontext)():
        for _ in range(2):
            await either(agent.CASES[0])
        runs = await asyncio.gather(*map(either, [*agent.CASES, agent.CASES[0]]))
    print(json.dumps({case.__name__: run for case, run in zip(agent.CASES, runs)}))

with ThreadPoolExecutor(8) as pool:
    asyncio.run(main())
"""
_REPLAY = """
outcomes = {}
for name, run in json.load(sys.stdin).items():
    try:
        tape = otel_replay.load(run["trace"], file="tape.jsonl")
        outcomes[name] = {"result": otel_replay.replay(tape, getattr(agent, name))}
    except Exception as error:
        outcomes[name] = {"failure": f"{type(error).__name__}: {error}"}
print(json.dumps(outcomes))
"""


class Proof(App):
    importing = "import agent"

    def __init__(self, folder):
        super().__init__(folder)
        self.write(_CASES, "cases.py")

    def record_cases(self, **how):
        done = self.record(_RECORD, **how)
        self.runs, self.warnings = json.loads(done.out.splitlines()[-1]), done.err

    def replay_cases(self):
        source = f"import json, sys, otel_replay\n{self.importing}\n{_REPLAY}"
        done = self.python(source, stdin=json.dumps(self.runs))
        assert done.code == 0, done.err
        self.outcomes = json.loads(done.out.splitlines()[-1])

    def recorded(self, case):
        return self.runs[case]["result"]

    def replayed(self, case):
        assert "failure" not in self.outcomes[case], self.outcomes[case]["failure"]
        return self.outcomes[case]["result"]

    def reproduced(self, case):
        """What the case returned, both times."""
        assert self.replayed(case) == self.recorded(case)
        return self.recorded(case)

    def tape_of(self, case):
        return load(self.runs[case]["trace"], file=self.tape)

    def calls(self, case):
        """Its events, without reads of clocks, random numbers, files and variables."""
        return [event for event in self.tape_of(case).events if not (event.place or event.look)]

    def command(self, case, **how):
        return self.replay("--file", self.tape, trace=self.runs[case]["trace"], **how)

    def divergence_after(self, case, old, new):
        self.edit(old, new)
        try:
            return self.command(case).divergence
        finally:
            self.edit(new, old)
