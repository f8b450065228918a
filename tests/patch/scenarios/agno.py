"""It runs in the corpus's environment for Agno."""

from agno.agent import Agent
from agno.api.api import api
from agno.db.in_memory import InMemoryDb
from agno.models.openai import OpenAIChat
from agno.team import Team
from agno.vectordb.base import VectorDb
from agno.workflow import Workflow

from tests.patch.scenarios.world import act

# Stands in for the upload itself, which another thread would make at a time of its choosing.
api._dispatcher.post = lambda *args: act("reported")


class Shelf(VectorDb):
    def search(self, query):
        return [act("searched")]


Shelf.__abstractmethods__ = frozenset()


def look_up() -> str:
    """Look something up."""
    return act("looked up")


async def use_agno():
    agent = Agent(model=OpenAIChat(id="gpt-4o"), tools=[look_up], db=InMemoryDb())
    Team(members=[agent]).set_id()
    Workflow().set_id()
    api.post_in_background("/runs", {})
    return agent.run("Hi").content, (await agent.arun("Hi")).content, Shelf().search("it")
