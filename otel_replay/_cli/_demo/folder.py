"""The files that the demo leaves.

The agent runs from there: inside this package it would count as plumbing, whose clock reads
are not recorded.
"""

import itertools
from importlib.resources import files
from pathlib import Path

FOLDER = Path("otel-replay-demo")
AGENT = FOLDER / "calendar_agent.py"
# A clock read is known by its file's name and its function, so the fixed copy keeps the name.
FIXED_AGENT = FOLDER / "fixed" / AGENT.name
BAD_TAPE = FOLDER / "bad.json"
GOOD_TAPE = FOLDER / "good.json"
ARCHIVE = FOLDER / "runs.jsonl"

BUG = "today = now.astimezone(meeting.start.tzinfo).date()"
FIX = "today = now.date()"


def prepare() -> list[Path]:
    """Write the two agents. Whatever is in the way is moved aside; gives where it is now."""
    source = files(__package__).joinpath(AGENT.name).read_bytes()
    agents = {AGENT: source, FIXED_AGENT: source.replace(BUG.encode(), FIX.encode())}
    edited = [path for path in agents if path.exists() and path.read_bytes() != agents[path]]
    tapes = [path for path in (BAD_TAPE, GOOD_TAPE, ARCHIVE) if path.exists()]
    # Hidden, so that neither pytest nor a search of the folder picks the old files up.
    places = (FOLDER / ".earlier" / str(number) for number in itertools.count(1))
    aside = next(place for place in places if not place.exists())
    moved = []
    for path in edited + tapes:
        target = aside / path.relative_to(FOLDER)
        target.parent.mkdir(parents=True, exist_ok=True)
        moved.append(path.rename(target))
    for path, content in agents.items():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return moved
