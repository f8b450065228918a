"""The rules by which a replay picks who goes on, on made-up turns and with no thread or loop."""

from types import SimpleNamespace

import pytest

from otel_replay._core.tape import Event, Tape, Turn
from otel_replay._schedule.dispatcher import Dispatcher
from otel_replay._schedule.order import Order
from otel_replay._schedule.protocol import Wake, never

JOB, WAIT, TIMER, OTHER = range(2**48, 2**48 + 4)
APP = SimpleNamespace(role="app")
LIBRARY = SimpleNamespace(role="library")


class Replay:
    """Stands for the event loop, which takes each turn at once, and for the listener."""

    failed = False

    def __init__(self, *keys, cut=""):
        events = tuple(Event(step, "tool", "work", flow=step % 2) for step in (1, 2, 3))
        tape = Tape("", "", events, turns=tuple(map(Turn, keys)), cut=cut)
        self.dispatcher = Dispatcher(tape, self)
        self.went, self.findings = [], []

    def run(self, *wakes):
        self.dispatcher.begin_here()
        for wake in wakes:
            wake.queue, wake.action = self, print
            self.dispatcher.expect(wake)
        while self.dispatcher.running is not None:
            self.dispatcher.running = None
            self.dispatcher.advance()
        return self.went

    def is_free(self, paused):
        return True

    def hand(self, wake, index):
        self.went.append(wake.key)

    def reordered(self, early, before):
        self.findings.append(f"{early.key} before {before.step}")

    def cannot_move(self):
        self.findings.append("stalled")


def call(step):
    return Wake(step, "a call", flow=step % 2)


def timer(key, delay, place, fires=False, known=True):
    return Wake(key, "a timer", ready=never, delay=delay, known=known, place=place, timed_out=fires)


def test_wake_ups_go_in_the_order_of_the_tape():
    replay = Replay(2, JOB, 1, 3)
    assert replay.run(call(1), call(3), Wake(JOB, "a job"), call(2)) == [2, JOB, 1, 3]
    assert replay.findings == []


def test_one_that_is_not_on_the_tape_goes_only_when_the_next_has_no_taker():
    assert Replay(1, 2, 3).run(Wake(JOB, "a job"), call(1), call(2)) == [1, 2, JOB]


def test_a_turn_without_a_taker_is_left_out_unless_it_is_a_calls():
    assert Replay(JOB, 1).run(call(1)) == [1]
    assert Replay(2, 1).run(call(1)) == []


def test_a_taker_that_is_on_its_way_is_waited_for_until_it_is_overdue():
    replay = Replay(WAIT, 1)
    assert replay.run(Wake(WAIT, "a wait", ready=never), call(1)) == []
    replay.dispatcher.give_up_waiting(None, replay.dispatcher.progress)
    assert replay.went == [1]


def test_a_later_wait_goes_early_if_the_next_call_depends_on_it():
    assert Replay(1, WAIT).run(Wake(WAIT, "a wait")) == [WAIT]


@pytest.mark.parametrize(("place", "went"), [(LIBRARY, [TIMER]), (APP, [])])
def test_only_a_librarys_timer_fires_early(place, went):
    assert Replay(1, TIMER).run(timer(TIMER, 5, place, fires=True)) == went


def test_a_flows_own_calls_may_swap_and_that_is_reported():
    replay = Replay(1, 3)
    assert replay.run(call(3)) == [3]
    assert replay.findings == ["3 before 1"]


def test_timers_that_are_not_on_the_tape_fire_last_and_shortest_first():
    replay = Replay(1, 2)
    unknown = [timer(key, delay, LIBRARY, known=False) for key, delay in ((TIMER, 9), (OTHER, 2))]
    assert replay.run(*unknown, call(1)) == [1, OTHER, TIMER]
    assert replay.dispatcher.skipped_time == 11


def test_a_timer_that_never_fired_in_the_recording_does_not_now():
    assert Replay(1).run(timer(TIMER, 1, APP)) == []


def test_the_end_of_a_cut_tape_is_reported_at_once():
    replay = Replay(1, cut="It was killed.")
    assert replay.run(call(1), call(2)) == [1]
    assert replay.findings == ["stalled"]


def test_a_resume_belongs_to_the_thread_that_took_the_turn_before():
    order = Order([Turn(JOB), Turn(1), Turn(-2, 0, "interrupted", place=7), Turn(-4, 3)])
    assert [turn.place for turn in order.resumes_after(0)] == [7]
    assert [turn.after for turn in order.resumes_after(-1)] == [3]
    assert order.resumes_after(1) == []
    assert order.callbacks_after(2) == 3


def test_what_the_end_of_the_run_overtook_never_comes():
    order = Order([Turn(1), Turn(JOB, None, "outlived")])
    order.take(1)
    assert (order.head(), order.left(JOB), order.comes(JOB)) == (None, 1, False)


def test_no_turn_is_left_out_before_the_entry_has_begun():
    replay = Replay(TIMER, WAIT)

    replay.dispatcher.advance()  # The watchdog does, if the entry's thread is slow to start.

    assert replay.run(Wake(WAIT, "a wait"), Wake(TIMER, "a timer")) == [TIMER, WAIT]


def test_a_loop_that_polls_beside_a_blocked_thread_soon_stalls(monkeypatch):
    monkeypatch.setattr("otel_replay._schedule.dispatcher._NAP", 0)
    monkeypatch.setattr("otel_replay._schedule.dispatcher.activity", lambda _: (False, 0.0))
    replay = Replay(1)
    replay.dispatcher.loose.add(1)

    for _ in range(12_000):
        replay.dispatcher.count_callback()

    assert "stalled" in replay.findings
