"""A quick slice of the long run that docs/contributing/proofs.md describes."""

import pytest

from tests.schedule.proof import run_batch

PROGRAMS = 40


@pytest.mark.parametrize(("first", "loop"), [(0, "asyncio"), (PROGRAMS, "uvloop")])
def test_asyncio_programs_replay_the_same_and_each_change_is_reported(first, loop):
    found = run_batch(first, PROGRAMS, loop, threads=False)

    assert len(found) == PROGRAMS
    assert [each for each in found if not (each["same"] and each["caught"])] == []


@pytest.mark.parametrize(("first", "loop"), [(0, "asyncio"), (PROGRAMS, "uvloop")])
def test_programs_with_threads_replay_the_same_or_name_a_race(first, loop):
    found = run_batch(first, PROGRAMS, loop, threads=True)

    assert len(found) == PROGRAMS
    assert [each for each in found if not each["caught"]] == []
    others = [each for each in found if not each["same"]]
    assert [each for each in others if each["reproduced"] or not each["race"]] == []
    assert len(others) <= 3, others
