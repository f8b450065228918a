"""Record an application in one process, and replay it in another.

As in production, the recording imports it from site-packages. The replay has the checkout.
"""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

# What an application adds at start-up. `exporter` and `options` are filled in.
_RECORD = """
import asyncio, json, sys
sys.path[0] = {home!r}
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
import otel_replay
{before}
provider = TracerProvider()
provider.add_span_processor({exporter})
provider.add_span_processor(otel_replay.ReplaySpanProcessor({options}))
trace.set_tracer_provider(provider)
import {module} as agent
{script}
provider.shutdown()
"""
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "SYSTEMROOT", "CI")


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def divergence(self):
        assert self.code == 1, self.out + self.err
        return self.json["divergence"]

    @property
    def reproduced(self):
        """The result of a replay that must have reproduced."""
        assert self.code == 0, self.out + self.err
        return self.json.get("result", self.json.get("error"))


class App:
    """A folder with an `agent.py`, and the tape file `tape.jsonl`."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.tape = folder / "tape.jsonl"
        self.env = {name: os.environ[name] for name in _INHERITED if name in os.environ}

    def write(self, source, name="agent.py"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return self

    def edit(self, old, new, name="agent.py"):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        # An edit within the same second, of the same length, would go unseen by the cache.
        for cached in self.folder.rglob("*.pyc"):
            cached.unlink()

    def line_of(self, text, name="agent.py"):
        lines = (self.folder / name).read_text().splitlines()
        return next(number for number, line in enumerate(lines, 1) if text in line)

    def run(self, *arguments, env=None, stdin="", timeout=120, python=sys.executable):
        done = subprocess.run(
            [python, *map(str, arguments)],
            cwd=self.folder,
            env={**self.env, **(env or {})},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        return Finished(done.returncode, done.stdout, done.stderr)

    def python(self, source, **how):
        return self.run("-c", textwrap.dedent(source), **how)

    def install(self):
        """Put the Python files where a wheel would, which is far quicker than building one."""
        site = self.folder.with_name(f"{self.folder.name}.venv") / "site-packages"
        shutil.rmtree(site, ignore_errors=True)
        files = [file.relative_to(self.folder) for file in self.folder.rglob("*.py")]
        for file in files:
            (site / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.folder / file, site / file)
        (info := site / "application-1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: application\nVersion: 1.0\n")
        (info / "RECORD").write_text("".join(f"{file.as_posix()},,\n" for file in files))
        return site

    def record(
        self,
        script="print(json.dumps(agent.run(), default=repr))",
        *,
        options="",
        before="",
        exporter=None,
        module="agent",
        check=True,
        installed=True,
        **how,
    ):
        """Run `script` in a process that records. `agent`, `asyncio` and `json` are at hand.

        The working folder is the checkout, but the code comes from there only if not `installed`.
        """
        self.tape.unlink(missing_ok=True)
        exporter = (
            exporter or f"BatchSpanProcessor(otel_replay.FileSpanExporter({self.tape.name!r}))"
        )
        parts = {"before": textwrap.dedent(before), "script": textwrap.dedent(script)}
        parts["home"] = str(self.install()) if installed else ""
        source = _RECORD.format(exporter=exporter, options=options, module=module, **parts)
        done = self.run("-c", source, **how)
        assert done.code == 0 or not check, done.err
        return done

    def cli(self, *arguments, **how):
        return self.run("-m", "otel_replay", *arguments, **how)

    def replay(self, *more, app="agent", trace=None, **how):
        return self.cli("replay", trace or self.tape, "--app", app, "--json", *more, **how)

    def spans(self):
        """The recorded spans, as `otel_replay._core.spans.Span`."""
        from otel_replay._sources import iter_traces

        return [span for trace in iter_traces(self.tape) for span in trace]


@pytest.fixture
def app(tmp_path):
    return App(tmp_path)


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    """Record and replay the cases of a file in agents/."""
    from tests.support.cases import record_and_replay

    def played(name, env=(), **how):
        app = App(tmp_path_factory.mktemp(name))
        app.env.update(env)
        return record_and_replay(app, Path(__file__).parent / f"agents/{name}.py", **how)

    return played


@pytest.fixture(scope="session")
def pip_install(tmp_path_factory):
    """Build a project's wheel, and install it in a site-packages folder of its own."""

    def install(project):
        site = tmp_path_factory.mktemp("venv") / "site-packages"
        pip = ("-m", "pip", "install", "--quiet", "--disable-pip-version-check")
        command = [sys.executable, *pip, "--no-deps", "--target", site, project]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return site

    return install
