"""The benchmarks run, and the targets that are not timed hold. No peers and no timing here."""

import subprocess
import sys

import pytest

from benchmarks import ROOT, text
from benchmarks.bench import Bench
from benchmarks.parts import size, streams


def test_the_text_is_long_enough_and_never_repeats():
    passages = text.passages()
    assert len(set(passages)) == len(passages) >= 2 * 500


def test_tapes_stay_within_their_size_targets():
    with Bench(quick=True, with_peers=False) as bench:
        size.run(bench)
    assert len(bench.targets) == 7
    assert [target for target in bench.targets if not target.met] == []


def test_no_chunk_of_a_stream_is_held_back():
    with Bench(quick=True, with_peers=False, rounds=1) as bench:
        streams.run(bench)
    passed = [target.measured for target in bench.targets if target.what.startswith("Chunks")]
    assert passed == ["50 of 50", "50 of 50"]


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "benchmarks", *arguments],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=300,
    )


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        ("calls", 4),
        ("replay", 1),
        ("reads", 2),
        ("decorators", 4),
        ("imports", 1),
        ("statements", 10),
        ("threads", 6),
        ("large", 7),
    ],
)
@pytest.mark.slow
def test_a_timed_part_prints_its_targets(name, targets):
    done = command(name, "--quick", "--no-peers", "--rounds", "1")
    assert done.returncode == 0, done.stderr
    head, _, *rows = done.stdout.partition("### Targets")[2].strip().splitlines()
    assert head == "| What | Measured | Target | Result |"
    assert len(rows) == targets


def test_an_unknown_part_is_refused():
    done = command("speed")
    assert done.returncode == 2
    assert "no benchmark is named speed" in done.stderr
