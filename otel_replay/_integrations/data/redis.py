"""redis-py: commands, pipelines and subscriptions, blocking and async."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from otel_replay._boundaries.clients import Client, Describe, Use, database_label
from otel_replay._boundaries.off_tape import nothing
from otel_replay._core.calls import Label
from otel_replay._core.errors import ours
from otel_replay._core.text import words
from otel_replay._core.values.classes import get_state
from otel_replay._patch.declaration import Change, Integration
from otel_replay._wire.redact.names import label as secret_label

_REDIS = Client("redis", "db")

# The redactor knows a secret by the name beside it, so a value is paired with its key or field.
_VALUE_AT = {
    **dict.fromkeys(words("SET SETNX GETSET APPEND"), 1),
    **dict.fromkeys(words("SETEX PSETEX SETRANGE LSET JSON.SET"), 2),
}
_MEMBERS = words("LPUSH RPUSH LPUSHX RPUSHX SADD SREM SISMEMBER SMISMEMBER")
_PAIRS_FROM = {"MSET": 0, "MSETNX": 0, "CONFIG SET": 0, "HSET": 1, "HMSET": 1, "HSETNX": 1}
_END_IN_PAIRS = ("XADD", "HSETEX")
_LOG_IN = ("AUTH", "HELLO", "ACL", "MIGRATE")
_FAMILIES = words("""
    ACL CLIENT CLUSTER COMMAND CONFIG DEBUG FUNCTION LATENCY MEMORY MODULE OBJECT PUBSUB SCRIPT
    SENTINEL SLOWLOG XGROUP XINFO
""")
_BLOCK = words("BLPOP BRPOP BLMOVE BLMPOP BRPOPLPUSH BZPOPMIN BZPOPMAX BZMPOP XREAD XREADGROUP")
_GIVE_A_KEY = words("""
    GET GETDEL GETEX GETSET GETRANGE SET LPOP RPOP LINDEX LRANGE SMEMBERS SPOP SRANDMEMBER HGETALL
    HVALS JSON.GET
""")
_EMPTY: dict[str, Any] = {
    **dict.fromkeys(words("PING SET SETEX SETNX HMSET MSET EXPIRE FLUSHDB"), True),
    **dict.fromkeys(words("DEL EXISTS INCRBY HSET LLEN LPUSH RPUSH SADD SCARD ZADD ZCARD"), 0),
    **{name: [] for name in words("KEYS LRANGE ZRANGE HKEYS HVALS XRANGE")},
    **{name: {} for name in ("HGETALL", "INFO", "CONFIG GET")},
    "SMEMBERS": set(),
    "SCAN": (0, []),
}
# These only say how a client finds its server, or its own cache.
_ROUTING = ("keys", "target_nodes")
_BINARY = (bytes, bytearray, memoryview)


def _text(word: Any) -> Any:
    """Redis does not tell text from its bytes."""
    if not isinstance(word, _BINARY):
        return word
    try:
        return bytes(word).decode()
    except ours(UnicodeDecodeError):
        return bytes(word)


def _field(key: Any, field: Any) -> Any:
    return f"{key}:{field}" if any(map(secret_label, str(key).split(":"))) else field


def _split(args: Sequence[Any]) -> tuple[str, list[Any]]:
    """The client cuts its first argument into words. Only the command's own may name a span."""
    first, *more = str(_text(args[0])).split() or [""]
    count = int(first.upper() in _FAMILIES)
    return " ".join([first, *more[:count]]).upper(), [*more[count:], *map(_text, args[1:])]


def _command(name: str, rest: list[Any]) -> list[Any]:
    if name.partition(" ")[0] in _LOG_IN:
        return [name, *(["password", each] for each in rest)]
    if len(rest) > (at := _VALUE_AT.get(name, len(rest))):
        return [name, [rest[0], rest[at]], *rest[1:at], *rest[at + 1 :]]
    if name in _MEMBERS and len(rest) > 1:
        return [name, *([rest[0], each] for each in rest[1:])]
    start = _PAIRS_FROM.get(name, 2 - len(rest) % 2 if name in _END_IN_PAIRS else len(rest))
    if start >= len(rest) or (len(rest) - start) % 2:
        return [name, *rest]
    pairs = zip(rest[start::2], rest[start + 1 :: 2], strict=True)
    key = rest[0] if start else ""
    return [name, *rest[:start], *([_field(key, field), value] for field, value in pairs)]


