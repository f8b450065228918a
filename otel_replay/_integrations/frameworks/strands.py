"""Strands Agents: tools, sessions, storage, and what an agent keeps between runs."""

from functools import partial
from typing import Any

from otel_replay._boundaries.history import keeps_history
from otel_replay._boundaries.results import stored_in_part
from otel_replay._boundaries.storage import storage
from otel_replay._boundaries.tool_methods import ToolUse, tool_method
from otel_replay._patch.declaration import Integration

_STATE = "strands.types.json_dict:JSONSerializableDict"
_MANAGER = "strands.session.repository_session_manager:RepositorySessionManager"
_STORAGES = (
    *("storage:Storage", "in_memory_storage:InMemoryStorage"),
    *("local_file_storage:LocalFileStorage", "s3_storage:S3Storage"),
)
# Other agents are replayed call by call, and structured output only validates.
_NOT_TOOLS = (
    *("strands.agent.", "strands.multiagent.", "strands.tools.structured_output."),
    *(f"strands.vended_tools.{name}" for name in ("subagent", "graph", "swarm")),
)
_KEPT = (
    *("messages", "_interrupt_state", "_model_state"),
    "conversation_manager.removed_message_count",
    "conversation_manager._summary_message",
)
_SYNCED = ("_latest_agent_message", "_last_synced_internal_state", "_held_records")


def _tool(tool: Any, /, tool_use: Any, invocation_state: Any, **more: Any) -> ToolUse | None:
    function = getattr(tool, "_tool_func", None)
    if str(getattr(function or type(tool), "__module__", "")).startswith(_NOT_TOOLS):
        return None
    state = getattr(invocation_state.get("agent"), "state", None)
    return ToolUse(
        tool.tool_name,
        tool_use.get("input"),
        call_id=tool_use.get("toolUseId"),
        contexts={"state": state, "invocation_state": invocation_state},
        function=function,
    )


_integration = partial(Integration, versions="strands-agents>=1.70,<2", in_format_1=False)

INTEGRATIONS = [
    _integration(
        "strands",
        [
            tool_method("strands.types.tools:AgentTool.stream", _tool, subclasses=True),
            *keeps_history("strands:Agent", _KEPT, "stream_async", properties=["tool"]),
            *keeps_history(_STATE, ["_data", "_version"], "get", "set", "delete", "_get_version"),
            *keeps_history(_MANAGER, _SYNCED, "append_message", "sync_agent"),
            *storage(
                "strands.session.session_repository:SessionRepository",
                "session",
                "read_session create_session read_agent create_agent update_agent read_message "
                "create_message update_message list_messages read_multi_agent create_multi_agent "
                "update_multi_agent",
            ),
            *(
                change
                for name in _STORAGES
                for change in storage(
                    f"strands.storage.{name}", "storage", "read write delete list search"
                )
            ),
            # The rest is metrics, which add up over all of an agent's runs.
            stored_in_part(
                "strands.agent:AgentResult",
                *("stop_reason", "message", "state", "interrupts", "structured_output"),
            ),
        ],
        private=[
            "strands.tools.decorator:DecoratedFunctionTool._tool_func",
            *(f"{_STATE}.{name}" for name in ("_data", "_version")),
            f"{_MANAGER}._latest_agent_message",
        ],
        acts_past_the_seal=True,
    ),
    _integration(
        "strands.multiagent",
        [
            stored_in_part("strands.multiagent.base:NodeResult", "status", "result", "interrupts"),
            stored_in_part(
                "strands.multiagent.base:MultiAgentResult",
                *("status", "results", "interrupts", "execution_count"),
                subclasses=True,
            ),
        ],
    ),
]
