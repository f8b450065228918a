"""Order across tasks, and the parts of a tool's input that cannot simply be compared."""

import pytest


@pytest.fixture(scope="module")
def cases(play):
    production = {"APP_TIMEOUT": "30", "APP_DEBUG": "yes"}
    return play("overtaking", record_env=production, options="capture=['clock', 'rng']")


@pytest.mark.parametrize("name", ["gathered", "gathered_in_a_task"])
def test_calls_that_now_overlap_are_altered(cases, name):
    assert cases[name].replay["status"] == "altered", cases[name].replay
    assert "step 2 began before step 1" in cases[name].replay["changes"][0]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("await_moved", ["Step 2 began before step 1"]),
        ("join_moved", ["Step 2 began before step 1"]),
        ("lambda_given", ["`what` of tool do_now holds a lambda"]),
        ("lambda_held", ["`self.keep` of tool go holds a lambda"]),
        ("incidental", ["self.pid", "self.started", "self.nonce", "self.timeout", "self.debug"]),
    ],
)
def test_what_may_have_another_reason_is_listed(cases, name, words):
    replay = cases[name].replay
    assert replay["status"] == "reproduced", replay
    assert [each for each in words if each not in " ".join(replay["unverified"])] == []


def test_tasks_that_share_a_semaphore_are_verified_in_full(cases):
    replay = cases["limited"].replay
    assert (replay["status"], replay["unverified"]) == ("reproduced", [])


@pytest.mark.parametrize("name", ["swapped_tasks", "swapped_threads", "swapped_jobs"])
def test_a_stall_says_that_the_order_changed(cases, name):
    assert "The order of calls changed" in cases[name].divergence["message"]


def test_a_leak_that_was_met_is_not_called_unmet(cases):
    (change,) = cases["uses_sqlite"].replay["changes"]
    assert "used the SQLite database own.db" in change


def test_a_changed_attribute_diverges_and_names_the_lasting_cure(cases):
    causes = cases["equal_to_a_setting_by_chance"].divergence["causes"]
    assert causes[-1].endswith('@tool(skip=["self.amount"])')
