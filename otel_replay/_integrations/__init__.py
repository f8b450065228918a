"""Other people's libraries. Each has one file, which is loaded only when the library is."""

import importlib
from functools import partial
from types import ModuleType

import wrapt

from otel_replay._boundaries import standard_library
from otel_replay._run import PROCESS
from otel_replay._run.log import warn_once

# The module to wait for, and the file here whose `hook(module)` patches it.
_HOOKS = {
    "anyio._backends._asyncio": "anyio",
    "httpx": "httpx",
    "httpx2": "httpx",
}
_waiting = False


def install(captures: frozenset[str]) -> None:
    """Turn on every boundary, now or when its library is imported."""
    global _waiting
    standard_library.install(captures)
    if not _waiting:
        _waiting = True
        for module, file in _HOOKS.items():
            wrapt.register_post_import_hook(partial(_hook, file), module)


def _hook(file: str, module: ModuleType) -> None:
    try:
        importlib.import_module(f"{__name__}.{file}").hook(module)
    except Exception as error:
        library = module.__name__.partition(".")[0]
        note = (
            f"This version of {library} cannot be hooked ({type(error).__name__}: {error}), so "
            "its calls are not on the tape. docs/integrations.md lists the versions that can."
        )
        PROCESS.unhooked[library] = note
        warn_once(note, f"goes on without {library}. {note}")
