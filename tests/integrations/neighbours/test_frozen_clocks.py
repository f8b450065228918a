import json
from pathlib import Path

import pytest

from tests.support.app import App
from tests.support.cases import _IMPORT, record_and_replay

AGENT = Path(__file__).with_name("frozen_agent.py")
FROZEN = ["frozen", "frozen with an offset", "frozen and ticking", "travelling"]
ALL = ["real", *FROZEN, "freezes_time_itself", "travels_itself"]
STARTS = {
    "processor first": "",
    "libraries first": "import agent",
    "while frozen": "import freezegun; clock = freezegun.freeze_time('2001-01-01'); clock.start()",
    "while travelling": "import time_machine; clock = time_machine.travel(0); clock.start()",
}
OBSERVE = """
    "clock" in globals() and clock.stop()
    found = [agent.observed(), otel_replay.replayable(agent.observed)()]
    provider.shutdown()
    print(json.dumps([*found, agent.observed()]))
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("frozen"))
    zones = {"record_env": {"TZ": "Pacific/Chatham"}, "replay_env": {"TZ": "America/Lima"}}
    return app, record_and_replay(app, AGENT, before="import agent", **zones)


@pytest.mark.parametrize("name", ALL)
def test_reads_under_a_test_clock_are_stored_and_replay_without_it(recorded, name):
    case = recorded[1][name]
    assert ("2020-05-05 " in str(case.reproduced)) == (name != "real")
    assert len(case.tape.reads) >= 11


@pytest.mark.parametrize("start", ["while frozen", "while travelling"])
def test_the_tape_answers_when_the_replay_is_under_a_test_clock(app, recorded, start):
    app.tape.write_bytes(recorded[0].tape.read_bytes())
    cases = recorded[1]
    traces = {name: cases[name].trace_id for name in ["real", *FROZEN]}
    # The replay is to be the first to import time-machine, in frozen time.
    app.write(AGENT.read_text().replace("import time_machine\n", ""))
    script = f"{_IMPORT}; import agent; {STARTS[start]}; cases.replay_all(agent)"
    done = app.python(script, stdin=json.dumps(traces))
    assert {name: (r["status"], r["exact"]) for name, r in done.json.items()} == {
        name: ("reproduced", cases[name].exact) for name in traces
    }


@pytest.mark.parametrize("start", STARTS)
def test_both_libraries_work_as_without_us_outside_a_run_inside_one_and_after(app, start):
    app.write(AGENT.read_text())
    expected = app.python("import agent, json; print(json.dumps(agent.observed()))").json
    done = app.record(OBSERVE, before=STARTS[start])
    assert done.json == [expected] * 3
    assert "otel-replay" not in done.err


def test_clocks_are_hooked_after_the_freeze_in_which_the_processor_began(app):
    app.write(AGENT.read_text())
    done = app.record(
        "clock.stop(); print(json.dumps(agent._reads()))", before=STARTS["while frozen"]
    )
    assert app.replay().reproduced == done.json


def test_a_subclass_of_datetime_is_built_by_its_own_constructor(app):
    app.write("""
        from datetime import UTC, date, datetime
        from otel_replay import replayable

        class Marked:
            def __new__(cls, *args, **kwargs):
                made = super().__new__(cls, *args, **kwargs)
                made.mark = len(args)
                return made

        class Moment(Marked, datetime):
            def replace(self, **fields):
                raise AssertionError("now() does not call this")

        class Day(Marked, date): ...

        def read():
            made = [Moment.now(), Moment.now(tz=UTC), Moment.utcnow(), Moment.today(), Day.today()]
            return [[type(each).__name__, each.mark] for each in made], list(map(str, made))

        run = replayable(lambda: read())
    """)
    expected = app.python("import agent, json; print(json.dumps(agent.read()))").json
    outside, inside = app.record("print(json.dumps([agent.read(), agent.run()]))").json
    assert outside[0] == inside[0] == expected[0]
    script = "import agent, json, otel_replay as o\n"
    script += "print(json.dumps(o.replay(o.load('tape.jsonl'), agent.run)))"
    assert app.python(script).json == inside


def test_pytest_is_not_imported_and_has_the_fixture_if_it_comes_later(app):
    test = """
        import time, pytest

        @pytest.mark.time_machine(86400, tick=False)
        def test_travel(time_machine):
            time_machine.shift(1)
            assert time.time() == 86401
    """
    done = app.write(test, "test_later.py").python("""
        import sys
        from otel_replay import ReplaySpanProcessor
        ReplaySpanProcessor()
        assert "time_machine" in sys.modules and "pytest" not in sys.modules
        import pytest
        sys.exit(pytest.main(["-p", "time_machine", "--strict-markers", "test_later.py"]))
    """, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})  # fmt: skip
    assert done.code == 0, done.out + done.err
