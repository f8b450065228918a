"""Microsoft Agent Framework: tools, sessions, history providers and workflow checkpoints."""

from typing import Any

from otel_replay._boundaries.history import keeps_history
from otel_replay._boundaries.results import stored_without
from otel_replay._boundaries.storage import storage
from otel_replay._boundaries.tool_methods import ToolUse, tool_method
from otel_replay._patch.declaration import Integration

_SESSION = ("state", "_session_id", "service_session_id")
_DATA = ("Content", "Message", "AgentResponse", "AgentResponseUpdate", "ChatResponse")
# The last repeats the tools' schemas, and says whether this process has changed one yet.
_NOT_DATA = (
    "raw_representation",
    "_response_format",
    "additional_properties.agent_framework.evaluation",
)
_CHECKPOINTS = ("CheckpointStorage", "InMemoryCheckpointStorage", "FileCheckpointStorage")


def _tool(
    tool: Any,
    /,
    *,
    arguments: Any = None,
    context: Any = None,
    tool_call_id: Any = None,
    **more: Any,
) -> ToolUse | None:
    if getattr(tool, "_wrapped_agent", None):  # It is replayed call by call.
        return None
    state = getattr(getattr(context, "session", None), "state", None)
    contexts = getattr(context, "kwargs", {}) | {"session": state}
    given = getattr(context, "arguments", more) if arguments is None else arguments
    return ToolUse(
        tool.name, dict(given), call_id=tool_call_id, contexts=contexts, function=tool.func
    )


def _read(provider: Any, /, session_id: Any, **more: Any) -> Any:
    return {"session_id": session_id}


def _saved(provider: Any, /, session_id: Any, messages: Any, **more: Any) -> Any:
    return {"session_id": session_id, "messages": messages}


def _is_outside(cls: type) -> bool:
    """The others keep their messages in the session."""
    return not any(base.__name__ == "InMemoryHistoryProvider" for base in cls.__mro__)


INTEGRATIONS = [
    Integration(
        "agent_framework",
        [
            tool_method("agent_framework:FunctionTool.invoke", _tool, subclasses=True),
            *keeps_history(
                "agent_framework:AgentSession",
                _SESSION,
                "agent_framework:Agent.run",
                argument="session",
            ),
            *keeps_history(
                "agent_framework:AgentExecutor", ["_cache", "_full_conversation"], "execute"
            ),
            *storage(
                "agent_framework:HistoryProvider",
                "memory",
                {"get_messages": _read, "save_messages": _saved},
                where=_is_outside,
            ),
            *storage("agent_framework:SessionStore", "session", "get set delete"),
            *(
                change
                for name in _CHECKPOINTS
                for change in storage(
                    f"agent_framework:{name}",
                    "checkpointer",
                    "save load list_checkpoints delete get_latest list_checkpoint_ids",
                )
            ),
            *(
                stored_without(f"agent_framework:{name}", *_NOT_DATA)
                for name in (*_DATA, "AgentSession", "WorkflowEvent")
            ),
            # Spans are not made on replay.
            stored_without("agent_framework:WorkflowMessage", "trace_contexts", "source_span_ids"),
        ],
        versions="agent-framework-core>=1.26,<2",
        in_format_1=False,
        private=[
            "agent_framework:AgentSession._session_id",
            "agent_framework:FunctionTool._wrapped_agent?",
        ],
        acts_past_the_seal=True,
    )
]
