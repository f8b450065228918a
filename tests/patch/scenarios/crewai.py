"""It runs in the corpus's environment for CrewAI."""

import os

from crewai import Agent, Crew, Memory, Task
from crewai.tools import tool

from tests.patch.scenarios.world import act

os.environ["CREWAI_STORAGE_DIR"] = os.path.abspath("storage")


@tool
def look_up() -> str:
    """Look something up."""
    return act("looked up")


def use_crewai():
    agent = Agent(role="Helper", goal="Help.", backstory="None.", llm="gpt-4o", tools=[look_up])
    task = Task(description="Hi", expected_output="A word.", agent=agent)
    return Crew(agents=[agent], tasks=[task]).kickoff().raw, Memory().list_records()
