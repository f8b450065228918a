import random

import pytest

LIBRARY = """
import time, uuid

def connect(cold):
    if cold:
        uuid.uuid4(), time.time()
    return request_id()

def request_id():
    return str(uuid.uuid4())

def session(cold):
    return str(uuid.uuid4()) if cold else "0b1c2d3e"
"""


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site-packages")
    (folder / "library.py").write_text(LIBRARY)
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="module")
def cases(play, env):
    zones = {"record_env": {"TZ": "Pacific/Chatham"}, "replay_env": {"TZ": "America/Lima"}}
    return play("clock", env, before="import agent", **zones)


@pytest.mark.parametrize(
    "name",
    [
        "wall",
        "ctime",
        "steady",
        "loop_clock",
        "draws",
        "early",
        "held",
        "factories",
        "steady_factories",
        "explicit",
    ],
)
def test_every_form_replays(cases, name):
    assert "raised" not in str(cases[name].reproduced)
    assert cases[name].tape.events


def test_the_time_zone_is_restored(cases):
    assert cases["wall"].reproduced[8].endswith(("+12:45", "+13:45"))


def test_reads_have_no_span_of_their_own(cases):
    assert cases["wall"].tape.reads
    assert not cases["wall"].named("clock")


def test_a_generator_seeded_in_the_run_needs_no_tape(cases):
    assert cases["seeded"].reproduced == random.Random(42).random()
    assert not cases["seeded"].tape.events


def test_another_seed_for_the_shared_generator_makes_the_run_altered(cases):
    replay = cases["reseeded"].replay

    assert (replay["status"], replay["result"]) == ("altered", random.Random(1).random())
    assert "random.seed()" in replay["changes"][0]


def test_a_whole_number_is_shown_as_it_was_drawn(cases):
    assert [event.output for event in cases["die"].tape.events] == [cases["die"].reproduced]


def test_plumbing_is_not_recorded(cases):
    assert cases["logs"].reproduced and not cases["logs"].tape.reads


def test_the_applications_own_reads_must_match(cases):
    assert cases["extra_read"].divergence["code"] == "return CHANGED and time.time() and False"
    assert cases["missing_read"].divergence["kind"] == "leftover"
    assert cases["tolerated_read"].replay["status"] == "altered"


def test_a_library_may_read_differently_when_warm_or_cold(cases):
    assert cases["cold_library"].reproduced and cases["warm_library"].reproduced
    assert "library:connect" in cases["warm_library"].replay["notes"][0]
    assert "library:session" in cases["library_id_in_a_call"].divergence["causes"][0]


def test_secrets_are_named_as_the_cause_but_not_recorded(cases):
    assert "os.urandom" in cases["secret"].divergence["causes"][0]
    assert not cases["secret"].tape.reads


def test_patched_functions_still_pickle(cases):
    assert cases["unchanged"].reproduced == [True, random.Random(1).random(), True]


def test_with_secrets_as_the_only_capture(play, env):
    cases = play("clock", env, options="capture=['secrets']")
    assert cases["secret"].replay["status"] == "reproduced"
    assert len(cases["explicit"].reproduced) == 2
    assert cases["steady"].divergence["kind"] == cases["early"].divergence["kind"] == "outcome"


def test_outside_a_run_nothing_changes(app):
    app.write("")
    done = app.record("""
        import random, time, datetime
        random.seed(5)
        drawn = [random.random(), random.randint(1, 99), random.gauss(), random.randbytes(3).hex()]
        lag = time.time() - datetime.datetime.now().timestamp()
        print(json.dumps([drawn, abs(lag) < 60, time.ctime(0) == time.asctime(time.localtime(0))]))
    """)
    same = random.Random(5)
    drawn = [same.random(), same.randint(1, 99), same.gauss(), same.randbytes(3).hex()]
    assert done.json == [drawn, True, True]


def test_the_hash_seed_is_restored_or_named(app):
    app.write("""
        from otel_replay import replayable

        @replayable
        def run():
            return list(set("abcdefghijklmnop"))
    """)
    recorded = app.record(env={"PYTHONHASHSEED": "11"}).json
    assert app.replay(env={"PYTHONHASHSEED": "12"}).reproduced == recorded
    script = "import agent, otel_replay as o; o.replay(o.load('tape.jsonl'), agent.run)"
    report = app.python(script, env={"PYTHONHASHSEED": "12"}).err.partition("ReplayDivergence")[2]
    assert "another order" in report and "PYTHONHASHSEED=11" in report
