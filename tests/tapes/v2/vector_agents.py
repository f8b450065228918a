"""The agent of the sample that searches two vector stores and a retriever."""

import chromadb
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import InMemoryVectorStore
from qdrant_client import QdrantClient, models

from otel_replay import replayable


class Lengths(Embeddings):
    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        return [len(text), 4.0]


in_memory = InMemoryVectorStore(Lengths())


def stock():
    """A replay does not call this, so only the tape knows the texts."""
    in_memory.add_texts(["tea", "chocolate"], ids=["1", "2"])


@replayable
def vectors():
    qdrant = QdrantClient(":memory:")
    qdrant.create_collection("faq", models.VectorParams(size=2, distance="Cosine"))
    qdrant.upsert("faq", [models.PointStruct(id=n, vector=[n, 1]) for n in range(3)])
    chroma = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
    faq = chroma.create_collection("faq", embedding_function=None)
    faq.add(ids=["tea", "milk"], embeddings=[[1.0, 0.0], [0.0, 1.0]])
    return [
        [point.id for point in qdrant.query_points("faq", [2, 1], limit=2).points],
        faq.query(query_embeddings=[[0.1, 0.9]], n_results=1)["ids"],
        [each.page_content for each in in_memory.as_retriever().invoke("milk")],
    ]
