"""Differences in reads and delays, which `--ignore` can turn from divergences into changes."""

from collections.abc import Callable, Container
from types import FrameType

from otel_replay._core.divergence import Divergence
from otel_replay._replay import explain
from otel_replay._replay.verdict import Verdict


class Tolerance:
    def __init__(
        self, verdict: Verdict, ignored: Container[str], find_frame: Callable[[], FrameType | None]
    ) -> None:
        self._verdict, self._ignored, self._find_frame = verdict, ignored, find_frame
        self._doubts: list[tuple[str, Divergence, Callable[[], bool]]] = []

    def judge(self, kind: str, divergence: Divergence, holds: Callable[[], bool] | None) -> None:
        """With `holds`, only the run's end can tell whether anything is amiss."""
        if holds is not None:
            divergence.location = explain.location(self._find_frame())
            self._doubts.append((kind, divergence, holds))
        elif not self._lets_pass(kind, divergence):
            self._verdict.diverge(divergence)

    def settle_doubts(self) -> None:
        for kind, divergence, holds in self._doubts[:]:
            if holds() and not self._lets_pass(kind, divergence):
                self._verdict.diverged(divergence, is_placed=True)

    def _lets_pass(self, kind: str, divergence: Divergence) -> bool:
        if kind not in self._ignored:
            divergence.causes.append(f"To go on past this, as an altered run: --ignore {kind}.")
            return False
        found = (each.in_words() for each in divergence.differences)
        self._verdict.change("; ".join(found) or divergence.message.rstrip("."))
        return True
