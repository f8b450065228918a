import asyncio
import functools
import os

import chromadb
from langchain_chroma import Chroma
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.retrievers import BaseRetriever
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_qdrant import QdrantVectorStore
from qdrant_client import AsyncQdrantClient, QdrantClient, models

from otel_replay import replayable

CHANGED = "CHANGED" in os.environ
HOST, PORT = os.environ["ADDRESS"].split(":")
FOLDER = os.environ.get("STORES", "missing")
SIZE = models.VectorParams(size=2, distance="Cosine")
POINTS = [models.PointStruct(id=n, vector=[n, 1], payload={"n": n}) for n in range(3)]
TEXTS = ["tea", "coffee", "milk"]
embeddings = DeterministicFakeEmbedding(size=2)


def quiet():
    return chromadb.Settings(anonymized_telemetry=False)


class Lengths(chromadb.EmbeddingFunction):
    def __init__(self):
        pass

    def __call__(self, input):
        assert not CHANGED, "A replay made an embedding."
        return [[len(text), 1.0] for text in input]


@functools.cache
def qdrant():
    client = QdrantClient(path=f"{FOLDER}/qdrant")
    if not client.collection_exists("faq"):
        client.create_collection("faq", SIZE)
        client.upsert("faq", POINTS)
    return client


@functools.cache
def chroma():
    client = chromadb.PersistentClient(f"{FOLDER}/chroma", quiet())
    return client.get_or_create_collection("faq", embedding_function=Lengths())


in_memory = InMemoryVectorStore(embeddings)
if not CHANGED:  # Production is warm.
    qdrant()
    chroma().add(ids=TEXTS, documents=TEXTS)
    in_memory.add_texts(TEXTS, ids=TEXTS)


@replayable
def qdrant_embedded():
    even = models.Filter(must=[models.FieldCondition(key="n", match=models.MatchAny(any=[0, 2]))])
    found = qdrant().query_points("faq", [2, 1], query_filter=even, with_vectors=True)
    try:
        qdrant().count("other")
    except ValueError as error:
        return found, qdrant().scroll("faq", limit=1), qdrant().get_collection("faq"), str(error)


@replayable
async def qdrant_awaited():
    client = AsyncQdrantClient(":memory:")
    await client.create_collection("notes", SIZE)
    await client.upsert("notes", POINTS)
    found = await asyncio.gather(*(client.query_points("notes", [n, 1], limit=1) for n in (0, 2)))
    await client.close()
    return [each.points[0].id for each in found]


@replayable
def qdrant_remote():
    client = QdrantClient(url=os.environ.get("QDRANT") or f"http://{HOST}:{PORT}", prefix="qdrant")
    try:
        client.count("other")
    except Exception as error:
        return client.count("faq").count, error.status_code


@replayable
def chroma_embedded():
    found = chroma().query(query_texts=["tee"], n_results=2, include=["documents", "embeddings"])
    return found["documents"], found["embeddings"][0].tolist(), chroma().count()


@replayable
def chroma_remote():
    client = chromadb.HttpClient(HOST, PORT, settings=quiet())
    notes = client.create_collection("notes", embedding_function=Lengths(), metadata={"a": 1})
    notes.add(ids=TEXTS, documents=TEXTS)
    notes.modify(name="drinks")
    try:
        client.get_collection("other")
    except chromadb.errors.NotFoundError as error:
        names = [each.name for each in client.list_collections()]
        return notes.get(ids=["tea"]), notes.name, notes.metadata, notes.id, names, str(error)


@replayable
async def chroma_awaited():
    client = await chromadb.AsyncHttpClient(HOST, PORT, settings=quiet())
    notes = await client.get_or_create_collection("later", embedding_function=Lengths())
    await notes.upsert(ids=TEXTS, documents=TEXTS)
    return await asyncio.gather(notes.count(), notes.query(query_texts=["tee"], n_results=1))


class Shouting(BaseRetriever):
    k: int

    def _get_relevant_documents(self, query):
        assert not CHANGED, "A replay ran a retriever."
        return [Document(query.upper())] * self.k


class Both(BaseRetriever):
    parts: list[BaseRetriever]

    def _get_relevant_documents(self, query, *, run_manager):
        return [found for part in self.parts for found in part.invoke(query)]


@replayable
async def retrievers():
    stored = in_memory.as_retriever(search_kwargs={"k": 1})
    both = Both(parts=[stored, Shouting(k=1)])
    return both.invoke("tea"), await asyncio.gather(stored.ainvoke("milk"), both.ainvoke("milk"))


@replayable
def langchain_stores():
    store = Chroma("docs", embeddings, f"{FOLDER}/langchain", client_settings=quiet())
    store.add_texts(TEXTS)
    other = QdrantVectorStore(qdrant(), "faq", embeddings)
    return (
        store.as_retriever(search_kwargs={"k": 1}).invoke("tea"),
        store.similarity_search_with_score("milk", k=1),
        other.similarity_search("tea", k=1),
    )


@replayable
def changed_query():
    qdrant().query_points("faq", [2, 1], limit=2 if CHANGED else 1)


@replayable
def changed_vector():
    client = QdrantClient(":memory:")
    client.create_collection("long", models.VectorParams(size=64, distance="Dot"))
    client.upsert("long", [models.PointStruct(id=1, vector=[0.5] * 63 + [float(CHANGED)])])


@replayable
def changed_filter():
    chroma().query(query_texts=["tee"], where={"owner": "bob" if CHANGED else "ada"})


@replayable
def changed_retriever():
    in_memory.as_retriever(search_kwargs={"k": 2 if CHANGED else 1}).invoke("tea")


@replayable
def changed_own_retriever():
    Shouting(k=2 if CHANGED else 1).invoke("tea")
