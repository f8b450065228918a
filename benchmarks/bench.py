"""What the parts share: processes, interleaved rounds, and the tables they print."""

import importlib.metadata
import json
import os
import platform
import random
import re
import statistics
import sys
import tempfile
import urllib.request
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import peers
from benchmarks.worker import GAVE_WAY, Worker


@dataclass(frozen=True)
class Target:
    what: str
    measured: str
    target: str
    met: bool | None
    """None if it needs a peer that was not run."""


class Bench(ExitStack):
    """One part's processes and findings. Leaving it ends the processes."""

    def __init__(
        self,
        *,
        quick: bool = False,
        with_peers: bool = True,
        profile: bool = False,
        rounds: int | None = None,
    ) -> None:
        super().__init__()
        self.quick, self.profile, self._rounds = quick, profile, rounds
        self.peers = list(peers.PEERS) if with_peers else []
        self.targets: list[Target] = []
        self.sections: list[str] = []
        self._folder = self.enter_context(tempfile.TemporaryDirectory())
        self.url = self.enter_context(Worker()).call("server:start")

    def folder(self) -> str:
        return tempfile.mkdtemp(dir=self._folder)

    def start(self, contender: str, url: str | None = None, first: str | None = None) -> Worker:
        python = peers.python() if contender in peers.PEERS else sys.executable
        worker = self.enter_context(Worker(python))
        if first:
            worker.call(first)
        worker.call("contenders:activate", contender, url or self.url)
        return worker

    def served(self) -> dict[str, int]:
        """The model calls that the server has answered, and the OTLP bytes it has received."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url, timeout=30) as response:
            return json.load(response)

    def rounds(self, full: int, quick: int) -> int:
        return self._rounds or (quick if self.quick else full)

    def interleave(
        self, workers: dict[str, Worker], rounds: int, function: str, *arguments: Any
    ) -> dict[str, list[Any]]:
        """Each worker's result in each round.

        Only one works at a time. They take turns in a shuffled order, down to each step that gives
        way, so that all meet the same state of the machine.
        """
        results: dict[str, list[Any]] = {name: [] for name in workers}
        order = random.Random(0)
        for _ in range(rounds):
            busy = list(workers)
            while busy:
                for name in order.sample(busy, len(busy)):
                    workers[name].send(function, *arguments)
                    if (answer := workers[name].receive()) != GAVE_WAY:
                        results[name].append(answer)
                        busy.remove(name)
        return results

    def table(self, title: str, head: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        self.sections.append(table(title, head, rows))

    def at_most(self, what: str, value: float, limit: float, unit: str, detail: str = "") -> None:
        measured = f"{value:.2f}{unit}" + (f" ({detail})" if detail else "")
        self.targets.append(Target(what, measured, f"at most {limit:.3g}{unit}", value <= limit))

    def profile_share(
        self, per: str, count: int, ours: Sequence[Any], baseline: Sequence[Any]
    ) -> None:
        """With --profile: what runs more often for us. Each side is a worker and its call."""
        if not self.profile:
            return
        mine, theirs = (side[0].call("worker:profiled", *side[1:]) for side in (ours, baseline))
        extra = {}
        for name, row in mine.items():
            base = theirs.get(name, (0, 0, 0))
            if (share := 1 - base[0] / row[0]) > 0:
                # Of a function that both call, the time is ours only as far as the calls are.
                pairs = zip(row, base, strict=True)
                extra[name] = [max(0, min(a * share, a - b)) / count for a, b in pairs]
        for order, column in (("own time", 1), ("time with callees", 2)):
            heaviest = sorted(extra.items(), key=lambda item: -item[1][column])[:30]
            self.table(
                f"Profile per {per}, by {order} (the profiler inflates small functions)",
                ["Function", "Calls", "Own µs", "With callees µs"],
                [
                    (f"`{name}`", f"{calls:.2f}", f"{own * 1e6:.2f}", f"{total * 1e6:.1f}")
                    for name, (calls, own, total) in heaviest
                ],
            )


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def targets_table(targets: Iterable[Target]) -> str:
    verdicts = {True: "met", False: "**missed**", None: "needs the peers"}
    rows = [(each.what, each.measured, each.target, verdicts[each.met]) for each in targets]
    return table("Targets", ["What", "Measured", "Target", "Result"], rows)


def added(times: Sequence[float], baseline: Sequence[float]) -> list[float]:
    """Differences within each round."""
    return [mine - theirs for mine, theirs in zip(times, baseline, strict=True)]


class Added(NamedTuple):
    """A few microseconds on top of a baseline. A neighbour on the core can double them."""

    best: float
    """Between the fastest round of each side."""
    median: float

    @classmethod
    def of(cls, times: Sequence[float], baseline: Sequence[float]) -> "Added":
        return cls(min(times) - min(baseline), statistics.median(added(times, baseline)))

    def __str__(self) -> str:
        return f"{self.best:.2f} ({self.median:.2f})"


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, with the quartiles."""
    if len(values) == 1:
        return f"{values[0]:.{digits}f}"
    low, middle, high = statistics.quantiles(values, method="inclusive")
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def size(count: float) -> str:
    for unit, factor in (("GB", 1e9), ("MB", 1e6)):
        if count >= factor:
            return f"{count / factor:.1f} {unit}"
    return f"{count / 1e3:.1f} KB"


def machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    packages = ("openai", "httpx", "opentelemetry-sdk")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()}; Python {platform.python_version()}, {versions}. "
        f"Load average at the start: {os.getloadavg()[0]:.1f}."
    )
