"""AutoGen: tools, code executors, memory, the model cache, and what agents and teams keep."""

from typing import Any

from otel_replay._boundaries.history import keeps_history
from otel_replay._boundaries.methods import arguments, recorded_method
from otel_replay._boundaries.tool import intercept
from otel_replay._boundaries.tool_methods import ToolUse, tool_method
from otel_replay._patch.declaration import Integration, Target

_CONTEXT = "autogen_core.model_context:ChatCompletionContext"
_EXECUTOR = "autogen_core.code_executor:CodeExecutor"
_TEAMS = "autogen_agentchat.teams._group_chat"
_TURNS = (
    *("_message_thread", "_current_turn"),
    *("_next_speaker_index", "_current_speaker", "_previous_speaker"),
)


def _tool(tool: Any, /, args: Any, cancellation_token: Any, call_id: Any = None) -> ToolUse | None:
    function = getattr(tool, "_func", None) or type(tool).run
    # Handoffs, and agents and teams that serve as tools, are replayed call by call.
    if str(getattr(function, "__module__", "")).startswith("autogen_agentchat."):
        return None
    return ToolUse(tool.name, dict(args), call_id=call_id, function=function)


def _workbench_tool(
    bench: Any,
    /,
    name: str,
    arguments: Any = None,
    cancellation_token: Any = None,
    call_id: Any = None,
) -> ToolUse:
    return ToolUse(name, dict(arguments or {}), call_id=call_id)


def _is_users(cls: type) -> bool:
    return "call_tool" in vars(cls) and not cls.__module__.startswith("autogen_")


def _code(executor: Any, /, code_blocks: Any, *args: Any, **kwargs: Any) -> ToolUse:
    return ToolUse("execute_code_blocks", {"code_blocks": code_blocks})


def _request(*args: Any, cancellation_token: Any = None, **kwargs: Any) -> Any:
    return arguments(*args[:2], **kwargs)  # What may follow is the cancellation token.


def _cached(store: Any, /, key: Any, value: Any) -> Any:
    """`get` has compared the key. A store's SQL may since have got it taken for a secret."""
    return value


async def _list_memory(real: Any, memory: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Other kinds of memory call their own `query` here."""
    memory.content = intercept("memory", "content", lambda: memory.content)
    return await real(memory, *args, **kwargs)


INTEGRATIONS = [
    Integration(
        "autogen_core",
        [
            tool_method("autogen_core.tools:BaseTool.run_json", _tool, subclasses=True),
            tool_method("autogen_core.tools:BaseStreamTool.run_json_stream", _tool),
            tool_method(
                "autogen_core.tools:Workbench.call_tool", _workbench_tool, subclasses=_is_users
            ),
            tool_method(f"{_EXECUTOR}.execute_code_blocks", _code, subclasses=True),
            *(
                recorded_method(f"{_EXECUTOR}.{name}", "executor", subclasses=True)
                for name in ("start", "stop", "restart")
            ),
            *(
                recorded_method(
                    f"autogen_core.memory:Memory.{name}", "memory", _request, subclasses=True
                )
                for name in ("query", "add", "clear")
            ),
            Target("autogen_core.memory:ListMemory.update_context", _list_memory),
            recorded_method("autogen_core:CacheStore.get", "cache", subclasses=True),
            recorded_method("autogen_core:CacheStore.set", "cache", _cached, subclasses=True),
            *keeps_history(_CONTEXT, ["_messages"], "add_message", "save_state"),
        ],
        versions="autogen-core>=0.7,<0.8",
        in_format_1=False,
        private=["autogen_core.tools:FunctionTool._func", f"{_CONTEXT}._messages"],
        acts_past_the_seal=True,
    ),
    Integration(
        "autogen_agentchat.teams",
        [
            *keeps_history(
                f"{_TEAMS}._base_group_chat_manager:BaseGroupChatManager", _TURNS, "on_message_impl"
            ),
            *keeps_history(
                f"{_TEAMS}._chat_agent_container:ChatAgentContainer",
                ["_message_buffer"],
                "on_message_impl",
            ),
        ],
        versions="autogen-agentchat>=0.7,<0.8",
        in_format_1=False,
    ),
]
