"""A family is a framework's agents, in agents/NAME.py, and what they need, in families/NAME.py."""

import fcntl
import importlib
import subprocess
import sys
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
NAMES = sorted(file.stem for file in (HERE / "families").glob("*.py"))


@dataclass(frozen=True)
class Family:
    title: str
    packages: Sequence[str]
    """What to install. The support table gives the version of the first."""
    module: str | tuple[str, ...]
    """Its integrations are those whose module's name begins with this."""
    covers: str
    """For the support table: what its agents use."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Turns its telemetry off. `{server}` is the stand-in's address."""
    arguments: Mapping[str, dict | None] = field(default_factory=dict)
    """What the model passes to a tool, if made-up values will not do. None: it is not called."""
    not_tools: Sequence[str] = ()
    """Offered to the model as tools, but replayed call by call: handoffs and other agents."""
    model: Callable | None = None
    """For prompts with a format of their own: `model(request, turn)` gives the `Turn` to send."""
    routes: Mapping[str, Callable] = field(default_factory=dict)
    """Other paths to serve, each as `route(server, request)`."""

    def variables(self, server):
        return {name: text.format(server=server) for name, text in self.env.items()}


def family(name):
    return importlib.import_module(f"tests.corpus.families.{name}").FAMILY


def python_of(name):
    return environment(name, family(name).packages)


def environment(name, packages):
    """An interpreter with these. It finds otel_replay by PYTHONPATH, so checkouts can share it."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [*packages, *project["dependencies"]]
    folder = (ROOT / ".cache/corpus" / name).resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    python, stamp = folder / "bin/python", folder / "installed"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not python.exists():
            _uv("venv", "--clear", "--python", sys.executable, folder)
        if not stamp.exists() or stamp.read_text().splitlines() != wanted:
            _uv("pip", "install", "--python", python, *wanted)
            stamp.write_text("\n".join(wanted))
    return python


def _uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True, timeout=900)
