"""Where the sample tapes are, and the form in which their events are compared."""

import hashlib
import json
from pathlib import Path

V1 = Path(__file__).parent / "v1"
KEY = V1 / "sample-only.key"
NEWEST = 2
STORED = [
    (path.name.partition(".")[0], version)
    for version in range(1, NEWEST + 1)
    for path in sorted(V1.with_name(f"v{version}").glob("*.expected.json"))
]


def tape_file(name, version=1):
    return V1.with_name(f"v{version}") / f"{name}.json"


def expected_file(name, version=1):
    return tape_file(name, version).with_suffix(".expected.json")


def listed(tape):
    return [
        [
            event.kind,
            event.name,
            event.parent,
            *map(_short, (event.input, event.output, event.error)),
        ]
        for event in tape.events
    ]


def _short(data):
    text = json.dumps(data)
    return data if len(text) <= 400 else {"sha256": hashlib.sha256(text.encode()).hexdigest()}
