"""A quick slice of the long run that docs/concurrency.md describes."""

import pytest

from tests.schedule.proof import run_batch

PROGRAMS = 60


@pytest.mark.parametrize(("first", "loop"), [(0, "asyncio"), (PROGRAMS, "uvloop")])
def test_random_programs_replay_the_same_and_each_change_is_reported(first, loop):
    found = run_batch(first, PROGRAMS, loop, False)

    assert len(found) == PROGRAMS
    assert [each for each in found if not (each["same"] and each["caught"])] == []
