"""tiktoken. It downloads a vocabulary once per process, which is no part of a run.

A vocabulary is too large for a tape. So the tape keeps what it answered, as far as there is room,
and a replay loads this machine's copy only for the rest.
"""

import functools
import hashlib
import os
import sys
from typing import Any

from otel_replay._boundaries.clients import Client, by_name
from otel_replay._boundaries.off_tape import off_tape
from otel_replay._boundaries.outside import reach
from otel_replay._core.calls import Look
from otel_replay._core.errors import ignoring
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import at_boundary, ordered

_TOKENIZER = Client("tokenizer", "files")
# Read now, since a replay gets a temporary folder of its own.
_caches = {os.path.join(os.environ.get("TMPDIR") or "/tmp", "data-gym-cache")}
_CURE = (
    "tiktoken needs a vocabulary that is not on this machine, for a text that is not on the tape. "
    "Load it once outside a replay, with tiktoken.get_encoding(NAME), or set TIKTOKEN_CACHE_DIR to "
    "a folder that has it."
)


def _asked(name: str, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    flow = ordered()
    given = flow and _TOKENIZER.taped() and by_name(real.__wrapped__, args, kwargs)
    if flow is None or not given:
        return real(*args, **kwargs)
    look = Look(_TOKENIZER.kind, name, {"encoding": given.pop("self").name, **given}, spare=True)
    return flow.run.look(flow, look, lambda: real(*args, **kwargs))


def _not_loaded(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    registry = sys.modules["tiktoken.registry"]
    name = next(iter([*args, *kwargs.values()]), None)
    if name not in registry.list_encoding_names() or name in registry.ENCODINGS:
        return real(*args, **kwargs)
    # LlamaIndex points this at its own copy, but only until this call returns.
    with off_tape():
        _caches.update(filter(None, [os.environ.get("TIKTOKEN_CACHE_DIR")]))

    def load(encoding: Any, attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        with off_tape():
            return getattr(real(name), attribute)

    return object.__new__(
        type("Encoding", (registry.Encoding,), {"name": name, "__getattr__": load})
    )


def _not_downloaded(real: Any, blobpath: str) -> Any:
    if "://" not in blobpath:
        return real(blobpath)
    for folder in _caches.copy():
        cached = os.path.join(folder, hashlib.sha1(blobpath.encode()).hexdigest())
        with ignoring(OSError), open(cached, "rb") as file:
            return file.read()
    if flow := at_boundary():
        flow.run.note(_CURE)
    reach(lambda: f"tiktoken's download of {blobpath}", sys._getframe())
    return real(blobpath)


INTEGRATIONS = [
    Integration(
        "tiktoken",
        [
            _TOKENIZER.upkeep("tiktoken.registry:get_encoding", _not_loaded),
            _TOKENIZER.upkeep("tiktoken.load:read_file_cached"),
            _TOKENIZER.upkeep("tiktoken.load:read_file", _not_downloaded),
            *(
                Target(f"tiktoken.core:Encoding.{name}", functools.partial(_asked, name))
                for name in ("encode", "encode_ordinary", "decode")
            ),
        ],
        versions="tiktoken>=0.7,<1",
        needs=["files"],
    )
]
