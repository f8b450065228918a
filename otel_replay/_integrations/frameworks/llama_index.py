"""LlamaIndex: tools, a workflow's context, chat stores, memory and retrieval."""

import json
from typing import Any

from otel_replay._boundaries.framework_tool import Repeats, tool_doing
from otel_replay._boundaries.history import keeps_history
from otel_replay._boundaries.rng import draw
from otel_replay._boundaries.storage import storage
from otel_replay._boundaries.tool_methods import ToolUse, gives_call_id, tool_method
from otel_replay._core.values import register_for_now
from otel_replay._core.values.classes import ClassFinder, type_name
from otel_replay._patch.declaration import Effect, Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import outside_the_run

_CORE = "llama_index.core"
_CHAT_STORE = f"{_CORE}.storage.chat_store.base:BaseChatStore"
_CHAT_WRITES = "add_message set_messages delete_messages delete_message delete_last_message"
_CONTEXT = "workflows:Context"
_EFFECTS = ("write_event_to_stream", "send_event")
_VERSIONS = "llama-index-core>=0.14,<0.15"


class _Store:
    """Shows the state as attributes of one object, although each write replaces it."""

    __slots__ = ("_storage",)

    def __init__(self, store: Any) -> None:
        self._storage = store._storage

    @property
    def __dict__(self) -> Any:  # type: ignore[override]
        state = self._storage._record.data
        return state._data if type(state).__name__ == "DictState" else vars(state)


def _tool(tool: Any, /, *args: Any, **kwargs: Any) -> ToolUse:
    ctx = kwargs.pop(getattr(tool, "ctx_param_name", None) or "", None)
    given = {"args": list(args), **kwargs} if args else kwargs
    name, function = tool.metadata.get_name(), getattr(tool, "_real_fn", None)
    if ctx is None:
        return ToolUse(name, given, function=function)
    step = ctx._face._get_step_ctx("A tool")
    return ToolUse(
        name,
        given,
        contexts={"store": _Store(ctx.store), "waits": step.returns.return_values},
        function=function,
        repeats=Repeats(id(ctx), {name: getattr(ctx, name) for name in _EFFECTS}),
    )


def _effect(name: str) -> Target:
    def hook(real: Any, ctx: Any, /, *args: Any, **kwargs: Any) -> Any:
        with tool_doing(id(ctx), name, *args, *kwargs.values()):
            return real(ctx, *args, **kwargs)

    return Target(f"{_CONTEXT}.{name}", hook)


def _run_id(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """It is drawn from `secrets`, but is no key."""
    return draw(caller(), "nanoid", lambda: outside_the_run(real, *args, **kwargs))


def _store_waiters() -> Any:
    """A tool that waits for a person names the class of the answer."""
    from workflows.runtime.types.results import AddWaiter

    return register_for_now(
        AddWaiter,
        lambda waiter: dict(waiter, event_type=type_name(waiter.event_type, {})),
        lambda data: AddWaiter(**data | {"event_type": ClassFinder({}).find(data["event_type"])}),
    )


class _Saved:
    """A context between two runs, in the form that the next run starts from."""

    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx

    @property
    def json(self) -> str:
        face = self._ctx._face
        has_run = type(face).__name__ == "ExternalContext" and not face.is_running
        return json.dumps(face.to_dict()) if has_run else ""

    @json.setter
    def json(self, saved: str) -> None:
        if saved:
            face = self._ctx._face
            type(self._ctx).__init__(self._ctx, face._workflow, json.loads(saved), face._serializer)


def _saved(ctx: Any) -> _Saved | None:
    return None if type(ctx._face).__name__ == "InternalContext" else _Saved(ctx)


def _is_simple(cls: type) -> bool:
    return cls.__name__.startswith("Simple") and cls.__module__.startswith(_CORE)


def _is_outside(cls: type) -> bool:
    return not _is_simple(cls) and not cls.__module__.startswith(_CORE)


def _write_for_real(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A replay writes to the store too, since a context that is saved holds its messages."""
    return real(*args, **kwargs)


def _search(retriever: Any, /, query_bundle: Any) -> Any:
    top, filters = retriever.similarity_top_k, retriever._filters
    return {"query": query_bundle.query_str, "top_k": top, "filters": filters}


INTEGRATIONS = [
    Integration(
        _CORE,
        [
            *(
                tool_method(f"{_CORE}.tools:AsyncBaseTool.{name}", _tool, subclasses=True)
                for name in ("call", "acall")
            ),
            *storage(_CHAT_STORE, "memory", "get_messages get_keys"),
            *storage(_CHAT_STORE, "memory", _CHAT_WRITES, where=_is_simple, redo=_write_for_real),
            *storage(
                _CHAT_STORE,
                "memory",
                f"{_CHAT_WRITES} aget_messages aget_keys async_add_message aset_messages "
                "adelete_messages adelete_message adelete_last_message",
                where=_is_outside,
            ),
            *storage(
                f"{_CORE}.storage.chat_store.base_db:AsyncDBChatStore",
                "memory",
                "get_messages count_messages add_message add_messages set_messages delete_message "
                "delete_messages delete_oldest_messages archive_oldest_messages get_keys",
            ),
            *keeps_history(
                f"{_CORE}.memory:Memory",
                ["session_id"],
                *("aget", "aget_all", "aput", "aput_messages", "aset", "areset"),
            ),
            *keeps_history(f"{_CORE}.memory:FactExtractionMemoryBlock", ["facts"], "aget", "aput"),
            *storage(
                f"{_CORE}.retrievers:VectorIndexRetriever",
                "retriever",
                {"_retrieve": _search, "_aretrieve": _search},
            ),
        ],
        versions=_VERSIONS,
        in_format_1=False,
        private=[
            f"{_CORE}.retrievers:VectorIndexRetriever._filters",
            f"{_CORE}.tools:FunctionTool._real_fn",
        ],
        acts_past_the_seal=True,
    ),
    Integration(
        f"{_CORE}.agent.workflow",
        [
            gives_call_id(f"{_CORE}.agent.workflow:{name}.call_tool", lambda _, ctx, ev: ev.tool_id)
            for name in ("BaseWorkflowAgent", "AgentWorkflow")
        ],
        versions=_VERSIONS,
        in_format_1=False,
    ),
    Integration(
        "workflows",
        [
            *map(_effect, _EFFECTS),
            Target("workflows.utils:_nanoid", _run_id),
            *keeps_history(_CONTEXT, ["json"], "_workflow_run", view=_saved, properties=["store"]),
            Effect("workflows.runtime.types.results:AddWaiter", _store_waiters),
        ],
        versions="llama-index-workflows>=2.26,<3",
        in_format_1=False,
        private=[
            f"{_CONTEXT}._face",
            "workflows.context.pre_context:PreContext._workflow",
            "workflows.context.pre_context:PreContext._serializer",
            "workflows.context.state_store:DictState._data",
            "workflows.context.state_store:StateStoreFacade._storage",
            "workflows.context.internal_context:InternalContext._get_step_ctx",
            "workflows.context.state_store:_InMemoryStateStorage._record",
        ],
        common_name=True,
    ),
]
