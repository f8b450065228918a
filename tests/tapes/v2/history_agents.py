"""The agent of the sample whose framework keeps a conversation from an earlier run."""

from agent_framework import Agent, BaseChatClient, ChatResponse, Message, SessionStore

from otel_replay import replayable


class Echo(BaseChatClient):
    """In place of a model, it repeats all that the user has said."""

    async def _inner_get_response(self, *, messages, **options):
        said = " ".join(each.text for each in messages if each.role == "user")
        return ChatResponse(messages=[Message("assistant", [said])])


agent = Agent(Echo(), name="echo", id="echo")
session, sessions = agent.create_session(), SessionStore()


@replayable
async def remember(text):
    reply = await agent.run(text, session=session)
    await sessions.set("ann", session)
    return reply.text


async def second_turn():
    await agent.run("Tea.", session=session)
    return await remember("And milk.")
