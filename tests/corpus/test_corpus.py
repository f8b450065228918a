"""Each framework's agents, in an environment of their own. proof.py has what is checked."""

import pytest

from tests.corpus.family import NAMES
from tests.corpus.proof import Proof

QUICK = ("agent_framework",)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in NAMES]
)
def test_its_agents_replay_as_written(name, tmp_path):
    proof = Proof(name, tmp_path)
    assert len(proof.agents) >= 2
    assert not proof.problems(), "\n".join(proof.problems())
