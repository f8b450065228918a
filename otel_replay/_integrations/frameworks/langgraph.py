"""LangGraph: checkpointers, stores, the node cache, checkpoint ids, and what tools stream.

Its tools are LangChain's.
"""

from typing import Any

from otel_replay._boundaries.framework_tool import outlet, tool_did
from otel_replay._boundaries.off_tape import nothing
from otel_replay._boundaries.rng import uuid_through_tape
from otel_replay._boundaries.stores import Describe, arguments, hook_stores
from otel_replay._core.values import register_type
from otel_replay._integrations import require
from otel_replay._patch.rebinding import rebind, replace_function, replace_method
from otel_replay._run import ordered


def _with_async(methods: dict[str, Describe]) -> dict[str, Describe]:
    return methods | {f"a{name}": describe for name, describe in methods.items()}


def _place(saver: Any, config: Any, **more: Any) -> dict[str, Any]:
    """Which checkpoint is meant. The rest of a config is callbacks and the machine's settings."""
    configurable = (config or {}).get("configurable", {})
    keys = ("thread_id", "checkpoint_ns", "checkpoint_id")
    return {key: configurable[key] for key in keys if configurable.get(key)} | more


def _listing(saver: Any, config: Any, *, before: Any = None, **more: Any) -> Any:
    return _place(saver, config, before=before and _place(saver, before), **more)


def _checkpoint(saver: Any, config: Any, checkpoint: Any, metadata: Any, *_: Any, **__: Any) -> Any:
    # Its values are the sum of writes that were compared, and would repeat the whole history.
    return _place(saver, config, step=metadata.get("step"))


def _writes(saver: Any, config: Any, writes: Any, *_: Any, **__: Any) -> Any:
    return _place(saver, config, writes=[list(write) for write in writes])


def hook_checkpointers(module: Any) -> None:
    base = module.BaseCheckpointSaver
    require(base, "get_tuple", "put", "put_writes", "aget_tuple", "aput", "aput_writes")
    require(module.id, "uuid6")
    methods: dict[str, Describe] = {
        **dict.fromkeys(("get_tuple", "get_transcript", "get_delta_channel_history"), _place),
        **dict.fromkeys(("delete_thread", "delete_for_runs", "copy_thread", "prune"), arguments),
        "list": _listing,
        "put": _checkpoint,
        "put_writes": _writes,
        "setup": nothing,
    }
    hook_stores(base, "checkpointer", _with_async(methods))
    # It never goes below the last id that the process made, for whichever run.
    replace_function(module.id, "uuid6", uuid_through_tape)
    rebind()


def _operations(store: Any, ops: Any) -> Any:
    return list(ops) if isinstance(ops, list | tuple) else None  # An iterator can be read once.


def hook_store(module: Any) -> None:
    require(module.BaseStore, "batch", "abatch")
    require(module, "Item", "SearchItem")
    methods: dict[str, Describe] = {"batch": _operations, "setup": nothing}
    methods |= dict.fromkeys(("get", "search", "put", "delete", "list_namespaces"), arguments)
    hook_stores(module.BaseStore, "store", _with_async(methods))
    fields = ("namespace", "key", "value", "created_at", "updated_at")
    _register(module.Item, fields)
    _register(module.SearchItem, (*fields, "score"))


def _register(cls: type, fields: tuple[str, ...]) -> None:
    register_type(
        cls, lambda item: {name: getattr(item, name) for name in fields}, lambda data: cls(**data)
    )


def hook_caches(module: Any) -> None:
    def nodes(cache: Any, keys: Any) -> Any:
        return [namespace for namespace, _ in keys]

    methods = _with_async({"get": nodes, "set": nodes, "clear": arguments})
    hook_stores(module.BaseCache, "cache", methods)


def hook_interrupts(types: Any) -> None:
    require(types, "interrupt")

    def noted(real: Any) -> Any:
        def interrupt(*args: Any, **kwargs: Any) -> Any:
            from langgraph.config import get_config

            answer = real(*args, **kwargs)
            tool_did(id(get_config()["configurable"].get("__pregel_scratchpad")), "interrupt")
            return answer

        return interrupt

    replace_function(types, "interrupt", noted)
    rebind()


def hook_streams(main: Any) -> None:
    """Everything that can put a chunk on a graph's stream from inside a tool."""
    require(main, "StreamProtocol", "StreamMessagesHandler", "Runtime", "get_config")
    from langchain_core.runnables.config import var_child_runnable_config

    def first_argument(real: Any) -> Any:
        def __init__(self: Any, send: Any, /, *args: Any, **kwargs: Any) -> None:
            real(self, outlet(send), *args, **kwargs)

        return __init__

    def writer(real: Any) -> Any:
        # A writer labels its chunk with the graph that is current when it is called.
        def write_in(graph: str, chunk: Any) -> None:
            token = var_child_runnable_config.set({"configurable": {"checkpoint_ns": graph}})
            try:
                real(chunk)
            finally:
                var_child_runnable_config.reset(token)

        send = outlet(write_in)

        def write(chunk: Any) -> None:
            config = var_child_runnable_config.get() or {}
            graph = config.get("configurable", {}).get("checkpoint_ns")
            real(chunk) if graph is None else send(graph, chunk)

        return write

    def runtime(real: Any) -> Any:
        def __init__(self: Any, *args: Any, **fields: Any) -> None:
            given = fields.get("stream_writer")
            if getattr(given, "__module__", None) == main.__name__ and ordered():
                fields["stream_writer"] = writer(given)
            real(self, *args, **fields)

        return __init__

    for name in ("StreamProtocol", "StreamMessagesHandler", "StreamToolCallHandler"):
        if hasattr(main, name):
            replace_method(getattr(main, name), "__init__", first_argument)
    replace_method(main.Runtime, "__init__", runtime)
