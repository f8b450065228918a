"""Clients of Redis, queues and vector stores, and checks of tokens."""

import atexit
import os
from contextlib import ExitStack

import chromadb
import jwt
import redis
import redis.asyncio
import rq
import tiktoken
import tiktoken.load
from celery import Celery
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_qdrant import QdrantVectorStore
from qdrant_client import QdrantClient, models

from tests.services.redis import redis_server

os.environ["TIKTOKEN_CACHE_DIR"] = ""
_stack = ExitStack()
atexit.register(_stack.close)
URL = _stack.enter_context(redis_server())
KEY = "a key of enough bytes for this algorithm"
cache = redis.Redis.from_url(URL)
celery = Celery(broker=URL, backend=URL)
chroma = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))


@celery.task(bind=True)
def work(self):
    pass


async def use_redis():
    with redis.Redis.from_url(URL) as client, client.pipeline() as pipe:
        client.delete("count")
        pipe.watch("other")
        pipe.multi()
        counts = [client.incr("count"), pipe.incr("count").execute()]
    async with redis.asyncio.from_url(URL) as client, client.pipeline() as pipe:
        return counts, await client.incr("count"), await pipe.incr("count").execute()


def use_celery():
    cache.flushdb()
    result = work.delay()
    work.update_state(result.id, "SUCCESS", 3)
    result.revoke()
    return result.state, result.get(timeout=60), celery.ResultSet([]).join(), cache.llen("celery")


def use_rq():
    cache.flushdb()
    queue = rq.Queue(connection=cache)
    return queue.enqueue("os.getcwd").get_status(), queue.count


def use_jwt():
    return jwt.decode(jwt.encode({"sub": "ada"}, KEY), KEY, ["HS256"])


def use_tiktoken():
    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding("bytes", pat_str=".", mergeable_ranks=ranks, special_tokens={})
    return encoding.decode(encoding.encode("tea")), tiktoken.load.read_file_cached(__file__)[:9]


def _qdrant():
    client = QdrantClient(":memory:")
    client.create_collection("faq", models.VectorParams(size=2, distance="Cosine"))
    return client


def use_qdrant_client():
    return _qdrant().count("faq")


def use_langchain_qdrant():
    return QdrantVectorStore(_qdrant(), "faq", DeterministicFakeEmbedding(size=2)).collection_name


def use_chromadb():
    faq = chroma.create_collection("faq")
    faq.add(ids=["tea"], embeddings=[[1, 2]])
    count = faq.count()
    chroma.delete_collection("faq")
    with chromadb.PersistentClient("chroma", chromadb.Settings(anonymized_telemetry=False)):
        return count
