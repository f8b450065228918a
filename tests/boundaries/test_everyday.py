import pytest


@pytest.fixture(scope="module")
def cases(play):
    return play("everyday")


@pytest.mark.parametrize(
    "name",
    [
        "local_lock",
        "module_lock",
        "field_lock",
        "closure_lock",
        "condition_lock",
        "lock_held_by_a_stranger",
    ],
)
def test_a_lock_held_across_a_call_is_won_in_the_recorded_order(cases, name):
    assert len(set(cases[name].reproduced)) == 12


def test_locks_behave_as_native_ones(cases):
    assert cases["lock_timeout"].reproduced == [False, True]
    assert cases["lock_types"].reproduced == [False, True, "lock"]


def test_a_thread_pool_of_multiprocessing_carries_the_run(cases):
    assert [len(part) for part in cases["thread_pool"].reproduced] == [5, 8, 2]


@pytest.mark.parametrize("name", ["process_pool", "process_queue", "process_pipe"])
def test_work_for_a_process_that_is_already_running_is_stopped(cases, name):
    assert cases[name].divergence["kind"] == "outside"
    assert "another process" in cases[name].tape.leaks[0].what


def test_temporary_names_come_back_unless_they_are_taken(cases):
    assert cases["temporary_names"].reproduced
    assert cases["taken_name"].reproduced is True


def test_only_the_frames_of_a_traceback_may_differ(cases):
    assert cases["traceback_in_a_prompt"].reproduced
    assert "traceback" in cases["traceback_in_a_prompt"].replay["unverified"][0]
    assert cases["changed_beside_a_traceback"].divergence["kind"] == "changed"


def test_how_long_a_request_took_comes_back(cases):
    assert cases["elapsed"].reproduced > 0


def test_a_skipped_callback_is_named_as_a_cause(cases):
    assert "callback" in " ".join(cases["callback"].divergence["causes"])


def test_tools_of_one_name_are_told_apart_by_module(cases):
    assert cases["namesakes"].reproduced == [1, 1]
    assert cases["namesake_loaded_in_one_process"].reproduced
    (found,) = cases["swapped_namesake"].divergence["differences"]
    assert (found["recorded"], found["replayed"]) == ("diary", "inbox")


def test_a_loop_that_catches_everything_is_left_under_a_tracer_too(cases):
    assert cases["stubborn_under_a_tracer"].divergence["kind"] == "changed"
    assert cases["tracer_afterwards"].reproduced is True
