"""The two processes of a proof. It is copied next to the agent."""

import asyncio
import inspect
import json
import os
import sys
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor

import world
from opentelemetry import trace

from otel_replay._core.values import plain_value


def record(names):
    """Each case runs twice to warm the process, and then for the tape, among all the others."""
    tracer, pool = trace.get_tracer("test"), ThreadPoolExecutor(32)

    async def once(name):
        entry, given = world.CASES[name]
        arguments = [uuid.uuid4().hex] if given else []
        if given and inspect.isawaitable(ready := await asyncio.to_thread(given, *arguments)):
            await ready
        with tracer.start_as_current_span("request") as span:
            try:
                if inspect.iscoroutinefunction(entry):
                    result = await entry(*arguments)
                elif inspect.isasyncgenfunction(entry):
                    result = [item async for item in entry(*arguments)]
                else:
                    result = await asyncio.to_thread(entry, *arguments)
            except Exception as error:
                result = f"{type(error).__name__}: {error}"
        return {"trace": f"{span.get_span_context().trace_id:032x}", "result": plain_value(result)}

    async def main():
        asyncio.get_running_loop().set_default_executor(pool)
        for _ in range(3):
            runs = await asyncio.gather(*map(once, names))
        return dict(zip(names, runs, strict=True))

    names = names or list(world.CASES)
    print(json.dumps(asyncio.run(main())))


def replay():
    """Each case in a fork of this process, which has imported the agent and run nothing."""
    from otel_replay._cli.outcome import report_json
    from otel_replay._replay import run_replay
    from otel_replay._replay.options import Options
    from otel_replay._sources import iter_traces
    from otel_replay._sources.loading import choose_run
    from otel_replay._wire.reader import read_tape

    asked = json.load(sys.stdin)
    traces = {spans[0].trace_id: spans for spans in iter_traces("tape.jsonl")}
    for name, run in asked["runs"].items():
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        try:
            tape = read_tape(choose_run(traces[run["trace"]], None), [])
            report = run_replay(tape, world.CASES[name][0], Options(enter=asked["enter"]))
            found = report_json(report) | {"text": str(report.divergence or "")}
            print(json.dumps({name: found}), flush=True)
        except BaseException:
            traceback.print_exc()
        os._exit(0)
