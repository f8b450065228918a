"""Without a plug-in that the recording had, its library's calls and tools would run for real."""

import sys
from importlib.util import find_spec

from otel_replay._core.tape import Tape
from otel_replay._integrations import built_in, plugged_in


def lacking_plug_in(tape: Tape) -> str:
    """Why this process must not replay the tape, if that is so."""
    covered = {each.module for each in (*built_in(), *plugged_in())}
    for module in tape.header.get("plug_ins", ()):
        # Looking for a top-level name imports nothing, which matters since the tape gave it.
        library = module.partition(".")[0]
        if module not in covered and (library in sys.modules or find_spec(library)):
            return (
                f"The run was recorded with an otel-replay plug-in for {module}, and none is "
                "loaded here. A replay could not stop that library's calls, so it was refused. "
                "Install the plug-in that production has."
            )
    return ""
