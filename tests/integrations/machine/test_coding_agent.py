"""mini-swe-agent works through a shell, and replays with its folder gone."""

import shutil

import pytest

from tests.corpus.family import ROOT, environment
from tests.support.app import App
from tests.support.servers import Call, Server, Turn, fresh

AGENT = """
from pathlib import Path

import yaml
from minisweagent import package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

from otel_replay import replayable

@replayable
def run(task, folder):
    config = yaml.safe_load((package_dir / "config/mini.yaml").read_text())
    agent = DefaultAgent(
        LitellmModel(model_name="openai/small", cost_tracking="ignore_errors"),
        LocalEnvironment(cwd=folder, timeout=3, **config["environment"]),
        system_template=config["agent"]["system_template"],
        instance_template=config["agent"]["instance_template"],
        output_path=Path(folder, "trajectory.json"),
    )
    return agent.run(task)["submission"], Path(folder, "sum.py").read_text()
"""
# The prompt names the system, which on the laptop is another.
ANOTHER_SYSTEM = (
    "import os; os.uname = lambda: ('Darwin', 'laptop', '24.0', 'Kernel', 'arm64')\n"
    "import platform; platform._uname_cache = None\n"
)


@pytest.mark.slow
def test_it_replays_with_its_folder_gone(tmp_path):
    python, project = environment("mini_swe_agent", ["mini-swe-agent"]), tmp_path / "project"
    App(project).write("print(1 - 1)\n", "sum.py")
    commands = [
        "ls -l && cat sum.py",
        f"sed -i 's/ - / + /' sum.py && echo '# {fresh()}' >> sum.py && python3 sum.py",
        "echo waiting; sleep 600",
        "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && date +%N",
    ]
    left = iter(commands)
    app = App(tmp_path / "checkout").write(AGENT)
    app.env |= {"PYTHONPATH": str(ROOT), "HOME": str(tmp_path), "MSWEA_SILENT_STARTUP": "1"}
    app.env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    with Server(lambda request: Turn(calls=[Call("bash", {"command": next(left)})])) as server:
        app.env |= server.env
        script = f"print(json.dumps(agent.run('Mend sum.py', {str(project)!r})))"
        recorded = app.record(script, python=python, timeout=600)
    shutil.rmtree(project)
    app.write(ANOTHER_SYSTEM + AGENT)

    assert "otel-replay" not in recorded.err
    assert "1 + 1" in recorded.json[1]
    assert app.replay(python=python, timeout=600).reproduced == recorded.json
    assert not project.exists()
