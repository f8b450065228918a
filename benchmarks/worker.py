"""A process that calls the functions it is sent, so that no two contenders share one."""

import cProfile
import json
import os
import pkgutil
import pstats
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import ROOT

GAVE_WAY = "gave way"


def environment() -> dict[str, str]:
    """Without the settings that could change a contender or send its traffic elsewhere."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OTEL_", "OPENAI_", "AGENTTAPE_", "PYTHONDONTWRITE"))
        and not name.lower().endswith("_proxy")
    }


class Worker:
    def __init__(self, python: str = sys.executable) -> None:
        self.process = subprocess.Popen(
            [python, "-m", "benchmarks.worker"],
            cwd=ROOT,
            env=environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def send(self, function: str, *arguments: Any) -> None:
        """`function` is `module:name`, within this package."""
        print(json.dumps([function, arguments]), file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        if line := self.process.stdout.readline():
            return json.loads(line)
        raise RuntimeError("A benchmark process failed. Its traceback is above.")

    def call(self, function: str, *arguments: Any) -> Any:
        self.send(function, *arguments)
        while (answer := self.receive()) == GAVE_WAY:
            self.send("")
        return answer

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *error: object) -> None:
        self.process.kill()
        self.process.communicate()


def _resolve(function: str) -> Callable[..., Any]:
    return pkgutil.resolve_name(f"benchmarks.{function}")


def profiled(function: str, *arguments: Any) -> dict[str, tuple[int, float, float]]:
    """For each function that ran: its calls, its own CPU time and that with its callees."""
    profile = cProfile.Profile(time.thread_time)
    profile.runcall(_resolve(function), *arguments)
    return {
        f"{'/'.join(file.split('/')[-2:])}:{line} {name}": (calls, own, total)
        for (file, line, name), (_, calls, own, total, _) in pstats.Stats(profile).stats.items()
    }


def resident() -> int:
    """This process's resident memory in bytes."""
    statm = Path("/proc/self/statm")
    if statm.exists():
        return int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) * 1024


def give_way() -> None:
    """Wait, in the middle of a call, until it is this worker's turn again."""
    print(json.dumps(GAVE_WAY), file=sys.__stdout__, flush=True)
    sys.stdin.readline()


def _serve() -> None:
    sys.stdout = sys.stderr
    for line in sys.stdin:
        function, arguments = json.loads(line)
        print(json.dumps(_resolve(function)(*arguments)), file=sys.__stdout__, flush=True)


if __name__ == "__main__":
    _serve()
