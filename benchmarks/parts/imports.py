"""What `import otel_replay` adds to importing the OpenTelemetry SDK, each time in a new process."""

import json
import subprocess
import sys
from statistics import median

from benchmarks import ROOT
from benchmarks.bench import Bench, spread
from benchmarks.worker import environment

_STAGES = (
    "import opentelemetry.sdk.trace",
    "import otel_replay",
    "otel_replay.ReplaySpanProcessor()",
)
_CLOCK = "marks.append(time.process_time())"
_PROGRAM = "; ".join(
    ["import time; marks = []", _CLOCK, *(f"{s}; {_CLOCK}" for s in _STAGES), "print(marks)"]
)


def _python(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=environment(), capture_output=True, text=True, check=True
    )


def run(bench: Bench) -> None:
    # The first writes the bytecode caches.
    runs = [json.loads(_python("-c", _PROGRAM).stdout) for _ in range(1 + bench.rounds(15, 3))][1:]
    times = [[(marks[n + 1] - marks[n]) * 1000 for marks in runs] for n in range(len(_STAGES))]
    rows = [(f"`{stage}`", spread(each, 1)) for stage, each in zip(_STAGES, times, strict=True)]
    bench.table("Start-up, in CPU ms", ["In this order", "Median (quartiles)"], rows)
    ratio = median(ours / sdk for sdk, ours in zip(times[0], times[1], strict=True))
    detail = f"{median(times[1]):.1f} ms against {median(times[0]):.1f} ms"
    bench.at_most("`import otel_replay` over the OpenTelemetry SDK's", ratio, 1 / 3, "x", detail)
    if bench.profile:
        log = _python("-X", "importtime", "-c", "; ".join(_STAGES[:2])).stderr
        lines = log.partition("| opentelemetry.sdk.trace\n")[2].splitlines()
        modules = [(line.split()[-1], int(line.split()[2])) for line in lines]
        modules.sort(key=lambda module: -module[1])
        bench.table("What `import otel_replay` loads", ["Module", "Own µs"], modules[:20])
