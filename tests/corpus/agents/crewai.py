from crewai import Agent, Crew, Task
from crewai.flow.flow import Flow, listen, start
from crewai.flow.persistence import persist
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
from crewai.tools import BaseTool, tool
from pydantic import BaseModel
from shop.world import STYLE, effect

from otel_replay import replayable


@tool("Track")
def track(order: str) -> str:
    """Say where an order is."""
    return effect(f"tracked {order}")


@tool("Opening hours")
def opening_hours() -> str:
    """Say when the shop is open."""
    return effect("looked at the door")


class Refund(BaseTool):
    name: str = "Refund"
    description: str = "Refund an order."

    def _run(self, order: str) -> str:
        raise LookupError(effect(f"no payment for {order}"))


def staff(role, *tools, **more):
    return Agent(role=role, goal="Help.", backstory=STYLE, llm="gpt-4o", tools=list(tools), **more)


def job(agent, description="Answer this: {question}"):
    return Task(description=description, expected_output="One line.", agent=agent)


@replayable
def several_agents(question):
    clerk = staff("Clerk", track, Refund(), allow_delegation=True, verbose=True)
    writer = staff("Writer")
    crew = Crew(agents=[clerk, writer], tasks=[job(clerk), job(writer, "Polish it.")], verbose=True)
    return crew.kickoff(inputs={"question": question})


class Visits(BaseModel):
    answers: list[str] = []


@replayable
async def flow(question):
    @persist()
    class Desk(Flow[Visits]):
        @start()
        async def answer(self):
            return await staff("Clerk", track).kickoff_async(question)

        @listen(answer)
        def note(self, answer):
            self.state.answers.append(answer.raw)
            return answer, self.state.answers

    return await Desk().kickoff_async(inputs={"id": "ann"})


@replayable
def memory(question):
    clerk = staff("Clerk", track)
    handbook = StringKnowledgeSource(content="Orders take a week.")
    crew = Crew(agents=[clerk], tasks=[job(clerk)], memory=True, knowledge_sources=[handbook])
    return crew.kickoff(inputs={"question": question})


porter = staff("Porter", opening_hours)
standing = Crew(agents=[porter], tasks=[job(porter)], cache=True)


@replayable
def standing_crew(question):
    return standing.kickoff(inputs={"question": question})
