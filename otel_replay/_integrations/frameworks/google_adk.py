"""Google's Agent Development Kit: tools, code executors, sessions, memory and artifacts."""

import copy
from dataclasses import replace
from typing import Any

from otel_replay._boundaries.framework_tool import Repeats, tool_did
from otel_replay._boundaries.storage import storage
from otel_replay._boundaries.tool_methods import ToolUse, tool_function, tool_method
from otel_replay._patch.declaration import Integration, Target

_SESSIONS = "google.adk.sessions.base_session_service:BaseSessionService"
_FUNCTION = "google.adk.tools.function_tool:FunctionTool"
_GENERATORS = ("_should_run_generator_as_node", "_get_generator_node", "_context_param_name")
_STATE = "google.adk.sessions.state:State"
_MEMORY = "google.adk.memory.base_memory_service:BaseMemoryService"
_ARTIFACTS = "google.adk.artifacts.base_artifact_service:BaseArtifactService"
# Agents and workflows that serve as tools are replayed call by call.
_AGENTS = ("google.adk.tools.agent_tool", "google.adk.tools._node_tool")
# These pass each call on to another service.
_RELAYS = ("BufferedSessionService", "ForwardingArtifactService")


def _tool(tool: Any, /, *, args: Any, tool_context: Any) -> ToolUse | None:
    is_agent = any(base.__module__ in _AGENTS for base in type(tool).__mro__)
    is_node = getattr(tool, "_should_run_generator_as_node", lambda _: False)(tool_context)
    return None if is_agent or is_node else _use(tool, args, tool_context)


def _use(tool: Any, args: Any, tool_context: Any) -> ToolUse:
    state = tool_context.state
    return ToolUse(
        tool.name,
        args,
        call_id=tool_context.function_call_id,
        contexts={"state": tool_context.session.state, "actions": tool_context.actions},
        function=getattr(tool, "func", None),
        repeats=Repeats(id(state), {"read": state.get}),
    )


async def _generator(real: Any, tool: Any, /, *, args_to_call: Any, tool_context: Any) -> Any:
    """It runs as a workflow's node, which gives the run an event for each item."""
    name = tool._context_param_name
    args = {key: value for key, value in args_to_call.items() if key != name}
    node, tool = copy.copy(tool._get_generator_node()), copy.copy(tool)
    node._func = tool_function(
        node._func,
        lambda **given: replace(
            _use(tool, args, given.get(name, tool_context)), call_id=tool_context.function_call_id
        ),
    )
    tool._get_generator_node = lambda: node
    return await real(tool, args_to_call=args_to_call, tool_context=tool_context)


def _read(real: Any, state: Any, /, key: str, value: Any) -> None:
    """A list or dict is saved with the session only if it was seen being read."""
    tool_did(id(state), "read", key)
    real(state, key, value)


def _code(executor: Any, /, invocation_context: Any, code_execution_input: Any) -> ToolUse:
    return ToolUse("execute_code", {"code": code_execution_input.code})


def _event(service: Any, /, session: Any, event: Any) -> Any:
    return {"session_id": session.id, "event": event}


def _events(service: Any, /, session: Any, events: Any) -> Any:
    return {"session_id": session.id, "events": events}


async def _append(real: Any, service: Any, /, session: Any, event: Any) -> None:
    from google.adk.sessions.base_session_service import BaseSessionService

    await BaseSessionService.append_event(service, session, event)
    session.last_update_time = event.timestamp


async def _append_all(real: Any, service: Any, /, session: Any, events: Any) -> None:
    for event in events:
        await _append(real, service, session, event)


def _session(service: Any, /, session: Any) -> Any:
    return {"session_id": session.id, "events": len(session.events)}


def _stores(cls: type) -> bool:
    return cls.__name__ not in ("BaseSessionService", *_RELAYS)


INTEGRATIONS = [
    Integration(
        "google.adk.runners",
        [
            tool_method("google.adk.tools.base_tool:BaseTool.run_async", _tool, subclasses=True),
            Target(f"{_FUNCTION}._run_generator_as_node", _generator),
            Target(f"{_STATE}._take_snapshot", _read, optional=True),
            tool_method(
                "google.adk.code_executors.base_code_executor:BaseCodeExecutor.execute_code",
                _code,
                subclasses=True,
            ),
            *storage(
                _SESSIONS,
                "session",
                "get_session create_session list_sessions delete_session get_user_state",
                where=_stores,
            ),
            *storage(_SESSIONS, "session", {"append_event": _event}, where=_stores, redo=_append),
            *storage(
                _SESSIONS, "session", {"append_events": _events}, where=_stores, redo=_append_all
            ),
            *storage(_MEMORY, "memory", {"add_session_to_memory": _session}),
            *storage(
                _MEMORY, "memory", "search_memory add_events_to_memory add_memory delete_memory"
            ),
            *storage(
                _ARTIFACTS,
                "artifact",
                "save_artifact load_artifact list_artifact_keys delete_artifact list_versions "
                "list_artifact_versions get_artifact_version",
                where=_stores,
            ),
        ],
        versions="google-adk>=2.17,<3",
        in_format_1=False,
        private=[
            *(f"{_FUNCTION}.{name}" for name in _GENERATORS),
            "google.adk.workflow._function_node:FunctionNode._func",
        ],
        acts_past_the_seal=True,
    )
]
