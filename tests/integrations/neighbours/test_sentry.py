import pytest

from tests.integrations.neighbours.beside import ORDERS, SHAPES, Beside

NEIGHBOUR = """
    import os
    import sentry_sdk
    from sentry_sdk.integrations.asyncio import enable_asyncio_integration as on_loop
    from sentry_sdk.integrations.logging import LoggingIntegration

    sentry_sdk.init(
        dsn=os.environ["SERVER"].replace("//", "//public@") + "/1",
        traces_sample_rate=1.0,
        auto_enabling_integrations=False,
        integrations=[LoggingIntegration()],
        spotlight=False,
    )
    sentry_sdk.set_tag("team", "calendar")

    def use():
        with sentry_sdk.start_span(name="step"):
            event_id = sentry_sdk.capture_message("seen")
        return len(event_id), sentry_sdk.get_isolation_scope()._tags
"""


def events(server):
    return [each for each in server.requests if "envelope" in each.path]


@pytest.fixture(scope="module")
def unrecorded(tmp_path_factory, server):
    return Beside(tmp_path_factory.mktemp("plain"), NEIGHBOUR, "unrecorded", server.env)


@pytest.fixture(scope="module", params=ORDERS)
def recorded(request, tmp_path_factory, server, unrecorded):
    server.requests.clear()
    beside = Beside(tmp_path_factory.mktemp("sentry"), NEIGHBOUR, request.param, server.env)
    beside.events = events(server)
    return beside


def test_the_application_and_its_reports_are_as_without_us(recorded, unrecorded):
    assert recorded.steady() == unrecorded.steady()
    assert recorded.done.err == unrecorded.done.err
    assert len(recorded.events) >= 8


@pytest.mark.parametrize("shape", SHAPES)
def test_a_replay_reports_nothing(recorded, server, shape):
    server.requests.clear()
    recorded.assert_replays(shape)
    assert not server.requests
    assert "envelope" not in str([event.name for event in recorded.tape(shape).events])


def test_a_replay_within_a_process_reports_nothing_afterwards_either(recorded, server):
    server.requests.clear()
    done = recorded.app.python(f"""
        import agent, otel_replay, sentry_sdk
        tape = otel_replay.load({recorded.root("in_threads").trace_id!r}, file="tape.jsonl")
        otel_replay.replay(tape, agent.run)
        sentry_sdk.flush()
    """)
    assert (done.code, server.requests) == (0, []), done.err


def test_what_a_replay_logs_is_not_reported(app, server):
    agent = """
        import logging, otel_replay

        @otel_replay.tool
        def apply(function):
            return function()

        @otel_replay.replayable
        def run():
            return apply(lambda: 1)
    """
    app.write(agent).record("agent.run()")
    server.requests.clear()

    done = app.python(
        f"""
        import agent, logging, os, otel_replay, sentry_sdk
        from sentry_sdk.integrations.logging import LoggingIntegration
        logging.basicConfig()
        sentry_sdk.init(
            dsn=os.environ["SERVER"].replace("//", "//public@") + "/1",
            auto_enabling_integrations=False,
            integrations=[LoggingIntegration(event_level=logging.WARNING)],
            spotlight=False,
        )
        tape = otel_replay.load({app.spans()[-1].trace_id!r}, file="tape.jsonl")
        otel_replay.replay(tape, agent.run)
        sentry_sdk.flush()
        """,
        env=server.env,
    )

    assert "unverified" in done.err
    assert (done.code, server.requests) == (0, [])
