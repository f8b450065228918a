"""Record random concurrent programs, replay each in another process, then change one step of each.

python -m tests.schedule.proof --programs 10000 --load 1 [--threads]
"""

import argparse
import asyncio
import faulthandler
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.schedule import generator

ROOT = Path(__file__).parents[2]
BATCH = 250
AT_ONCE = 3
HUNG_AFTER = 60
_RACE = re.compile(r"race between threads.* near .*\.py:\d+")


def record(seeds, folder, loop, threads):
    """Several runs at a time share one loop or one pool, beside a task that is no run's."""
    import uvloop
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    from otel_replay import FileSpanExporter, ReplaySpanProcessor
    from tests.schedule import interpreter

    provider = TracerProvider()
    exporter = FileSpanExporter(folder / "tapes.jsonl")
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=100_000))
    provider.add_span_processor(ReplaySpanProcessor(tracer_provider=provider))
    programs = interpreter.PROGRAMS
    programs.update({seed: generator.program(seed, threads) for seed in seeds})
    results = {}
    faulthandler.dump_traceback_later(HUNG_AFTER + len(seeds), exit=True)

    async def unrelated():
        while True:
            await asyncio.sleep(0.002)

    async def worker(queue):
        for seed in queue:
            results[seed] = await interpreter.run_async(seed)

    async def main():
        noise = asyncio.create_task(unrelated())
        queue = (seed for seed in seeds if programs[seed].kind == "async")
        await asyncio.gather(*(worker(queue) for _ in range(AT_ONCE)))
        noise.cancel()

    (uvloop.run if loop == "uvloop" else asyncio.run)(main())
    blocking = [seed for seed in seeds if programs[seed].kind == "sync"]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        results.update(zip(blocking, pool.map(interpreter.run_sync, blocking), strict=True))
    provider.shutdown()
    (folder / "results.json").write_text(json.dumps(results))


def replay(folder, threads):
    """Prints a line for each program: was it the same, and was the change reported?"""
    from otel_replay import _integrations
    from otel_replay._replay import run_replay
    from otel_replay._replay.options import Options
    from otel_replay._report.as_json import arguments_of
    from otel_replay._sources import iter_traces
    from otel_replay._wire.parts import find_runs
    from otel_replay._wire.reader import read_tape
    from tests.schedule import interpreter

    _integrations.install(["clock", "rng", "replay"])  # Once, as the command does.
    results = json.loads((folder / "results.json").read_text())
    for spans in iter_traces(folder / "tapes.jsonl"):
        faulthandler.dump_traceback_later(HUNG_AFTER, exit=True)
        tape = read_tape(*find_runs(spans))
        seed = arguments_of(tape)["seed"]
        live, root = results[str(seed)], generator.program(seed, threads)
        entry = interpreter.run_async if root.kind == "async" else interpreter.run_sync
        found = {"seed": seed, "steps": len(tape.events)}
        interpreter.PROGRAMS[seed] = root
        report = run_replay(tape, entry, Options())
        found["reproduced"] = report.status == "reproduced"
        found["same"] = found["reproduced"] and json.loads(json.dumps(report.result)) == live
        if not found["same"]:
            found["report"] = (
                f"{report.status}: {report.divergence or report.changes} {report.notes}"
            )
            found["race"] = bool(_RACE.search(" ".join(found["report"].split())))
        finished = {step for step, what, _ in live if what == "done"}
        interpreter.PROGRAMS[seed], found["change"] = generator.changed(root, seed, finished)
        # The result would give most changes away, so only the path counts here.
        report = run_replay(tape, entry, Options(check_outcome=False))
        found["caught"] = report.status == "diverged"
        print(json.dumps(found), flush=True)


def run_batch(first, size, loop, threads, keep=None):
    """What `replay` found for each program. One that hung or crashed is missing."""
    with tempfile.TemporaryDirectory(dir=keep) as folder:
        command = [
            sys.executable,
            "-Wignore::RuntimeWarning",
            "-m",
            __spec__.name,
            "--folder",
            folder,
            *["--threads"] * threads,
        ]
        how = {"cwd": ROOT, "text": True}
        side = ["--record", loop, "--first", str(first), "--programs", str(size)]
        try:
            subprocess.run([*command, *side], check=True, **how)
            lines = subprocess.run(command, stdout=subprocess.PIPE, **how).stdout.splitlines()
        except subprocess.SubprocessError as error:
            print(error, file=sys.stderr)
            lines = []
        found = [json.loads(line) for line in lines]
        if keep and sum(each["same"] and each["caught"] for each in found) < size:
            Path(folder).rename(f"{folder}-{first}")
            Path(folder).mkdir()
        return found


def prove(first, programs, threads, jobs, keep):
    def batch(start):
        size = min(BATCH, first + programs - start)
        return run_batch(start, size, "uvloop" if start // BATCH % 2 else "asyncio", threads, keep)

    if keep:
        Path(keep).mkdir(parents=True, exist_ok=True)
    totals = Counter()
    with ThreadPoolExecutor(jobs) as pool:
        for found in pool.map(batch, range(first, first + programs, BATCH)):
            for each in found:
                totals.update(same=each["same"], caught=each["caught"], steps=each["steps"], ran=1)
                totals.update(races=each.get("race", 0))
                totals.update(false=each["reproduced"] and not each["same"])
                if not (each["same"] and each["caught"]):
                    print(each.pop("report", ""), each, sep="\n", flush=True)
            print(dict(totals), file=sys.stderr, flush=True)
    print(
        f"Python {sys.version.split()[0]}: {totals['same']:,} of {programs:,} the same, "
        f"{totals['races']:,} reported as races, {totals['false']:,} falsely reproduced, "
        f"{totals['caught']:,} changes reported, {programs - totals['ran']:,} hung or crashed, "
        f"{totals['steps']:,} steps"
    )
    enough = totals["same"] >= programs * (0.995 if threads else 1)
    named = totals["same"] + totals["races"] == programs and not totals["false"]
    return enough and named and totals["caught"] == programs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--threads", action="store_true", help="programs that start threads")
    parser.add_argument("--jobs", type=int, default=3, help="batches at a time")
    parser.add_argument("--load", type=int, default=0, help="processes that only burn CPU")
    parser.add_argument("--keep", help="a folder for the tapes of batches that fail")
    parser.add_argument("--record", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.record:
        return record(
            range(given.first, given.first + given.programs),
            given.folder,
            given.record,
            given.threads,
        )
    if given.folder:
        return replay(given.folder, given.threads)
    burners = [subprocess.Popen([sys.executable, "-c", "while 1: pass"]) for _ in range(given.load)]
    try:
        sys.exit(not prove(given.first, given.programs, given.threads, given.jobs, given.keep))
    finally:
        for burner in burners:
            burner.kill()


if __name__ == "__main__":
    main()
