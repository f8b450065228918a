"""Says a path or a command as the recording would have, whose folders had other names."""

import os
from collections.abc import Iterator
from typing import Any

from otel_replay._core.tape import Tape
from otel_replay._integrations.process.scratch import Scratch, is_under
from otel_replay._run.entry import Entry
from otel_replay._run.places import places

# A project's data often lies beside its package, or beside the `src` folder above that.
_LEVELS_ABOVE_CODE = 3


class Machine:
    def __init__(self, tape: Tape, entry: Entry) -> None:
        here, there = places(entry.source_file, tape.header["app"]), tape.header.get("places", {})
        pairs = []
        for name in there:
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
        yield path
        for here, there in self._pairs:
            if is_under(path, here):
                yield there + path[len(here) :] or os.sep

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
        return given
