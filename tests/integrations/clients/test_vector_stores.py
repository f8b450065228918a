"""Qdrant, Chroma and LangChain's retrievers replay on a machine that has none of the stores."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.integrations.clients.recording import calls, play
from tests.services.fixtures import eventually, free_address
from tests.support.app import App
from tests.support.cases import differences
from tests.support.servers import Reply, Server

pytestmark = pytest.mark.slow
FAITHFUL = [
    *("qdrant_embedded", "qdrant_awaited", "qdrant_remote"),
    *("chroma_embedded", "chroma_remote", "chroma_awaited", "retrievers", "langchain_stores"),
]


@contextmanager
def chroma_server(folder):
    host, port = (address := free_address()).split(":")
    command = [Path(sys.executable).with_name("chroma"), "run", "--host", host, "--port", port]
    quiet = {"ANONYMIZED_TELEMETRY": "False"}
    with subprocess.Popen(command, cwd=folder, env=quiet, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: _answers(f"http://{address}/api/v2/heartbeat"), timeout=120)
            yield address
        finally:
            server.kill()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return App(tmp_path_factory.mktemp("vectors"))


@pytest.fixture(scope="module")
def cases(project, tmp_path_factory):
    stores = tmp_path_factory.mktemp("stores")
    # Qdrant's server comes in no package, so two of its answers are given here.
    with chroma_server(stores) as address, Server() as qdrant:
        counted = {"result": {"count": 3}, "status": "ok", "time": 0}
        qdrant.routes["/qdrant/collections/faq/points/count"] = lambda request: counted
        qdrant.routes["/qdrant/collections/other/points/count"] = lambda request: Reply({}, 404)
        live = {"ADDRESS": address, "STORES": str(stores), "QDRANT": qdrant.url}
        return play(project, "vector", live)


@pytest.mark.parametrize("name", FAITHFUL)
def test_it_replays_with_no_store(cases, project, name):
    assert "raised" not in cases[name].reproduced, cases[name].recorded
    assert not cases[name].tape.leaks
    assert not (project.folder / "missing").exists()


def test_the_application_gets_the_real_answers(cases):
    assert cases["qdrant_awaited"].recorded == [0, 2]
    assert cases["qdrant_remote"].recorded == [3, 404]
    assert cases["chroma_embedded"].recorded == [[["tea", "milk"]], [[3, 1], [4, 1]], 3]


def test_a_call_is_one_step_with_one_span(cases):
    assert [(each.kind, each.name) for each in calls(cases["qdrant_remote"])] == [
        ("qdrant", "count")
    ] * 2
    [span] = cases["chroma_embedded"].named("query faq")
    assert span.attributes["db.system.name"] == "chroma"
    assert span.attributes["db.collection.name"] == "faq"
    names = {each.name for each in calls(cases["retrievers"])}
    assert names == {"VectorStoreRetriever", "Shouting"}


@pytest.mark.parametrize("name", ["query", "filter", "retriever", "own_retriever"])
def test_a_changed_search_diverges(cases, name):
    assert differences(cases[f"changed_{name}"])[0][1:3] in [(1, 2), ("ada", "bob")]


def test_a_long_vector_is_compared_by_its_digest(cases):
    [(path, recorded, now)] = [each[:3] for each in differences(cases["changed_vector"])]
    assert path.endswith("points[0].vector")
    assert recorded[:14] == now[:14] == "<vector of 64,"


AT_IMPORT = """
import os, chromadb
from otel_replay import replayable

quiet = chromadb.Settings(anonymized_telemetry=False)
client = chromadb.PersistentClient(os.environ["STORE"], quiet)
faq = client.get_or_create_collection("faq")
if not faq.count():
    faq.add(ids=["tea"], embeddings=[[1, 2]], documents=["Tea is hot."])

@replayable
def run():
    return faq.query(query_embeddings=[[1, 2]])["documents"]
"""


def test_the_command_opens_no_store_at_import(app):
    app.write(AT_IMPORT).record(env={"STORE": "production"})
    assert app.replay(env={"STORE": "laptop"}).reproduced == [["Tea is hot."]]
    assert not (app.folder / "laptop").exists()
