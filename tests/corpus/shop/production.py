"""Records each agent in a process of its own: the first run is cold, and the third is warm."""

import asyncio
import importlib
import inspect
import json
import os
import sys
import threading
import time
import traceback
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import otel_replay


def only_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise OSError(f"The corpus may reach only its own server, not {arguments[0]}.")


def record(agent, runs):
    tracer, runner = trace.get_tracer("corpus"), asyncio.Runner()

    async def served(question):
        with tracer.start_as_current_span("request") as span:
            await agent(question)
        return span

    for state in ("cold", "", "warm"):
        number = time.time_ns() // 10**6 % 10**11
        question = f"Where is order-{number}?"
        if inspect.iscoroutinefunction(agent):
            span = runner.run(served(question))
        else:
            with tracer.start_as_current_span("request") as span:
                agent(question)
        if state:
            trace_id = f"{span.get_span_context().trace_id:032x}"
            print(json.dumps([agent.__name__, state, number, trace_id]), file=runs, flush=True)


def main(distribution, *names):
    sys.addaudithook(only_loopback)
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(otel_replay.FileSpanExporter("../tape.jsonl")))
    provider.add_span_processor(otel_replay.ReplaySpanProcessor())
    trace.set_tracer_provider(provider)
    module = importlib.import_module("shop.agent")
    with open("../version", "w") as file:
        file.write(version(distribution))
    for index, name in enumerate(names):
        # A fork saves importing the framework again, but would lose the threads that it started.
        forks = sum(not each.name.startswith("Otel") for each in threading.enumerate()) == 1
        if forks and (child := os.fork()):
            os.waitpid(child, 0)
            continue
        try:
            with open("../runs.jsonl", "a") as runs:
                record(getattr(module, name), runs)
        except BaseException:
            traceback.print_exc()
        provider.shutdown()
        if not forks and (rest := names[index + 1 :]):
            os.execv(sys.executable, [*sys.orig_argv[:3], distribution, *rest])
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
