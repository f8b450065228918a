"""Other people's libraries. Each has one file here, with a list called `INTEGRATIONS`.

Those files are all imported, so they must not import their libraries at the top.
"""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import wrapt

from otel_replay._boundaries import standard_library
from otel_replay._patch.declaration import Integration
from otel_replay._patch.registry import REGISTRY
from otel_replay._run import PROCESS, Unwind
from otel_replay._run.log import warn_once
from otel_replay._schedule import hooks

# The module to wait for, and the function here that patches it.
_HOOKS = {
    "agents": "_integrations.frameworks.openai_agents:hook",
    "agents.mcp.server": "_integrations.frameworks.mcp.openai_agents:hook",
    "aiohttp": "_integrations.http.aiohttp:hook",
    "botocore.session": "_integrations.http.botocore:hook",
    "google.genai._api_client": "_integrations.http.google_genai:hook",
    "grpc": "_integrations.http.grpc:hook",
    "httpx": "_integrations.http.httpx:hook",
    "httpx2": "_integrations.http.httpx:hook",
    "langchain_core.tools.base": "_integrations.frameworks.langchain:hook_tools",
    "langchain_core.tracers.event_stream": "_integrations.frameworks.langchain:hook_events",
    "langchain_core.utils.uuid": "_integrations.frameworks.langchain:hook_ids",
    "langgraph.cache.base": "_integrations.frameworks.langgraph:hook_caches",
    "langgraph.checkpoint.base": "_integrations.frameworks.langgraph:hook_checkpointers",
    "langgraph.pregel.main": "_integrations.frameworks.langgraph:hook_streams",
    "langgraph.store.base": "_integrations.frameworks.langgraph:hook_store",
    "langgraph.types": "_integrations.frameworks.langgraph:hook_interrupts",
    "langsmith.client": "_integrations.frameworks.langsmith:hook",
    "litellm": "_integrations.http.litellm:hook",
    "mcp": "_integrations.frameworks.mcp:hook",
    "pydantic_ai": "_integrations.frameworks.pydantic_ai:hook",
    "pydantic_ai.conversation_store": "_integrations.frameworks.pydantic_ai:hook_store",
    "pydantic_ai.mcp": "_integrations.frameworks.mcp.pydantic_ai:hook",
    "requests.models": "_integrations.http.requests:hook",
    "urllib.request": "_integrations.http.http_client:hook",
    "urllib3": "_integrations.http.urllib3:hook",
    "websockets.asyncio.connection": "_integrations.http.websockets:hook",
    "websockets.legacy.protocol": "_integrations.http.websockets:hook",
    "websockets.sync.connection": "_integrations.http.websockets:hook",
}
# Left unhooked, these would run a tool's body or call out past the seal.
_PAST_THE_SEAL = ("agents", "grpc", "langchain_core", "langgraph", "pydantic_ai")
# Applications use these names for modules of their own. The library loads one of these with it.
_TELLTALES = {
    "agents": ("agents.model_settings", "agents.run_context", "agents.run_internal"),
    "mcp": ("mcp.shared", "mcp_types"),
}
_GROUP = "otel_replay.integrations"
_waiting = False


def install(needs: Iterable[str]) -> Callable[[], None]:
    """Turn on every boundary, now or when its library is imported. Gives the way to let go."""
    captures = frozenset(needs)
    global _waiting
    built_in()
    if not _waiting:
        _waiting = True
        for name in _HOOKS:
            wrapt.register_post_import_hook(partial(_hook, name), name)
    REGISTRY.declare([*built_in(), *plugged_in()])
    return REGISTRY.hold(captures)


@cache
def built_in() -> tuple[Integration, ...]:
    names = [each.name for each in pkgutil.walk_packages(__path__, f"{__name__}.")]
    modules = [standard_library, hooks, *map(importlib.import_module, names)]
    found = (each for module in modules for each in getattr(module, "INTEGRATIONS", ()))
    return tuple(dict.fromkeys(found))


@cache
def plugged_in() -> tuple[Integration, ...]:
    return tuple(each for point in entry_points(group=_GROUP) for each in _load(point))


def _load(point: EntryPoint) -> list[Integration]:
    try:
        given = point.load()
        found = list(given) if isinstance(given, list | tuple) else [given]
        if not all(isinstance(each, Integration) for each in found):
            raise TypeError("it must be an Integration or a list of them")
    except Exception as error:
        warn_once(
            f"plug-in {point.name}",
            f"goes on without the plug-in {point.name}, since {point.value} cannot be loaded "
            f"({type(error).__name__}: {error}).",
        )
        return []
    return found


def unsafe_to_replay() -> str:
    """Why this process must not replay, if a library that could act for real is not hooked."""
    notes = [PROCESS.unhooked[name] for name in _PAST_THE_SEAL if name in PROCESS.unhooked]
    notes += [note for each, note in REGISTRY.unhooked().items() if each.acts_past_the_seal]
    return f"{notes[0]} A replay could not stop those calls, so it was refused." if notes else ""


def require(owner: Any, *names: str) -> None:
    """Fail, before anything is patched, for a version that lacks one of these."""
    for name in names:
        getattr(owner, name)


def _hook(name: str, module: ModuleType) -> None:
    """A hook that fails gives one warning and marks each tape. The agent goes on."""
    if name in _TELLTALES and not any(each in sys.modules for each in _TELLTALES[name]):
        return
    file, _, function = _HOOKS[name].partition(":")
    try:
        ours = sys.modules.get(f"otel_replay.{file}")
        if ours is None and file.startswith("_schedule") and find_spec(f"otel_replay.{file}"):
            ours = importlib.import_module(f"otel_replay.{file}")
        if ours is not None and not hasattr(ours, "INTEGRATIONS") and hasattr(ours, function):
            getattr(ours, function)(module)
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
