"""Record one family's agents, replay them, and list what went wrong."""

import ast
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field

import otel_replay
from tests.corpus.family import HERE, ROOT, family, python_of
from tests.corpus.model import Model
from tests.support.app import App


@dataclass
class Run:
    agent: str
    state: str
    number: int
    trace_id: str
    faults: list[str] = field(default_factory=list)


class Proof:
    """`faults` are the family's own, and each of `runs` has its own too."""

    def __init__(self, name, folder, only=()):
        self.family, self._python, self._folder = family(name), python_of(name), folder
        self.version, self.runs, self.faults = "", [], []
        self._checkout = App(folder / "checkout")
        shutil.copytree(HERE / "shop", self._checkout.folder / "shop")
        source = (HERE / f"agents/{name}.py").read_text()
        self._checkout.write(source, "shop/agent.py").write("", "shop/__init__.py")
        self.agents = [each for each in _agents_in(source) if each in only or not only]
        with Model(self.family) as model:
            self._env = model.env | self.family.variables(model.url)
            self._record()
        self._env = {key: text for key, text in self._env.items() if not key.endswith("_API_KEY")}
        if self.runs:
            for run in self.runs:
                self._check_tape(run, model.calls.get(run.number, {}).values())
            self._check_prediction()
            self._check_replays()
            self._check_edit()

    def problems(self):
        own = [f"{run.agent}, {run.state}: {fault}" for run in self.runs for fault in run.faults]
        return self.faults + own

    def _run(self, place, *arguments, path=()):
        """In this folder, with a new and empty home folder."""
        home = self._folder / "home"
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        paths = {"HOME": str(home), "PYTHONPATH": os.pathsep.join(map(str, [*path, ROOT]))}
        return subprocess.run(
            [self._python, "-m", *map(str, arguments)],
            cwd=place,
            env=self._checkout.env | self._env | paths,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1200,
        )

    def _command(self, *arguments):
        tape = ("--file", self._folder / "tape.jsonl", "--json")
        done = self._run(self._checkout.folder, "otel_replay", *arguments, *tape)
        if "\nEFFECT " in done.stderr:
            self.faults.append(f"A tool ran again: {re.findall('EFFECT (.*)', done.stderr)}")
        if not done.stdout:
            self.faults.append(f"{arguments[0]} failed: {done.stderr[-4000:]}")
        found = json.loads(done.stdout or "{}").get("runs", ())
        return {each["trace_id"]: each for each in found}

    def _record(self):
        place, site = self._folder / "production", self._checkout.install()
        place.mkdir()
        distribution = re.match(r"[\w.-]+", self.family.packages[0])[0]
        done = self._run(place, "shop.production", distribution, *self.agents, path=[site])
        shutil.rmtree(place)
        (self._folder / "production.log").write_text(done.stdout + done.stderr)
        if (runs := self._folder / "runs.jsonl").exists():
            self.runs = [Run(*json.loads(line)) for line in runs.read_text().splitlines()]
            self.version = (self._folder / "version").read_text()
        if len(self.runs) < 2 * len(self.agents) or "\nEFFECT " not in done.stderr:
            self.faults.append(f"The agents did not all run: {done.stderr[-4000:]}")
        self.faults += re.findall(r"^.*(?:otel-replay |may reach only).*", done.stderr, re.M)

    def _check_tape(self, run, calls):
        events = otel_replay.load(run.trace_id, file=self._folder / "tape.jsonl").events
        if not any(event.kind == "model" for event in events):
            run.faults.append("No model call is on the tape.")
        tools = {(event.name, event.call_id) for event in events if event.kind == "tool"}
        for call in calls:
            if (call.name, call.id) not in tools and call.name not in self.family.not_tools:
                run.faults.append(f"{call.name} is no tool event with the model's id: {tools}")

    def _check_prediction(self):
        found = self._command("find", "--limit", 0)
        for run in self.runs:
            if not (row := found.get(run.trace_id, {})).get("replayable"):
                run.faults.append(f"`find` says that it will not replay: {row.get('detail')}")

    def _replay(self, runs):
        found = self._command("replay", *(r.trace_id for r in runs), "--all", "--app", "shop.agent")
        return [(run, found.get(run.trace_id, {})) for run in runs]

    def _check_replays(self):
        for run, report in self._replay(self.runs):
            if report.get("status") != "reproduced" or report["unverified"]:
                run.faults.append(f"It did not reproduce in full: {_shown(report)}")

    def _check_edit(self):
        self._checkout.edit("Be brief.", "Be thorough.", "shop/world.py")
        runs = [run for run in self.runs if run.state == "warm" and not run.faults]
        for run, report in self._replay(runs) if runs else ():
            if "thorough" not in json.dumps(report.get("divergence")):
                run.faults.append(f"The edited prompt was not what diverged: {_shown(report)}")


def _agents_in(source):
    return [
        node.name
        for node in ast.parse(source).body
        if any("replayable" in ast.unparse(each) for each in getattr(node, "decorator_list", ()))
    ]


def _shown(report):
    parts = ("status", "reason", "error", "divergence", "changes", "unverified")
    return json.dumps({part: report[part] for part in parts if report.get(part)})[:2500]
