"""A library that is absent costs nothing, and one that cannot be hooked breaks nothing."""

import pytest

from otel_replay import load

AGENT = """
import {library}
from otel_replay import replayable

@replayable
def run():
    return {library}.answer()
"""


@pytest.mark.parametrize(
    "library", ["aiohttp", "botocore.session", "grpc", "litellm", "mcp.shared"]
)
def test_a_strange_version_warns_once_and_marks_the_tape(app, library):
    package, _, module = library.partition(".")
    app.write(f"import {library}", f"{package}/__init__.py")
    app.write("def answer(): return 42", f"{package}/{module or '__init__'}.py")
    # Without metadata, a package called mcp would be the application's own.
    app.write("Name: mcp\nVersion: 9\n", "mcp-9.dist-info/METADATA")
    app.write(AGENT.format(library=library))
    done = app.record("print(agent.run(), agent.run())", installed=False)
    assert done.out == "42 42\n"
    assert done.err.count(f"This version of {package} cannot be hooked") == 1
    runs = [span for span in app.spans() if "otel_replay.replayable" in span.attributes]
    assert [span.attributes["otel_replay.replayable"] for span in runs] == [False, False]
    assert "cannot be hooked" in load(runs[0].trace_id, file=app.tape).notes[0]


def test_the_applications_own_module_is_not_taken_for_a_library(app):
    for name in ("agents", "mcp"):
        app.write("def answer(): return 42", f"{name}.py")
    app.write("import mcp" + AGENT.format(library="agents"))
    assert app.record().err == ""
    assert app.replay().reproduced == 42


def test_a_library_that_is_not_imported_is_not_loaded(app):
    app.write("import sys")
    loaded = app.record("print(json.dumps(list(agent.sys.modules)))").json
    for library in ("aiohttp", "botocore", "grpc", "litellm", "mcp", "urllib3", "websockets"):
        assert library not in loaded
        assert f"otel_replay._integrations.{library}" not in loaded


@pytest.mark.parametrize("indent", ["", "    "], ids=["at import", "in the run"])
def test_a_replay_is_refused_where_it_could_not_stop_a_call(app, indent):
    app.write("def answer(): open('called', 'w').close()", "grpc/__init__.py")
    source = "from otel_replay import replayable\n@replayable\ndef run():\n    pass\n"
    app.write(source).record()
    app.write(source.replace("pass", "import grpc; grpc.answer()") + f"{indent}import grpc\n")
    done = app.replay()
    assert (done.code, done.json["status"]) == (3, "unusable")
    assert "grpc cannot be hooked" in done.json["reason"]
    assert not (app.folder / "called").exists()
