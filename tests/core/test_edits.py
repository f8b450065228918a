"""Each edit in a long text gets an excerpt of its own."""

import pytest

from otel_replay._core.diff import Difference

PROSE = " ".join(f"word{number}" for number in range(300))


@pytest.mark.parametrize("filler", [PROSE, "Go on. " * 300])
@pytest.mark.parametrize("first", ["BRIEF", "KIND AND ALSO VERY BRIEF", ""])
def test_two_edits_far_apart(filler, first):
    old, new = f"Be KIND. {filler} Say YES. {filler}", f"Be {first}. {filler} Say NO. {filler}"
    (was_first, now_first), (was_second, now_second) = Difference("", old, new).places()
    assert ("Be KIND." in was_first, f"Be {first}." in now_first) == (True, True)
    assert ("Say YES." in was_second, "Say NO." in now_second) == (True, True)


def test_a_report_stays_short_and_says_that_there_is_more():
    _, now = Difference("", PROSE * 50, PROSE.replace("word7 ", "x ") * 50).excerpts()
    assert (len(now) < 500, now.endswith("(and more edits)")) == (True, True)
