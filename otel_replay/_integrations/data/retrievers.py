"""LangChain's retrievers. A replay skips one as it skips a tool, so its store may be anything.

One that is made of other retrievers or of a model runs for real, and those parts are the events.
"""

import sys
from collections.abc import Callable
from typing import Any

from otel_replay._boundaries.clients import Client, without
from otel_replay._boundaries.crossing import across, cross
from otel_replay._boundaries.methods import hook_on
from otel_replay._boundaries.off_tape import nothing
from otel_replay._core.calls import Call, Label
from otel_replay._patch.declaration import Integration
from otel_replay._run import Run
from otel_replay._run.entry import shape_of
from otel_replay._wire.redact.names import label as secret_label

_RETRIEVERS = Client("retriever", "db")
_MODULE = "langchain_core.retrievers"
_LABEL = Label("retrieval", {"gen_ai.operation.name": "retrieval"})


def _is_made_of_others(retriever: Any) -> bool:
    runnable = sys.modules["langchain_core.runnables.base"].Runnable
    values = vars(retriever).values()
    # A long list holds documents.
    parts = (part for each in values for part in (each[:8] if type(each) is list else [each]))
    return any(isinstance(part, runnable) for part in parts)


def _is_setting(name: str, value: Any) -> bool:
    """An address or a key is another on the machine that replays."""
    if type(value) is str:
        return "/" not in value and not secret_label(name)
    return type(value) in (int, float, bool) or name.endswith(("search_kwargs", "filter"))


def _settings(retriever: Any) -> dict[str, Any]:
    fields = vars(retriever)
    store = getattr(fields.get("vectorstore"), "__dict__", {})
    embeddings = (v for name, v in store.items() if "embedding" in name and v is not None)
    model = getattr(next(embeddings, None), "model", None)
    return {name: value for name, value in fields.items() if _is_setting(name, value)} | {
        "collection": store.get("collection_name") or store.get("_collection_name"),
        "embedding model": model if type(model) is str else None,
    }


def _call(run: Run, method: Any, retriever: Any, given: dict[str, Any]) -> Call:
    cls = type(retriever)
    call = Call(_RETRIEVERS.kind, cls.__name__, without(given, ["run_manager"]), label=_LABEL)
    if run.owner.is_users_module(cls.__module__):
        call.function, call.receiver = method, retriever
    else:
        call.input = without(_settings(retriever), ()) | call.input
    return call


def _retrieve(real: Any, retriever: Any, /, *args: Any, **kwargs: Any) -> Any:
    flow = _RETRIEVERS.taped()
    # Inside a tool, the store's own events serve `--enter`.
    if flow is None or flow.mode != "ordered" or _is_made_of_others(retriever):
        return real(retriever, *args, **kwargs)
    given = dict(zip(["query"], args, strict=False)) | kwargs
    through: Callable[..., Any] = across if shape_of(real.__wrapped__) == "coroutine" else cross
    call = _call(flow.run, real.__wrapped__, retriever, given)
    return through(flow, call, lambda: real(retriever, *args, **kwargs))


def _overrides(name: str) -> Callable[[type], bool]:
    return lambda cls: getattr(cls, name) is not getattr(sys.modules[_MODULE].BaseRetriever, name)


INTEGRATIONS = [
    Integration(
        _MODULE,
        [
            hook_on(f"{_MODULE}:BaseRetriever.{name}", _retrieve, _overrides(name), False)
            for name in ("_get_relevant_documents", "_aget_relevant_documents")
        ],
        versions="langchain-core>=1.9,<2",
        needs=["db"],
    ),
    # Its constructor embeds a text, to compare the size with the collection's.
    Integration(
        "langchain_qdrant",
        [
            _RETRIEVERS.upkeep(
                "langchain_qdrant:QdrantVectorStore._validate_collection_config", nothing
            )
        ],
        versions="langchain-qdrant>=0.2,<2",
        needs=["db"],
    ),
]
