"""Other people's libraries. Each has one file, which is loaded only when the library is."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import wrapt

from otel_replay._boundaries import standard_library
from otel_replay._run import PROCESS, Unwind
from otel_replay._run.log import warn_once

# The module to wait for, and the file here whose `hook(module)` patches it.
_HOOKS = {
    "agents": "openai_agents",
    "agents.mcp.server": "mcp.openai_agents",
    "aiohttp": "aiohttp",
    "anyio._backends._asyncio": "anyio",
    "botocore.session": "botocore",
    "google.genai._api_client": "google_genai",
    "grpc": "grpc",
    "httpx": "httpx",
    "httpx2": "httpx",
    "langchain_core": "langchain",
    "langgraph.cache.base": "langgraph",
    "langgraph.checkpoint.base": "langgraph",
    "langgraph.pregel.main": "langgraph",
    "langgraph.store.base": "langgraph",
    "langgraph.types": "langgraph",
    "langsmith.client": "langchain",
    "litellm": "litellm",
    "mcp": "mcp",
    "pydantic_ai": "pydantic_ai",
    "pydantic_ai.mcp": "mcp.pydantic_ai",
    "requests.models": "requests",
    "urllib.request": "http_client",
    "urllib3": "urllib3",
    "websockets.asyncio.connection": "websockets",
    "websockets.legacy.protocol": "websockets",
    "websockets.sync.connection": "websockets",
}
# Left unhooked, these would run a tool's body or call out past the seal.
_PAST_THE_SEAL = ("agents", "grpc", "langchain_core", "langgraph", "pydantic_ai")
# Applications use these names for modules of their own. The library loads one of these with it.
_TELLTALES = {
    "agents": ("agents.model_settings", "agents.run_context", "agents.run_internal"),
    "mcp": ("mcp.shared", "mcp_types"),
}
_waiting = False


def install(captures: frozenset[str]) -> None:
    """Turn on every boundary, now or when its library is imported."""
    global _waiting
    standard_library.install(captures)
    if not _waiting:
        _waiting = True
        for module, file in _HOOKS.items():
            when_imported(module, partial(_hook, file))


def unsafe_to_replay() -> str:
    """Why this process must not replay, if a library that could act for real is not hooked."""
    notes = [PROCESS.unhooked[name] for name in _PAST_THE_SEAL if name in PROCESS.unhooked]
    return f"{notes[0]} A replay could not stop those calls, so it was refused." if notes else ""


def _hook(file: str, module: ModuleType) -> None:
    telltales = _TELLTALES.get(module.__name__)
    if telltales is None or any(name in sys.modules for name in telltales):
        importlib.import_module(f"{__name__}.{file}").hook(module)


def when_imported(name: str, hook: Callable[[Any], object]) -> None:
    """A hook that fails gives one warning and marks each tape. The agent goes on."""

    def guarded(module: ModuleType) -> None:
        try:
            hook(module)
        except Exception as error:
            library = name.partition(".")[0]
            note = (
                f"This version of {library} cannot be hooked ({type(error).__name__}: {error}), so "
                "its calls are not on the tape. docs/integrations.md lists the versions that can."
            )
            PROCESS.unhooked.setdefault(library, note)
            warn_once(library, f"goes on without {library}. {note}")
            if PROCESS.seal is not None and library in _PAST_THE_SEAL:
                raise Unwind from None  # The replayed code imports it just now.

    wrapt.register_post_import_hook(guarded, name)
