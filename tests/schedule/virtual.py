"""Generated asyncio programs on a virtual clock take the same steps with and without recording.

python -m tests.schedule.virtual --programs 1000
"""

import argparse
import asyncio
import gc
import json
import random
import selectors
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from otel_replay._schedule.hooks.anyio import _InOrder

ROOT = Path(__file__).parents[2]


class Clock(selectors.SelectSelector):
    """The loop asks it once a turn, and it moves the time on in place of waiting."""

    now, turns = 0.0, 0

    def select(self, timeout=None):
        assert timeout is not None, "The program waits for ever."
        self.now += timeout or 0.0001  # Or code that polls would wait for ever.
        self.turns += 1
        return []


class Log(list):
    """Each step, with the loop's turn and the time at which it was taken."""

    def __init__(self, clock):
        self.clock = clock

    def append(self, step):
        super().append([*step, self.clock.turns, round(self.clock.now, 9)])


class Numbered:
    """A set lies in the order of its members' hashes, which are otherwise their addresses."""

    made = 0

    def __new__(cls, *args, **kwargs):
        self = super().__new__(cls, *args, **kwargs)
        Numbered.made = self.number = Numbered.made + 1
        return self

    def __hash__(self):
        return self.number


class Task(Numbered, asyncio.Task):
    pass


def in_order(scope):
    class CancelScope(scope):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self._tasks, self._child_scopes = _InOrder(), _InOrder()

    return CancelScope


def steps_of(seeds, recording):
    from anyio._backends import _asyncio as backend
    from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

    import otel_replay
    from tests.schedule import generator, interpreter

    replayable = []

    class Runs(SpanProcessor):
        def on_end(self, span):
            if span.name.startswith("invoke_agent"):
                replayable.append(span.attributes["otel_replay.replayable"])

    class Tasks(interpreter.Tasks):
        async def clock(self, step):
            interpreter._read(step)  # Its value is another in every process.

        random = uuid = clock

        async def as_completed(self, step):
            """Given coroutines, it would start them in the order of their addresses."""
            return [await each for each in asyncio.as_completed(self._start(step))]

    def block(seconds):
        clock.now += seconds

    @otel_replay.replayable(skip=["log"])
    async def run(seed, log):
        await Tasks(log).block(generator.program(seed, False).branches[0])

    if recording:
        provider = TracerProvider()
        provider.add_span_processor(Runs())
        provider.add_span_processor(otel_replay.ReplaySpanProcessor(tracer_provider=provider))
    interpreter.time = SimpleNamespace(sleep=block)
    # Only the loop's own readings are virtual, and they still pass through our hook on loop.time.
    asyncio.base_events.time = SimpleNamespace(
        monotonic=lambda: clock.now, get_clock_info=time.get_clock_info
    )
    # A cancel scope keeps its tasks in a set. In a run we pick one of the orders that it may have.
    backend.CancelScope = in_order(backend.CancelScope)
    gc.disable()  # When it closes an abandoned generator depends on every allocation.
    gc.freeze()
    found = []
    for seed in seeds:
        interpreter._world, Numbered.made = random.Random(seed), 0
        log = Log(clock := Clock())
        with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(clock)) as runner:
            runner.get_loop().set_task_factory(lambda loop, c, **k: Task(c, loop=loop, **k))
            runner.run(run(seed, log))
            found.append([list(log), clock.turns])
        gc.collect()
    assert replayable == [True] * len(seeds) * recording, replayable
    return found


def differing(first, count):
    """The seeds whose steps or number of turns differ, and how many steps were compared."""
    command = [sys.executable, "-Wignore::RuntimeWarning", "-m", "tests.schedule.virtual"]
    command += ["--first", str(first), "--programs", str(count), "--only"]
    off, on = (
        json.loads(subprocess.check_output([*command, mode], cwd=ROOT)) for mode in ("off", "on")
    )
    pairs = enumerate(zip(off, on, strict=True), first)
    return [seed for seed, (a, b) in pairs if a != b], sum(len(log) for log, _ in off)


def main():
    parser = argparse.ArgumentParser("python -m tests.schedule.virtual", description=__doc__)
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--only", choices=["on", "off"], help="print the steps of one side")
    options = parser.parse_args()
    if options.only:
        seeds = range(options.first, options.first + options.programs)
        print(json.dumps(steps_of(seeds, options.only == "on")))
        return 0
    seeds, steps = differing(options.first, options.programs)
    print(f"{options.programs - len(seeds)} of {options.programs} the same, in {steps} steps.")
    return f"These seeds differ: {seeds}" if seeds else 0


if __name__ == "__main__":
    sys.exit(main())
