"""Translates this machine's paths into the recorded machine's, whose folders had other names."""

import os
import re
from collections.abc import Iterator
from typing import Any

from otel_replay._core.tape import Tape
from otel_replay._integrations.process.scratch import Scratch, is_under
from otel_replay._run.entry import Entry
from otel_replay._run.places import places

# A project's data often lies beside its package, or beside the `src` folder above that.
_LEVELS_ABOVE_CODE = 3


class RecordedPaths:
    def __init__(self, tape: Tape, entry: Entry) -> None:
        here, there = places(entry.source_file, tape.header["app"]), tape.header.get("places", {})
        pairs = []
        self._pid = re.compile(rf"(?<!\d){here.pop('pid')}(?!\d)"), there.get("pid", "")
        self._packages = [
            folder
            for name, folder in here.items()
            if name.startswith("code") and os.path.exists(os.path.join(folder, "__init__.py"))
        ]
        for name in there.keys() - {"pid"}:
            mine = here.get(name, here.get("code", "") if name.startswith("code") else "")
            theirs = there[name]
            for _ in range(1 + _LEVELS_ABOVE_CODE * name.startswith("code")):
                pairs.append((mine, theirs))
                mine, theirs = os.path.dirname(mine), os.path.dirname(theirs)
        if Scratch.current and "temp" in there:
            pairs.append((Scratch.current.system_temporary, there["temp"]))
        pairs += [(os.path.realpath(mine), theirs) for mine, theirs in pairs if mine]
        found = {(a.rstrip(os.sep), b.rstrip(os.sep)) for a, b in pairs if a != b}
        self._pairs = sorted((p for p in found if p[0]), key=lambda p: (-len(p[0]), -len(p[1])))

    def spellings(self, path: str) -> Iterator[str]:
        """Each name that this path may have on the tape, its own first."""
        for each in dict.fromkeys([path, self._with_recorded_pid(path)]):
            yield each
            for here, there in self._pairs:
                if is_under(each, here):
                    yield there + each[len(here) :] or os.sep

    def is_in_a_package(self, path: str) -> bool:
        return any(is_under(os.path.abspath(path), folder) for folder in self._packages)

    def _with_recorded_pid(self, text: str) -> str:
        own, recorded = self._pid
        return own.sub(recorded, text) if recorded.isdigit() else text

    def like(self, given: Any, recorded: Any) -> Any:
        """`given`, with the recorded names of the folders that `recorded` mentions."""
        if isinstance(given, dict) and isinstance(recorded, dict):
            return {key: self.like(value, recorded.get(key)) for key, value in given.items()}
        if not (isinstance(given, str) and isinstance(recorded, str)):
            return given
        if recorded in self.spellings(given):
            return recorded
        for here, there in self._pairs:
            if there and there in recorded and here not in recorded:
                given = given.replace(here, there)
        return recorded if self._with_recorded_pid(given) == recorded else given
