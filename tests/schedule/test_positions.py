"""Places rest on the names of some of our own functions, which a rename must not leave behind."""

from pathlib import Path
from types import CodeType

import otel_replay
from otel_replay._schedule import positions

ASYNCIOS = {"Handle._run", "BaseEventLoop._run_once"}


def names_in(code):
    yield code.co_qualname
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def test_the_functions_that_places_go_by_exist():
    root = Path(otel_replay.__file__).parent
    files = [
        file
        for part in ("_schedule", "_boundaries", "_record")
        for file in root.glob(f"{part}/**/*.py")
    ]
    ours = {name for file in files for name in names_in(compile(file.read_bytes(), file, "exec"))}
    wanted = positions._FLOORS | positions._ON_THE_WAY_IN | {"Watcher.note", "Watcher.start_job"}

    assert wanted - ours == ASYNCIOS
