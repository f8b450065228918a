"""`--app` in each of its forms, and `[tool.otel-replay]`."""

import shutil

import pytest

from tests.support.app import App

AGENT = """
from otel_replay import replayable
from . import words

class Agent:
    @replayable
    def ask(self, prompt):
        return words.GREETING + prompt

agent = Agent()

@replayable
def run(prompt):
    return words.GREETING + prompt

def unmarked(prompt):
    return prompt
"""
FILES = {
    "shop/__init__.py": "",
    "shop/words.py": "GREETING = 'Hi '",
    "shop/agent.py": AGENT,
    "shop/main.py": "import shop.agent",
    "flat dir/flat-agent.py": "import sibling\nfrom shop.agent import run",
    "flat dir/sibling.py": "",
    "clash/token.py": "from shop.agent import run",
    "two.py": "from shop.agent import Agent\na, b = Agent(), Agent()",
    "renamed.py": "import otel_replay\n@otel_replay.replayable\n"
    "def go(prompt): return 'Hi ' + prompt",
    "empty.py": "",
    "broken.py": "def (",
    "needs.py": "\nimport no_such_library",
    "exits.py": "raise SystemExit(0)",
    "unguarded.py": "import otel_replay\notel_replay.ReplaySpanProcessor()\n"
    "from shop.agent import run\nrun('live')",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("project"))
    for name, source in FILES.items():
        app.write(source, name)
    script = """
        with trace.get_tracer("app").start_as_current_span("both"):
            agent.run("you"), agent.agent.ask("you")
    """
    app.record(script, module="shop.agent")
    return app


@pytest.mark.parametrize(
    ("run", "name"),
    [
        ("run", "shop.agent"),
        ("run", "shop.main"),
        ("run", "shop/agent"),
        ("run", "./shop/agent.py:run"),
        ("run", "flat dir/flat-agent.py"),
        ("run", "clash/token.py"),
        ("run", "renamed"),
        ("Agent.ask", "shop/agent.py"),
        ("Agent.ask", "two:a"),
        ("Agent.ask", "two:b.ask"),
    ],
)
def test_forms(project, run, name):
    assert project.replay("--run", run, app=name).reproduced == "Hi you"


@pytest.mark.parametrize(
    ("run", "name", "message"),
    [
        ("run", "nowhere", "No module named 'nowhere'. Run this from the project's folder."),
        ("run", "nowhere.py", "There is no file nowhere.py."),
        ("run", "shop.agent.run", "shop.agent:run"),
        ("run", "broken", "SyntaxError"),
        ("run", "needs.py", "needs.py:2: No module named 'no_such_library'."),
        ("run", "exits", "exits while being imported"),
        ("run", "unguarded", 'calls run live. Put that under `if __name__ == "__main__":`'),
        ("run", "shop.agent:missing", "shop.agent:missing does not exist"),
        ("run", "shop.agent:unmarked", "unmarked is not marked @replayable"),
        ("run", "empty", "no @replayable called run (it has: none)"),
        ("Agent.ask", "two", "holds 2 objects"),
        ("Agent.ask", "shop.agent:Agent.ask", "is a method"),
    ],
)
def test_errors(project, run, name, message):
    done = project.replay("--run", run, app=name)
    assert (done.code, "Traceback" in done.err) == (2, False), done.out + done.err
    assert message in done.err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('\ufeff[tool.otel-replay]\r\napp = "shop.agent"\r\n', ""),
        ('[tool.otel-replay]\napp = "shop/agent.py:run"', ""),
        ("tool = 3", "Which code? The tape was recorded from shop.agent:run."),
        ('[tool.otel-replay]\napp = ["shop.agent", 3]', "takes a name"),
        ("[tool.otel-replay", "pyproject.toml cannot be read"),
    ],
)
def test_pyproject_is_found_from_a_folder_below(project, tmp_path, settings, message):
    shutil.copytree(project.folder / "shop", tmp_path / "shop")
    (tmp_path / "pyproject.toml").write_bytes(settings.encode())
    (tmp_path / "docs").mkdir()
    done = App(tmp_path / "docs").cli("replay", project.tape, "--run", "run")
    assert done.code == (2 if message else 0), done.err
    assert message in done.err
