"""Microsoft Agent Framework: tools, sessions, history providers and workflow checkpoints."""

import gc
from functools import partial
from types import FunctionType
from typing import Any

from otel_replay._boundaries.framework_tool import Repeats, tool_did
from otel_replay._boundaries.history import keeps_history
from otel_replay._boundaries.results import stored_without
from otel_replay._boundaries.storage import storage
from otel_replay._boundaries.tool_methods import ToolUse, tool_method
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import at_boundary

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
    offered = getattr(context, "tools", None)
    return ToolUse(
        tool.name,
        dict(given),
        call_id=tool_call_id,
        contexts=contexts,
        function=tool.func,
        repeats=Repeats(id(offered), {"offer": partial(_offer, context, type(tool))}),
    )


def _changing_tools(real: Any, context: Any, /, *args: Any, **kwargs: Any) -> Any:
    before = list(context.tools or ())
    result = real(context, *args, **kwargs)
    were, are = set(map(id, before)), set(map(id, context.tools))
    added = [_reference(each) for each in context.tools if id(each) not in were]
    removed = [_reference(each) for each in before if id(each) not in are]
    tool_did(id(context.tools), "offer", added, removed)
    return result


def _reference(tool: Any) -> Any:
    """Code cannot be stored, so a tool is named. A hosted tool is a dict, and stays one."""
    if isinstance(tool, dict):
        return tool
    return [getattr(tool, "name", None), *_place_of(getattr(tool, "func", None))]


def _place_of(function: Any) -> list[Any]:
    return [getattr(function, name, None) for name in ("__qualname__", "__module__")]


def _offer(context: Any, cls: type, added: list[Any], removed: list[Any]) -> None:
    """Repeats a change to the tools that the model is offered. Its next request compares them."""
    context.tools[:] = [each for each in context.tools if _reference(each) not in removed]
    base = next(each for each in reversed(cls.__mro__) if each.__name__ == "FunctionTool")
    for reference in added:
        if reference in map(_reference, context.tools):
            continue
        if (
            found := reference if isinstance(reference, dict) else _find(base, *reference)
        ) is not None:
            context.add_tools([found])
        elif flow := at_boundary():
            flow.run.note(
                f"A tool added the tool {reference[0]}, which this process has not built. Build it "
                "outside the tool that adds it, whose body does not run on replay."
            )


def _find(base: type, name: str, qualname: str, module: str) -> Any:
    """Among what is loaded, wherever the application keeps it: the tool, or else its function."""
    found = []
    for each in gc.get_objects():
        if type(each) is FunctionType and each.__qualname__ == qualname:
            found.append((False, each.__module__ == module, each))
        elif issubclass(type(each), base) and _reference(each)[:2] == [name, qualname]:
            found.append((True, _place_of(each.func)[1] == module, each))
    # The module only decides between namesakes, since a script may be replayed by its name.
    return max(found, key=lambda each: (each[1], each[0]))[2] if found else None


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
            *(
                Target(
                    f"agent_framework:FunctionInvocationContext.{name}",
                    _changing_tools,
                    optional=True,
                )
                for name in ("add_tools", "remove_tools")
            ),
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
