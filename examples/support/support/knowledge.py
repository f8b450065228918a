"""The help articles, searched by meaning."""

import hashlib
import json
from pathlib import Path

from openai import AsyncOpenAI
from qdrant_client import AsyncQdrantClient, models
from redis.asyncio import Redis

COLLECTION, DIMENSIONS = "articles", 256


class Knowledge:
    def __init__(self, store: AsyncQdrantClient, model: AsyncOpenAI, cache: Redis) -> None:
        self.store, self.model, self.cache = store, model, cache

    async def index(self) -> None:
        if await self.store.collection_exists(COLLECTION):
            return
        vectors = models.VectorParams(size=DIMENSIONS, distance=models.Distance.COSINE)
        await self.store.create_collection(COLLECTION, vectors)
        for number, file in enumerate(sorted(Path(__file__).parent.glob("articles/*.md"))):
            article = {"title": file.stem, "text": file.read_text()}
            vector = await self.embed(article["text"])
            point = models.PointStruct(id=number, vector=vector, payload=article)
            await self.store.upsert(COLLECTION, [point])

    async def embed(self, text: str) -> list[float]:
        key = f"embedding:{hashlib.sha256(text.encode()).hexdigest()}"
        if cached := await self.cache.get(key):
            return json.loads(cached)
        answer = await self.model.embeddings.create(
            model="text-embedding-3-small", input=text, dimensions=DIMENSIONS
        )
        vector = answer.data[0].embedding
        await self.cache.set(key, json.dumps(vector), ex=3600)
        return vector

    async def search(self, question: str) -> list[dict]:
        found = await self.store.query_points(COLLECTION, await self.embed(question), limit=2)
        return [point.payload for point in found.points]
