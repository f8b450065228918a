import pytest

SHAPES = [
    "function",
    "coroutine",
    "generator",
    "async generator",
    "over classmethod",
    "under classmethod",
    "staticmethod",
    "callable object",
    "bound method",
    "partial",
    "over a decorator",
    "over a decorated generator",
    "over a decorated async generator",
    "under a decorator",
    "over an injector",
    "context manager",
]


@pytest.fixture(scope="module")
def cases(play):
    return play("entries")


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_replays(cases, shape):
    assert "raised" not in str(cases[shape].reproduced)
    assert cases[shape].tape.events[0].name == "ask"


@pytest.mark.parametrize("prefix", ["", "async "])
def test_a_generators_consumer_is_replayed_too(cases, prefix):
    assert cases[f"{prefix}send"].reproduced[1] == "back"
    assert cases[f"{prefix}throw"].reproduced[1] == "caught 'k'"


@pytest.mark.parametrize("name", ["close", "abandoned"])
def test_a_generator_that_is_left_early_still_ends_its_run(cases, name):
    assert len(cases[name].reproduced) == 1
    assert cases[name].tape.events[-1].input["question"] == "tidy up"


def test_an_async_generator_that_its_loop_closes(cases):
    assert cases["async abandoned"].replay["status"] == "reproduced"
    assert cases["async abandoned"].tape.events[-1].input["question"] == "tidy up"


def test_state_is_put_back(cases):
    assert cases["method"].reproduced[0] == "earlier"


def test_a_nested_run_is_part_of_the_outer_one(cases):
    assert len(set(cases["nested"].reproduced)) == 2
    assert len(cases["nested"].named("invoke_agent")) == 1


def test_an_exception_is_an_outcome(cases):
    assert cases["raises"].reproduced["raised"] == "LookupError"


def test_a_skipped_argument_is_inert_until_supplied(cases):
    assert cases["handle passed on"].reproduced
    assert cases["handle supplied"].reproduced == "LIVE CLIENT"
    assert "live client" not in repr(cases["handle used"].tape.header)
    divergence = cases["handle used"].divergence
    assert "'client'" in divergence["message"] and divergence["code"] == "return client.upper()"


def test_a_changed_default_is_never_reproduced(cases):
    assert cases["unused default"].replay["status"] == "altered"
    assert cases["unused default"].replay["changes"] == ["the default of limit was 3, is now 5"]
    assert "default of limit was 3" in cases["used default"].divergence["causes"][0]
    assert cases["overridden default"].reproduced


def test_arguments_that_no_longer_fit_are_explained(cases):
    assert "has no parameter 'text'" in cases["renamed parameter"].replay["reason"]


@pytest.mark.parametrize("target", ["agent", "agent.py"])
def test_a_script_replays_as_a_module(app, target):
    app.write("""
        import enum, random, time
        from dataclasses import dataclass
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable, tool

        provider = TracerProvider()
        provider.add_span_processor(ReplaySpanProcessor())
        provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter("tape.jsonl")))
        trace.set_tracer_provider(provider)

        @dataclass
        class Roll:
            eyes: int

        class Cheat(Exception):
            pass

        @tool
        def check(roll):
            raise Cheat(Roll(roll.eyes + 1))

        @replayable
        def run(first):
            try:
                check(Roll(random.randint(1, 10**9)))
            except Cheat as error:
                return first, error.args[0], time.time()

        if __name__ == "__main__":
            print(run(Roll(1))[1])
    """)
    recorded = app.run("agent.py").out.strip()
    tape = app.tape.read_bytes()
    assert app.replay(app=target).reproduced[:2] == ["Roll(eyes=1)", recorded]
    assert app.tape.read_bytes() == tape
