"""What later Pythons added is recorded and replayed too."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.app import App
from tests.support.cases import record_and_replay
from tests.support.exported import everything_in

pytestmark = pytest.mark.skipif(sys.version_info < (3, 15), reason="`make test` runs it on 3.15")
AGENT = Path(__file__).parents[1] / "support/agents/newer.py"


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("newer")).write(os.urandom(8).hex(), "files/menu.txt")
    return record_and_replay(app, AGENT, record_env={"REMOVE": "files"})


@pytest.mark.parametrize(
    "name",
    [
        *("names_that_are_defined_later", "ids", "eager_tasks", "cancelled_group", "frozen"),
        *("path_info", "path_copy", "path_move", "compressed", "read_into"),
    ],
)
def test_it_replays_with_none_of_the_files(cases, name):
    assert "raised" not in str(cases[name].reproduced)


def test_a_frozendict_comes_back_as_one_and_is_redacted(cases):
    assert cases["frozen"].reproduced[0] == "frozendict"
    assert "open-sesame" not in everything_in(cases["frozen"].file)
