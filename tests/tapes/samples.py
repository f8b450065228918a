"""Where the sample tapes are, and the form in which their events are compared."""

import hashlib
import json
import re
from pathlib import Path

from otel_replay._sources import iter_traces
from otel_replay._sources.loading import choose_run, read_keys
from otel_replay._wire.frames import unpack
from otel_replay._wire.parts import assemble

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


def frames_of(file):
    [spans] = iter_traces(file)
    run = choose_run(spans, None)
    return list(unpack(assemble(run), read_keys(KEY), run.run))


def text_of(file):
    """Its spans without their payload, and that payload unpacked."""
    spans = re.sub(r"[A-Za-z0-9+/=]{100,}", "", file.read_text())
    return "\n".join([spans, *(frame.decode("latin-1") for frame in frames_of(file))])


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
