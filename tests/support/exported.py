"""All the text in a tape file, for proving that a secret is nowhere in it."""

import base64
import re

from otel_replay._sources import iter_traces
from otel_replay._wire.frames import unpack
from otel_replay._wire.parts import assemble, find_runs
from otel_replay._wire.reader import read_tape

# Ids, times and the packed payload are random text, in which a short secret can turn up by chance.
_RANDOM = re.compile(
    r'"(?:traceId|spanId|parentSpanId|\w*[tT]imeUnixNano)": ?"?\w*'
    r'|"otel_replay\.(?:data\.\d+|part)", ?"value": ?\{"stringValue": ?"[^"]*'
)


def everything_in(file, keys=()):
    """The spans as exported, each run's journal, and each event with its chunks joined."""
    texts = [_RANDOM.sub("", file.read_text("latin-1"))]
    for run in (run for trace in iter_traces(file) for run in find_runs(trace)):
        journal = b"".join(unpack(assemble(run), keys, run.run))
        binary = map(base64.b64decode, re.findall(rb'"base64":"([^"]*)"', journal))
        texts += [each.decode("latin-1") for each in (journal, *binary)]
        texts += [repr((event.input, event.output)) for event in read_tape(run, keys).events]
    return "\n".join(texts)
