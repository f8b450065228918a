"""Agno: tools, databases, knowledge, and the caches of tools and models.

The boundary is a tool's own function, below its hooks and its cache, which replay runs for real.
"""

import inspect
from contextvars import ContextVar
from functools import partial
from typing import Any

from otel_replay._boundaries.history import keeps_history
from otel_replay._boundaries.off_tape import kept_off, nothing
from otel_replay._boundaries.results import stored_without
from otel_replay._boundaries.storage import storage, whole_storage
from otel_replay._boundaries.tool_methods import ToolUse, tool_function
from otel_replay._patch.declaration import Change, Integration, Target
from otel_replay._run.setting import setting

_CALL: ContextVar[Any] = ContextVar("otel_replay_agno_call", default=None)
_FUNCTION = "agno.tools.function:Function"


def _use(*args: Any, **kwargs: Any) -> ToolUse | None:
    if (call := _CALL.get()) is None:
        return None
    function, context = call.function, call.function._run_context
    names = ("session_state", "dependencies", "metadata")
    own = getattr(function._agent or function._team, "session_state", None)
    return ToolUse(
        function.name,
        call.arguments or {},
        call_id=call.call_id,
        contexts={name: getattr(context, name, None) for name in names} | {"own state": own},
        function=inspect.unwrap(function.entrypoint),
    )


def _executing(call: Any) -> setting:
    function = call.function
    # Agno's own functions, such as delegation to a member, are replayed call by call.
    module = str(getattr(inspect.unwrap(function.entrypoint), "__module__", ""))
    is_tool = module.startswith("agno.tools.") or not module.startswith("agno.")
    if is_tool and function.entrypoint:
        function.entrypoint = tool_function(function.entrypoint, _use)
    return setting(_CALL, call)


def _execute(real: Any, call: Any, /) -> Any:
    with _executing(call):
        return real(call)


async def _aexecute(real: Any, call: Any, /) -> Any:
    with _executing(call):
        return await real(call)


def _session(db: Any, /, session: Any, *args: Any, **kwargs: Any) -> Any:
    """Its runs are saved one by one, and would repeat the whole history here."""
    return {name: value for name, value in vars(session).items() if name != "runs"}


def _ids(path: str, *more: str) -> list[Change]:
    """An id that was not given is made up in the first run, and kept."""
    kept = ("id", "session_id", "_cached_session", "_workflow_session")
    methods = ("run", "arun", "continue_run", "acontinue_run", "print_response", "aprint_response")
    return keeps_history(path, kept, *methods, "set_id", *more)


_TOOL_CACHE = ("_get_cached_result", "_get_cache_file_path", "_save_to_cache")

_integration = partial(Integration, versions="agno>=3.1,<4", in_format_1=False)

INTEGRATIONS = [
    _integration(
        "agno.models.base",
        [
            Target(f"{_FUNCTION}Call.execute", _execute),
            Target(f"{_FUNCTION}Call.aexecute", _aexecute),
            *storage(_FUNCTION, "cache", dict.fromkeys(_TOOL_CACHE, lambda f, *_: f.name)),
            *storage("agno.models.base:Model", "cache", "_get_cached_model_response"),
            *storage(
                "agno.models.base:Model",
                "cache",
                {
                    "_save_model_response_to_cache": nothing,
                    "_save_streaming_responses_to_cache": nothing,
                },
            ),
            stored_without("agno.utils.timer:Timer"),
        ],
        private=[f"{_FUNCTION}.{name}" for name in ("_run_context", "_agent", "_team")],
        acts_past_the_seal=True,
    ),
    _integration(
        "agno.agent",
        _ids("agno.agent.agent:Agent", "agno.agent._init:set_id"),
    ),
    _integration("agno.team", _ids("agno.team.team:Team")),
    _integration(
        "agno.workflow",
        _ids("agno.workflow.workflow:Workflow"),
    ),
    _integration(
        "agno.db.base",
        [
            whole_storage(
                f"agno.db.base:{name}", "session", {"upsert_session": _session}, but=["to_dict"]
            )
            for name in ("BaseDb", "AsyncBaseDb")
        ],
    ),
    _integration(
        "agno.vectordb.base",
        storage(
            "agno.vectordb.base:VectorDb",
            "knowledge",
            "search async_search insert async_insert upsert async_upsert exists async_exists "
            "create async_create content_hash_exists",
        ),
    ),
    _integration(
        "agno.api.api",
        kept_off("agno.api.api:Api", "post_in_background"),
    ),
]
