"""LangGraph: checkpointers, stores, the node cache, checkpoint ids, and what tools stream.

Its tools are LangChain's.
"""

import functools
from typing import Any

from otel_replay._boundaries.framework_tool import outlet, tool_did
from otel_replay._boundaries.methods import (
    Describe,
    arguments,
    hook_on,
    recorded_method,
    recording_hook,
)
from otel_replay._boundaries.off_tape import nothing
from otel_replay._boundaries.results import stored_as_keywords
from otel_replay._boundaries.rng import uuid_maker
from otel_replay._patch.declaration import Change, Integration, Target
from otel_replay._run import ordered
from otel_replay._run.setting import setting


def _place(saver: Any, /, config: Any = None, **more: Any) -> dict[str, Any]:
    """Which checkpoint is meant. The rest of a config is callbacks and the machine's settings."""
    configurable = (config or {}).get("configurable", {})
    keys = ("thread_id", "checkpoint_ns", "checkpoint_id")
    return {key: configurable[key] for key in keys if configurable.get(key)} | more


def _listing(saver: Any, /, config: Any = None, *, before: Any = None, **more: Any) -> Any:
    return _place(saver, config, before=before and _place(saver, before), **more)


def _checkpoint(saver: Any, config: Any, checkpoint: Any, metadata: Any, *_: Any, **__: Any) -> Any:
    # Its values are the sum of writes that were compared, and would repeat the whole history.
    return _place(saver, config, step=(metadata or {}).get("step"))


def _writes(saver: Any, config: Any, writes: Any, *_: Any, **__: Any) -> Any:
    return _place(saver, config, writes=[list(write) for write in writes])


def _operations(store: Any, ops: Any) -> Any:
    return list(ops) if isinstance(ops, list | tuple) else None  # An iterator can be read once.


def _nodes(cache: Any, keys: Any = (), *, pairs: Any = ()) -> Any:
    return [namespace for namespace, _ in keys or pairs]


def _methods(base: str, kind: str, table: dict[str, Describe], *required: str) -> list[Change]:
    """Each method of the table and its async twin, in every subclass."""
    return [
        recorded_method(
            f"{base}.{twin}", kind, describe, subclasses=True, optional=name not in required
        )
        for name, describe in table.items()
        for twin in (name, f"a{name}")
    ]


def _get_tuple(real: Any, saver: Any, /, config: Any) -> Any:
    """Asked for a checkpoint by id, a saver hands back the very config, with all its callbacks."""

    @functools.wraps(real.__wrapped__)
    def find(*args: Any) -> Any:
        return _with_config(real(*args), config, None)

    found = recording_hook("checkpointer", "get_tuple", _place)(find, saver, config)
    return _with_config(found, None, config)


async def _aget_tuple(real: Any, saver: Any, /, config: Any) -> Any:
    @functools.wraps(_aget_tuple)
    async def find(*args: Any) -> Any:
        return _with_config(await real(*args), config, None)

    found = await recording_hook("checkpointer", "aget_tuple", _place)(find, saver, config)
    return _with_config(found, None, config)


def _with_config(found: Any, old: Any, new: Any) -> Any:
    is_it = hasattr(found, "_replace") and found.config is old
    return found._replace(config=new) if is_it else found


def _interrupt(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    from langgraph.config import get_config

    answer = real(*args, **kwargs)
    tool_did(id(get_config()["configurable"].get("__pregel_scratchpad")), "interrupt")
    return answer


def _stream(real: Any, stream: Any, /, *args: Any, **kwargs: Any) -> None:
    """Its first argument puts a chunk on a graph's stream, from inside a tool too."""
    real(stream, *map(outlet, args[:1]), *args[1:], **kwargs)


def _runtime(real: Any, /, *args: Any, **fields: Any) -> None:
    given = fields.get("stream_writer")
    if getattr(given, "__module__", None) == _MAIN and ordered():
        fields["stream_writer"] = _writer(given)
    real(*args, **fields)


def _writer(real: Any) -> Any:
    from langchain_core.runnables.config import var_child_runnable_config

    # A writer labels its chunk with the graph that is current when it is called.
    def write_in(graph: str, chunk: Any) -> None:
        with setting(var_child_runnable_config, {"configurable": {"checkpoint_ns": graph}}):
            real(chunk)

    send = outlet(write_in)

    def write(chunk: Any) -> None:
        config = var_child_runnable_config.get() or {}
        graph = config.get("configurable", {}).get("checkpoint_ns")
        real(chunk) if graph is None else send(graph, chunk)

    return write


_CHECKPOINTER: dict[str, Describe] = {
    **dict.fromkeys(("get_transcript", "get_delta_channel_history"), _place),
    **dict.fromkeys(("delete_thread", "delete_for_runs", "copy_thread", "prune"), arguments),
    "list": _listing,
    "put": _checkpoint,
    "put_writes": _writes,
    "setup": nothing,
}
_STORE: dict[str, Describe] = {
    **dict.fromkeys(("get", "search", "put", "delete", "list_namespaces"), arguments),
    "batch": _operations,
    "setup": nothing,
}
_CACHE: dict[str, Describe] = {"get": _nodes, "set": _nodes, "clear": arguments}
_ITEM = ("namespace", "key", "value", "created_at", "updated_at")
_SAVER = "langgraph.checkpoint.base:BaseCheckpointSaver"
_MAIN = "langgraph.pregel.main"
_STORAGE_VERSIONS, _VERSIONS = "langgraph-checkpoint>=4.4,<5", "langgraph>=1.3,<2"

INTEGRATIONS = [
    Integration(
        "langgraph.checkpoint.base",
        [
            *_methods(_SAVER, "checkpointer", _CHECKPOINTER, "put", "put_writes"),
            hook_on(f"{_SAVER}.get_tuple", _get_tuple, subclasses=True),
            hook_on(f"{_SAVER}.aget_tuple", _aget_tuple, subclasses=True),
            # It never goes below the last id that the process made, for whichever run.
            uuid_maker("langgraph.checkpoint.base.id:uuid6"),
        ],
        versions=_STORAGE_VERSIONS,
        acts_past_the_seal=True,
    ),
    Integration(
        "langgraph.store.base",
        [
            *_methods("langgraph.store.base:BaseStore", "store", _STORE, "batch"),
            stored_as_keywords("langgraph.store.base:Item", *_ITEM),
            stored_as_keywords("langgraph.store.base:SearchItem", *_ITEM, "score"),
        ],
        versions=_STORAGE_VERSIONS,
        acts_past_the_seal=True,
    ),
    Integration(
        "langgraph.cache.base",
        _methods("langgraph.cache.base:BaseCache", "cache", _CACHE, "get", "set"),
        versions=_STORAGE_VERSIONS,
        acts_past_the_seal=True,
    ),
    Integration(
        "langgraph.types", [Target("langgraph.types:interrupt", _interrupt)], versions=_VERSIONS
    ),
    Integration(
        _MAIN,
        [
            Target(f"{_MAIN}:StreamProtocol.__init__", _stream),
            Target(f"{_MAIN}:StreamMessagesHandler.__init__", _stream),
            Target(f"{_MAIN}:StreamToolCallHandler.__init__", _stream, optional=True),
            Target(f"{_MAIN}:Runtime.__init__", _runtime),
        ],
        versions=_VERSIONS,
        # These hold the keys under which a config has the interrupts' answers and the context.
        private=[
            "langgraph._internal._constants:CONFIG_KEY_SCRATCHPAD",
            "langgraph._internal._constants:CONFIG_KEY_RUNTIME",
        ],
    ),
]
