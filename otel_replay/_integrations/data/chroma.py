"""Chroma, embedded or remote. A query's event holds its text, so no embedding is made on replay."""

import sys
import uuid
from collections.abc import Iterator
from typing import Any

from otel_replay._boundaries.clients import Client, Unopened, Use, database_label, without
from otel_replay._boundaries.off_tape import nothing
from otel_replay._integrations.data.vectors import condensed
from otel_replay._patch.declaration import Change, Integration

_CHROMA = Client("chroma", "db")
_OF_A_COLLECTION = "query get peek count search add update upsert delete modify get_indexing_status"
_OF_A_CLIENT = """
    heartbeat count_collections delete_collection reset get_version get_max_batch_size
"""
_OPENING = "get_collection get_or_create_collection create_collection get_collection_by_id"
_CODE = ("embedding_function", "data_loader")
_NO_RECORDS = {name: [] for name in ("ids", "documents", "metadatas")}  # type: ignore[var-annotated]
_EMPTY = {"count": 0, "count_collections": 0, "get": _NO_RECORDS, "get_max_batch_size": 5000}


def _use(name: str, collection: str, given: dict[str, Any]) -> Use:
    given = without(given, _CODE)
    if type(configuration := given.get("configuration")) is dict:
        given["configuration"] = without(configuration, _CODE)
    label = database_label("chroma", name, collection)
    return Use(name, condensed(given), label, empty=_EMPTY.get(name))


def _of_a_client(name: str, client: Any, given: dict[str, Any]) -> Use:
    return _use(name, str(given.get("name", "")), given)


def _of_a_collection(name: str, collection: Any, given: dict[str, Any]) -> Use:
    use = _use(name, collection.name, {"collection": collection.name, **given})
    if name == "modify":
        changes = [given.get(each) for each in ("name", "metadata", "configuration")]
        use.rebuild = lambda _: collection._update_model_after_modify_success(*changes)
    return use


def _stored(collection: Any) -> dict[str, Any]:
    model = collection._model
    return {
        "id": str(model.id),
        "name": model.name,
        "metadata": model.metadata,
        "configuration_json": model.configuration_json,
        "serialized_schema": model.serialized_schema,
    }


def _collection(client: Any, stored: dict[str, Any], given: dict[str, Any]) -> Any:
    module = sys.modules[f"chromadb.api.{'async_' * _is_async(client)}client"]
    where = {"dimension": None, "tenant": client.tenant, "database": client.database}
    model = sys.modules["chromadb.types"].Collection(**stored | where)
    cls = module.AsyncCollection if _is_async(client) else module.Collection
    return cls(client._server, model, **{name: given[name] for name in _CODE if name in given})


def _is_async(client: Any) -> bool:
    return isinstance(client, sys.modules["chromadb.api"].AsyncClientAPI)


def _opened(name: str, client: Any, given: dict[str, Any]) -> Use:
    """An application opens its collections once, at import or on first use."""
    use = _of_a_client(name, client, given)
    metadata, index = given.get("metadata"), use.input.get("configuration", {}).get("hnsw")
    index = {"space": (metadata or {}).get("hnsw:space", "l2"), **(index or {})}
    use.empty = {
        "id": str(uuid.UUID(int=0)),
        "name": str(given.get("name", "")),
        "metadata": metadata,
        "configuration_json": {"hnsw": index},
        "serialized_schema": None,
    }
    use.store, use.rebuild = _stored, lambda stored: _collection(client, stored, given)
    use.sets_up = name in ("get_collection", "get_or_create_collection")
    return use


def _listed(client: Any, given: dict[str, Any]) -> Use:
    use = _of_a_client("list_collections", client, given)
    use.store = lambda collections: list(map(_stored, collections))
    use.rebuild = lambda stored: [_collection(client, each, {}) for each in stored]
    use.empty = []
    return use


def _anybody(real: Any, client: Any) -> Any:
    return sys.modules["chromadb.auth"].UserIdentity("", client.tenant, [client.database])


def _not_started(real: Any, server: Any) -> None:
    def start() -> Any:
        real(server)
        return server.bindings

    server.bindings = Unopened(start)


def _client(path: str, constructor: str) -> Iterator[Change]:
    yield from _CHROMA.methods(path, _OF_A_CLIENT, _of_a_client)
    yield from _CHROMA.methods(path, _OPENING, _opened)
    yield _CHROMA.method(f"{path}.list_collections", _listed)
    yield _CHROMA.upkeep(f"{path}.{constructor}")
    yield _CHROMA.upkeep(f"{path}.get_user_identity", _anybody)
    yield _CHROMA.upkeep(f"{path}._validate_tenant_database", nothing)


_API = "chromadb.api"
_VERSIONS = "chromadb>=1.0,<2"

INTEGRATIONS = [
    Integration(
        "chromadb",
        [
            *_client(f"{_API}.client:Client", "__init__"),
            *_client(f"{_API}.async_client:AsyncClient", "create"),
            *(
                target
                for cls in ("Collection", "AsyncCollection")
                for target in _CHROMA.methods(
                    f"{_API}.models.{cls}:{cls}", _OF_A_COLLECTION, _of_a_collection
                )
            ),
            _CHROMA.upkeep(f"{_API}.client:SharedSystemClient._submit_client_start_event", nothing),
        ],
        versions=_VERSIONS,
        private=[
            f"{_API}.client:Client._server",
            f"{_API}.models.Collection:Collection._model",
            f"{_API}.models.Collection:Collection._update_model_after_modify_success",
        ],
        needs=["db"],
        acts_past_the_seal=True,
    ),
    Integration(
        f"{_API}.rust",
        [_CHROMA.upkeep(f"{_API}.rust:RustBindingsAPI.start", _not_started)],
        versions=_VERSIONS,
        needs=["db"],
    ),
]
