"""Qdrant, embedded or remote, blocking and async. The events are the same for all four."""

import functools
import sys
from collections.abc import Iterator
from typing import Any

from otel_replay._boundaries.clients import Client, Unopened, Use, by_name, database_label, without
from otel_replay._integrations.data.vectors import condensed
from otel_replay._patch.declaration import Change, Integration

_QDRANT = Client("qdrant", "db")
_METHODS = """
    query_points query_batch_points query_points_groups search_matrix_offsets search_matrix_pairs
    scroll count facet retrieve upsert update_vectors delete_vectors delete set_payload
    overwrite_payload delete_payload clear_payload batch_update_points upload_points
    upload_collection update_collection_aliases get_collection_aliases get_aliases get_collections
    get_collection collection_exists update_collection delete_collection create_collection
    recreate_collection create_payload_index delete_payload_index create_vector_name
    delete_vector_name list_snapshots create_snapshot delete_snapshot recover_snapshot info
    create_shard_key delete_shard_key search search_batch search_groups recommend recommend_batch
    recommend_groups discover discover_batch add query query_batch
"""


def _empty(name: str) -> Any:
    models = sys.modules["qdrant_client.http.models"]
    if name == "get_collections":
        return models.CollectionsResponse(collections=[])
    if name == "count":
        return models.CountResult(count=0)
    return True if name.endswith(("_exists", "te_collection")) else None


def _used(name: str, client: Any, given: dict[str, Any]) -> Use:
    return Use(
        name,
        condensed(without(given, ["timeout"])),
        database_label("qdrant", name, str(given.get("collection_name", ""))),
        empty=_empty(name),
        sets_up=name == "collection_exists",
    )


def _unconnected(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A remote client connects on first use, but for its check of the server's version."""
    if (given := by_name(real.__wrapped__, args, kwargs)) is None:
        return real(*args, **kwargs)
    client, path = given.pop("self"), given.pop("path", None)
    real(
        client,
        **given | {"check_compatibility": False} | ({"location": ":memory:"} if path else {}),
    )
    if path:
        empty = client._client
        in_folder = functools.partial(empty.__class__, path, empty.force_disable_check_same_thread)
        client._client = Unopened(in_folder, close=empty.close)
    return None


def _client(path: str) -> Iterator[Change]:
    yield from _QDRANT.methods(path, _METHODS, _used)
    yield _QDRANT.upkeep(f"{path}.__init__", _unconnected)
    yield _QDRANT.upkeep(f"{path}.close")


INTEGRATIONS = [
    Integration(
        "qdrant_client",
        [*_client("qdrant_client:QdrantClient"), *_client("qdrant_client:AsyncQdrantClient")],
        versions="qdrant-client>=1.12,<2",
        private=["qdrant_client:QdrantClient._client"],
        needs=["db"],
    ),
]