def _result_names(name: str, rest: list[Any]) -> Any:
    if name in _GIVE_A_KEY:
        return "".join(map(str, rest[:1]))
    if name == "MGET":
        return list(map(str, rest))
    if name not in ("HGET", "HMGET"):
        return None
    fields = [str(_field(rest[0], each)) for each in rest[1:]]
    return fields if name == "HMGET" else "".join(fields)


def _readings(client: Any, options: dict[str, Any]) -> dict[str, Any]:
    """How the client reads the reply, such as the type of a score."""
    # The tape answers with text or with bytes, so a client that wants the other must diverge.
    options = options | {"decode_responses": bool(_settings(client).get("decode_responses"))}
    return {
        name: getattr(value, "__name__", value)
        for name, value in options.items()
        if value and name not in _ROUTING and (callable(value) or type(value) is bool)
    }


def _settings(client: Any) -> Any:
    return getattr(getattr(client, "connection_pool", None), "connection_kwargs", {})


def _label(client: Any, name: str, key: str = "", value: Any = None) -> Label:
    """`key` is one more attribute."""
    server = _settings(client)
    address = server.get("host") or server.get("path")
    return _label_at(address, server.get("port"), server.get("db"), name, key, value)


@lru_cache(maxsize=256)
def _label_at(address: Any, port: Any, database: Any, name: str, key: str, value: Any) -> Label:
    where = {"db.namespace": str(database or 0), "server.address": address, "server.port": port}
    return replace(database_label("redis", name, more={**where, key: value}), frequent=True)


def _sent(client: Any, /, *args: Any, **options: Any) -> Use:
    name, rest = _split(args)
    given: dict[str, Any] = {"command": _command(name, rest)}
    if readings := _readings(client, options):
        given["options"] = readings
    return Use(
        name,
        given,
        _label(client, name, "db.query.text", name + " ?" * min(len(args) - 1, 20)),
        empty=[None] * (len(args) - 1) if name == "MGET" else _EMPTY.get(name),
        waits=math.inf if name in _BLOCK else None,
        called=_result_names(name, rest),
    )


def _sent_at_once(pipeline: Any, /, *args: Any, **options: Any) -> Use:
    """A pipeline that watches keys does not queue its commands."""
    use = _sent(pipeline, *args, **options)

    def rebuild(reply: Any) -> Any:
        pipeline.watching = use.name not in pipeline.UNWATCH_COMMANDS
        return reply

    use.rebuild = rebuild
    return use


def _batch(pipeline: Any, name: str, commands: Iterable[Any], raise_on_error: bool) -> Use:
    uses = [_sent(pipeline, *command, **options) for command, options in commands]
    given: dict[str, Any] = {"commands": [use.input["command"] for use in uses]}
    if any(readings := [use.input.get("options") for use in uses]):
        given["options"] = readings
    return Use(
        name,
        given if raise_on_error else given | {"raise_on_error": False},
        _label(pipeline, name, "db.operation.batch.size", len(uses) if len(uses) > 1 else None),
        empty=[use.empty for use in uses],
        called=[use.called for use in uses],
    )


def _executed(pipeline: Any, raise_on_error: bool = True, *args: Any, **kwargs: Any) -> Use | None:
    if not (pipeline.command_stack or pipeline.watching):
        return None
    own = vars(pipeline)
    is_atomic = own.get("is_transaction", own.get("transaction")) or pipeline.explicit_transaction
    name = "MULTI" if is_atomic else "PIPELINE"
    use = _batch(pipeline, name, pipeline.command_stack, raise_on_error)
    use.tidy = lambda error: own.update(
        command_stack=[], scripts=set(), watching=False, explicit_transaction=False
    )
    return use


