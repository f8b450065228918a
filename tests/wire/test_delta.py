import random

from hypothesis import given, settings
from hypothesis import strategies as st

from otel_replay._wire.delta import align


def noise(size, seed):
    return random.Random(seed).randbytes(size)


def unshared(new, base):
    """How much of `new` is left over, having checked that every copy is true and in order."""
    done = shared = 0
    for at, source, length in align(new, base):
        assert at >= done and source >= 0 and length > 0
        assert at + length <= len(new)
        assert new[at : at + length] == base[source : source + length]
        done, shared = at + length, shared + length
    return len(new) - shared


HEAD, HISTORY, TOOLS, NEW = noise(500, 1), noise(50_000, 2), noise(900, 3), noise(2000, 4)


def test_an_equal_body_is_one_copy():
    assert align(HISTORY, HISTORY) == [(0, 0, len(HISTORY))]


def test_nothing_is_shared_with_an_empty_or_unrelated_body():
    assert align(b"", HISTORY) == align(HISTORY, b"") == align(NEW, HISTORY) == []


def test_appended_history():
    assert unshared(HEAD + HISTORY + NEW + TOOLS, HEAD + HISTORY + TOOLS) == len(NEW)


def test_history_trimmed_from_the_front():
    assert unshared(HEAD + HISTORY[2000:] + NEW + TOOLS, HEAD + HISTORY + TOOLS) <= len(NEW)


def test_a_time_in_the_system_prompt():
    new, base = HEAD + b"10:01" + HISTORY + NEW + TOOLS, HEAD + b"09:59" + HISTORY + TOOLS
    assert unshared(new, base) <= len(NEW) + 5


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.integers(0, 5), max_size=12), st.lists(st.integers(0, 5), max_size=12))
def test_copies_are_true_of_repetitive_bodies(new, base):
    blocks = [b"a" * 70, b"ab" * 40, noise(30, 1), noise(200, 2), noise(90, 3), b"x"]
    new, base = (b"".join(blocks[n] for n in order) for order in (new, base))
    assert unshared(new, base) >= 0
