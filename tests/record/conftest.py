from pathlib import Path

import pytest

from tests.support.app import App
from tests.support.cases import record_and_replay


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    """Record and replay the cases of a file in agents/."""

    def played(name, env=(), **how):
        app = App(tmp_path_factory.mktemp(name))
        app.env.update(env)
        return record_and_replay(app, Path(__file__).parent / f"agents/{name}.py", **how)

    return played
