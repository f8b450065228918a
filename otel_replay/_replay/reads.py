"""Serves recorded clock and random values, and repeatable stand-ins for the rest."""

import hashlib
import re
import uuid
from collections import deque
from typing import Any

from otel_replay._core.tape import Read, Tape
from otel_replay._run import Flow

_TICK = 0.001


class Reads:
    def __init__(self, tape: Tape) -> None:
        self._seed = tape.run_id
        self._script = tape.entry.replace("<script>", "<module>")
        self._queues: dict[tuple[int | None, str, str], dict[int, deque[Read]]] = {}
        self._recognised: set[int] = set()
        self._clocks: dict[str, tuple[float, float]] = {}
        """For each clock, its last value in seconds, and the time that had been skipped by then."""
        for read in tape.reads:
            flows = self._queues.setdefault((read.parent, read.name, read.site), {})
            flows.setdefault(read.flow, deque()).append(read)
            if read.kind == "clock" and _clock(read.name) not in self._clocks:
                self.served(read, 0.0)
        self._clocks["time"] = tape.header["started"] / 1e9, 0.0

    def _queue(self, flow: Flow, name: str, site: str, any_flow: bool) -> deque[Read] | None:
        """The flow's own reads at this place or, if it had none, those of another flow."""
        flows = self._queues.get((flow.within, name, site), {})
        if flow.id in flows or not any_flow:
            return flows.get(flow.id)
        able = [recorded for recorded, reads in flows.items() if reads]
        return flows[min(able, key=self._recognised.__contains__)] if able else None

    def next_for(self, flow: Flow, name: str, site: str) -> Read | None:
        """The one that `take` would give from any flow."""
        return queue[0] if (queue := self._queue(flow, name, site, any_flow=True)) else None

    def take(self, flow: Flow, name: str, site: str, any_flow: bool) -> Read | None:
        queue = self._queue(flow, name, site, any_flow)
        if queue and any_flow:
            self.recognise(flow, queue[0].flow)
        return queue.popleft() if queue else None

    def recognise(self, flow: Flow, recorded: int) -> None:
        """Give a flow the id that it had in the recording, known from the first event that it gets.

        Ids count jobs as they start, so one job more or fewer shifts the ids of all the others.
        """
        if not flow.recognised and flow.mode == "ordered" and flow.id and recorded:
            if recorded not in self._recognised:
                flow.id = recorded
            self._recognised.add(flow.id)
        flow.recognised = True

    def served(self, read: Read, skipped: float) -> None:
        if read.kind == "clock" and not isinstance(read.value, str):
            self._clocks[_clock(read.name)] = read.value / _unit(read.name), skipped

    def at_import(self, site: str) -> bool:
        """Whether the read is made as a module is imported, which a warm process did earlier."""
        return site.endswith("<module>") and site != self._script

    def left(self, parent: int | None) -> list[Read]:
        """The application's reads that were not made. Import-time ones need not be."""
        return [
            read
            for (within, _, site), flows in self._queues.items()
            if within == parent and not self.at_import(site)
            for queue in flows.values()
            for read in queue
            if read.role == "app"
        ]

    def stand_in(self, flow: Flow, kind: str, name: str, site: str, skipped: float) -> Any:
        if kind == "clock":
            last, skipped_then = self._clocks.get(_clock(name), (1000.0, 0.0))
            now = last + _TICK + skipped - skipped_then
            self._clocks[_clock(name)] = now, skipped
            return now if _unit(name) == 1 else int(now * _unit(name))
        noise = hashlib.shake_128(f"{self._seed}/{flow.next_id(f'{site} {name}')}".encode())
        source = name.rpartition("/")[2]
        size = int(found[0]) if (found := re.search(r"(?<=\()\d+", source)) else 16
        if source.startswith("bits"):
            bits = int.from_bytes(noise.digest(size // 8 + 1)) % (1 << size)
            return bits if size <= 53 else f"{bits:x}"
        if source in ("random", "gauss"):
            return (int.from_bytes(noise.digest(7)) >> 3) / 2**53
        if source.startswith(("bytes", "urandom")):
            return noise.hexdigest(size)
        return str(uuid.UUID(bytes=noise.digest(16), version=4))


def _clock(name: str) -> str:
    return "monotonic" if name.startswith("loop.") else name.removesuffix("_ns")


def _unit(name: str) -> int:
    return 10**9 if name == "time" or name.endswith("_ns") else 1
