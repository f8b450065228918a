"""Order comes back where threads block unseen, and where a cold process does other work."""

from pathlib import Path

import pytest

from tests.support.app import App
from tests.support.cases import record_and_replay

# A library that does one more piece of work when it is told to, as one does on its first use.
LIBRARY = """
import asyncio, select, sys
from concurrent.futures import ThreadPoolExecutor

POOL = ThreadPoolExecutor(3)

def run(function):
    return POOL.submit(lambda: function()).result()

def emit(extra):
    if extra:
        run(dict)

async def in_a_task(extra):
    for _ in range(1 + extra):
        await asyncio.create_task(asyncio.sleep(0))

async def after_a_timer(extra):
    for _ in range(1 + extra):
        await asyncio.sleep(0.002)

async def in_a_thread(extra):
    if extra:
        await asyncio.to_thread(dict)

def append_after(items, item, seconds):
    select.select([], [], [], seconds)
    items.append(item)

def preempt(function, seconds, after=0):
    calls = []

    def hold(frame, event, _):
        if event == "call" and frame.f_code.co_name == function:
            calls.append(1)
            if len(calls) > after:
                sys.setprofile(None)
                select.select([], [], [], seconds)

    if seconds:
        sys.setprofile(hold)

def then(job, items, seconds):
    select.select([], [], [], seconds)
    job.add_done_callback(lambda _: items.append("done"))
    items.append("added")
"""


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("races")
    app = App(folder / "checkout").write(LIBRARY, "../site-packages/background.py")
    app.env["PYTHONPATH"] = str(folder / "site-packages")
    return record_and_replay(app, Path(__file__).parents[1] / "support/agents/races.py")


@pytest.mark.parametrize("name", ["blocked_in_ctypes", "blocked_in_select"])
def test_what_others_did_while_a_thread_blocked_in_c_comes_back(cases, name):
    assert len(cases[name].reproduced) == 12


def test_a_native_lock_goes_to_the_thread_that_had_it(cases):
    assert sorted(cases["module_lock"].reproduced) == list(range(6))


def test_a_simple_queue_gives_each_item_to_the_thread_that_got_it(cases):
    assert sorted(number for _, number in cases["simple_queue"].reproduced) == list(range(6))


def test_a_simple_queues_timeout_takes_no_real_time(cases):
    assert cases["simple_queue_times_out"].reproduced == 1


def test_a_race_that_does_not_come_back_is_named_with_its_place(cases):
    divergence = cases["raced_in_a_library"].divergence
    assert divergence["kind"] == "outcome"
    [cause] = [cause for cause in divergence["causes"] if "race between threads" in cause]
    assert "near agent.py:" in cause
    assert cause == divergence["causes"][0]


@pytest.mark.parametrize(
    ("name", "items"),
    [
        ("preempted_before_a_put", {"put"}),
        ("preempted_before_a_job", {"job", "entry"}),
        ("preempted_in_the_next_round", {0, 1, 2, "entry"}),
        ("preempted_before_a_callback", {"done", "added"}),
    ],
)
def test_a_thread_is_stopped_on_the_same_side_of_what_others_can_see(cases, name, items):
    assert set(cases[name].reproduced) >= items


@pytest.mark.parametrize("work", ["job", "task", "timer", "thread"])
@pytest.mark.parametrize("change", ["one_more", "one_fewer"])
def test_a_cold_process_may_do_other_work_in_a_library(cases, change, work):
    assert len(cases[f"{change}_{work}"].reproduced) == (5 if work == "job" else 4)


def test_a_job_that_a_worker_had_taken_cannot_be_cancelled(cases):
    assert cases["cancelled_just_too_late"].reproduced == [[False, True], 0]


@pytest.mark.parametrize(
    "name",
    [
        "ended_just_before_an_answer",
        "ended_just_before_one_of_two_answers",
        "answered_while_the_end_was_written",
    ],
)
def test_an_answer_that_the_runs_end_overtook_is_not_handed_over(cases, name):
    assert cases[name].reproduced == 3


@pytest.mark.parametrize("held_up", ["starting_a_thread", "blocking_in_c"])
def test_the_runs_end_excuses_no_call_that_comes_before_where_it_found_a_job(cases, held_up):
    assert cases[f"outlived_{held_up}"].reproduced == 3
    assert cases[f"changed_{held_up}"].divergence["kind"] == "changed"


def test_the_runs_end_excuses_no_call_in_a_callback_that_a_loop_had_got_past(cases):
    assert cases["outlived_on_a_loop"].reproduced == 3
    assert cases["changed_on_a_loop"].divergence["kind"] == "unrecorded"


@pytest.mark.parametrize("step", ["call", "timer", "call_and_held_up"])
def test_the_runs_end_excuses_nothing_in_a_task_whose_loop_was_between_tasks(cases, step):
    assert cases[f"outlived_idle_after_{step}"].reproduced == 3
    assert cases[f"changed_idle_after_{step}"].divergence["kind"] == "unrecorded"


def test_a_call_that_may_be_new_or_may_have_come_too_late_is_unverified(cases):
    def doubts(name):
        assert cases[name].reproduced == 3
        return [each for each in cases[name].replay["unverified"] if "Either that is new" in each]

    assert doubts("outlived_in_another_task") == []
    [doubt] = doubts("changed_beside_another_task")
    assert "tool ask_later" in doubt


def test_the_runs_end_excuses_no_call_in_a_job_that_its_worker_had_finished(cases):
    assert cases["outlived_by_the_next_job"].reproduced == 3
    assert cases["changed_before_the_next_job"].divergence["kind"] == "changed"


@pytest.mark.parametrize("calls", [0, 1])
def test_a_read_that_the_runs_end_overtook_does_not_stand_in_for_one_that_is_gone(cases, calls):
    assert cases[f"outlived_reading_after_{calls}"].reproduced == 3
    assert cases[f"changed_reading_after_{calls}"].divergence["kind"] == "leftover"


def test_a_call_gets_as_many_cancellations_as_it_did(cases):
    assert cases["cancelled_again_while_cleaning_up"].reproduced in ("moved on", "timed out")


def test_a_close_that_a_cancellation_spared_is_spared_again(cases):
    assert cases["spared_while_closing"].reproduced in ("moved on", "timed out")


def test_a_tool_that_a_cancellation_spared_leaves_its_task_uncancelled(cases):
    assert cases["spared_in_a_tool"].reproduced == 0
