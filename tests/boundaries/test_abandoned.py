"""The collector closes an abandoned coroutine from whichever context happens to be running."""

AGENT = """
    import asyncio, contextvars
    from otel_replay import extend, replayable
    from otel_replay._integrations.frameworks import langchain
    from otel_replay._patch.declaration import Target
    from otel_replay._patch.registry import REGISTRY

    started = []

    class Library:
        async def wait(self, name):
            started.append(name)
            await asyncio.sleep(0)

        recorded = tool = langchain_tool = wait

    @replayable
    async def run():
        for name in ("recorded", "tool", "langchain_tool"):
            call = getattr(Library(), name)(name)
            contextvars.copy_context().run(call.send, None)
            contextvars.Context().run(call.close)
        return started

    def declare():
        targets = [
            extend.recorded("agent:Library.recorded", "db"),
            extend.runs_tools("agent:Library.tool", lambda *_: {"name": "t", "arguments": {}}),
            Target("agent:Library.langchain_tool", langchain._arun),
        ]
        REGISTRY.declare([extend.Integration("agent", targets)])
"""


def test_a_call_that_is_closed_from_another_context_ends_quietly_and_is_not_made_again(app):
    done = app.write(AGENT).record("agent.declare(); print(json.dumps(asyncio.run(agent.run())))")
    assert done.json == ["recorded", "tool", "langchain_tool"]
    assert "otel-replay" not in done.err
