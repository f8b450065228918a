"""A retriever can be entered and answered, as a tool can."""

import pytest

from tests.support.app import App

AGENT = """
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from otel_replay import replayable

class Shouting(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document(query.upper())]

@replayable
def run():
    return [found.page_content for found in Shouting().invoke("tea")]
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("retrievers")).write(AGENT)
    app.record()
    app.edit("upper", "title")
    return app


def test_an_edit_to_a_skipped_retriever_is_named(project):
    done = project.replay()
    assert done.reproduced == ["TEA"]
    assert "Shouting" in str(done.json["unverified"])


@pytest.mark.slow
def test_entering_it_shows_the_edit(project):
    [difference] = project.replay("--enter", "Shouting").divergence["differences"]
    assert (difference["recorded"], difference["replayed"]) == ("TEA", "Tea")


@pytest.mark.slow
def test_an_answer_becomes_documents(project):
    done = project.replay("--answer", 'Shouting=[{"page_content": "milk"}]')
    assert done.json["result"] == ["milk"]
