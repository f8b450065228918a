"""CrewAI: tools, memory, knowledge, the tool cache, and the saved state of flows."""

from functools import partial
from typing import Any

from otel_replay._boundaries.off_tape import housekeeping, kept_off
from otel_replay._boundaries.storage import storage
from otel_replay._boundaries.tool_methods import ToolUse, gives_call_id, tool_method
from otel_replay._patch.declaration import Integration, Target

_OUTPUTS = "crewai.memory.storage.kickoff_task_outputs_storage:KickoffTaskOutputsSQLiteStorage"
_LANCE = "crewai.memory.storage.lancedb_storage"


def _use(tool: Any, given: Any) -> ToolUse | None:
    from crewai.utilities.string_utils import sanitize_tool_name

    own = getattr(tool, "_original_tool", None) or tool
    # Work that is delegated to another agent is replayed call by call.
    if type(own).__name__ in ("DelegateWorkTool", "AskQuestionTool"):
        return None
    return ToolUse(
        sanitize_tool_name(tool.name),
        given,
        contexts={"tool": own} if own.max_usage_count else {},
        function=getattr(own, "func", None) or own._run,
    )


def _run(tool: Any, /, *args: Any, **kwargs: Any) -> ToolUse | None:
    return _use(tool, {"args": list(args), **kwargs} if args else kwargs)


def _invoke(tool: Any, /, input: Any, *args: Any, **kwargs: Any) -> ToolUse | None:
    return _use(tool, input)


def _call_id(call: Any) -> Any:
    from crewai.utilities.agent_utils import extract_tool_call_info

    return (extract_tool_call_info(call) or [None])[0]


_integration = partial(Integration, versions="crewai>=1.15,<2", in_format_1=False)

INTEGRATIONS = [
    _integration(
        "crewai",
        [
            *(
                tool_method(f"crewai.tools:BaseTool.{name}", _run, subclasses=True)
                for name in ("run", "arun")
            ),
            *(
                tool_method(f"crewai.tools.structured_tool:CrewStructuredTool.{name}", _invoke)
                for name in ("invoke", "ainvoke")
            ),
            gives_call_id(
                "crewai.agents.agent_executor:AgentExecutor._execute_single_native_tool_call",
                lambda executor, tool_call: _call_id(tool_call),
            ),
            gives_call_id(
                "crewai.utilities.agent_utils:execute_single_native_tool_call",
                lambda tool_call, **more: _call_id(tool_call),
            ),
            *storage("crewai.agents.cache.cache_handler:CacheHandler", "cache", "read"),
            *storage(
                "crewai.knowledge.storage.base_knowledge_storage:BaseKnowledgeStorage",
                "knowledge",
                "search asearch save asave reset areset",
            ),
            *storage(
                "crewai.flow.persistence.base:FlowPersistence",
                "session",
                "load_state save_state load_pending_feedback save_pending_feedback "
                "clear_pending_feedback",
            ),
            # A model counts the tokens of earlier runs, and of calls that replay skips.
            *storage("crewai.llms.base_llm:BaseLLM", "memory", "get_token_usage_summary"),
            Target("crewai_core.project:get_project_id", housekeeping(), "kept off the tape"),
            # Each crew logs its outputs in the home folder, for CrewAI's own `replay` command.
            *kept_off(_OUTPUTS, "__init__", "add", "update", "delete_all"),
            *storage(_OUTPUTS, "session", "load"),
        ],
        private=[
            "crewai.tools:BaseTool._run",
            "crewai.tools.structured_tool:CrewStructuredTool._original_tool",
        ],
        acts_past_the_seal=True,
    ),
    _integration(
        "crewai.memory.unified_memory",
        storage(
            "crewai.memory.unified_memory:Memory",
            "memory",
            "recall remember remember_many extract_memories drain_writes forget update reset "
            "reset_all list_scopes list_records list_categories info tree",
        ),
        acts_past_the_seal=True,
    ),
    _integration(
        _LANCE,
        kept_off(f"{_LANCE}:LanceDBStorage", "__init__"),
    ),
]
