"""It runs in the corpus's environment for Haystack."""

from haystack import Document
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack.tools import tool

from tests.patch.scenarios.world import act


@tool
def look_up() -> str:
    """Look something up."""
    return act("looked up")


async def use_haystack():
    store = InMemoryDocumentStore()
    store.write_documents([Document(content=look_up.invoke())])
    return await look_up.invoke_async(), await store.count_documents_async()