def _executed_on_a_cluster(
    pipeline: Any, raise_on_error: bool = True, *args: Any, **kwargs: Any
) -> Use | None:
    """A transaction asks the cluster about each key as it is queued, so it stays a leak."""
    strategy: Any = getattr(pipeline, "_execution_strategy", None)
    if type(strategy).__name__ != "PipelineStrategy" or not strategy._command_queue:
        return None
    queued = map(get_state, strategy._command_queue)
    commands = [(each["args"], each.get("options") or each.get("kwargs", {})) for each in queued]
    use = _batch(pipeline, "PIPELINE", commands, raise_on_error)
    use.tidy = lambda error: setattr(strategy, "_command_queue", [])
    return use


def _heard(subscriber: Any, block: bool = True, timeout: Any = 0) -> Use:
    channels = [*subscriber.channels, *subscriber.patterns]
    given = {"channels": list(map(_text, channels)), "timeout": None if block else timeout}
    waits = math.inf if block else timeout or 0.0
    return Use("receive", given, _label(subscriber, "receive"), waits=waits)


def _connecting(real: Any, client: Any, /, *args: Any, **kwargs: Any) -> None:
    real(client, *args, **kwargs | {"single_connection_client": False})


def _itself(real: Any, client: Any, /, *args: Any, **kwargs: Any) -> Any:
    return client


def _either(module: str) -> Iterator[Change]:
    described: dict[str, Describe] = {
        "Redis.execute_command": _sent,
        "Pipeline.immediate_execute_command": _sent_at_once,
        "Pipeline.execute": _executed,
        "PubSub.execute_command": _sent,
        "PubSub.parse_response": _heard,
    }
    for method, describe in described.items():
        yield _REDIS.method(f"{module}:{method}", describe, raw=True)
    yield _REDIS.upkeep(f"{module}:Pipeline.reset")


def _cluster(module: str) -> Iterator[Change]:
    yield _REDIS.method(f"{module}:RedisCluster.execute_command", _sent, raw=True)
    yield _REDIS.method(f"{module}:ClusterPipeline.execute", _executed_on_a_cluster, raw=True)
    yield _REDIS.upkeep(f"{module}:RedisCluster.__init__")


_BLOCKING, _ASYNC = "redis.client", "redis.asyncio.client"
_ASYNC_CLOSING = (
    *("client:Redis.__aexit__", "client:Redis.aclose", "client:PubSub.aclose"),
    *("cluster:RedisCluster.__aexit__", "cluster:RedisCluster.aclose"),
    *("connection:ConnectionPool.aclose", "connection:ConnectionPool.disconnect"),
)

INTEGRATIONS = [
    Integration(
        "redis",
        [
            *_either(_BLOCKING),
            _REDIS.upkeep(f"{_BLOCKING}:Redis.__init__", _connecting),
            _REDIS.upkeep(f"{_BLOCKING}:PubSub.reset"),
            *_either(_ASYNC),
            _REDIS.upkeep(f"{_ASYNC}:Redis.initialize", _itself),
            _REDIS.upkeep(f"{_ASYNC}:PubSub.connect", nothing),
            *(_REDIS.upkeep(f"redis.asyncio.{path}") for path in _ASYNC_CLOSING),
            *_cluster("redis.cluster"),
            _REDIS.upkeep("redis.cluster:NodesManager.initialize", nothing),
            _REDIS.upkeep("redis.cluster:CommandsParser.initialize", nothing),
            *_cluster("redis.asyncio.cluster"),
            _REDIS.upkeep("redis.asyncio.cluster:RedisCluster.initialize", _itself),
            _REDIS.upkeep("redis.asyncio.cluster:ClusterPipeline.initialize"),
        ],
        versions="redis>=5.0.1,<9",
        private=["redis.cluster:PipelineStrategy._command_queue?"],
        needs=["db"],
        common_name=True,
    )
]
