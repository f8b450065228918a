"""Record a framework's cases in a warm, busy process, and replay each in a cold one."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

from otel_replay import load
from otel_replay._core.spans import ENTRY, REASON
from tests.support.app import App
from tests.support.servers import API_KEY, Call, Server, Turn, fresh

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[2] / "examples"
SIGNER = "-".join(["held", "by", "the", "context"])
UPLOADS_OFF = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}


def scripted_model(request):
    """Makes the calls that the last prompt lists (see `world.script`), and then answers."""
    body = request.json
    history = body.get("messages") or body["input"]
    asked = max(index for index, item in enumerate(history) if item.get("role") == "user")
    prompt = history[asked]["content"]
    prompt = prompt if isinstance(prompt, str) else prompt[0]["text"]
    made = sum(
        len(item.get("tool_calls") or []) + (item.get("type") == "function_call")
        for item in history[asked:]
    )
    for turn in json.loads(prompt) if prompt.startswith("[") else []:
        if made <= 0:
            return Turn(calls=[Call(*call) for call in turn])
        made -= len(turn)
    if body.get("response_format") or body.get("text", {}).get("format"):
        return Turn(json.dumps({"city": fresh(), "degrees": 21}))
    return Turn(f"The answer is {fresh()} today.")


class Proof(App):
    def __init__(self, folder, agent):
        super().__init__(folder)
        for name in ("world.py", "drive.py"):
            shutil.copy(HERE / name, folder)
        shutil.copy(HERE / agent, folder / "agent.py")

    def record_cases(self, *names, routes=(), env=None, before="import agent"):
        """By default the agent is built before the processor. The server is stopped at the end."""
        with Server(scripted_model) as server:
            server.routes.update(routes)
            self.env |= server.env | UPLOADS_OFF | {"OPENAI_API_KEY": "none"}
            production = {"PRODUCTION": "1", "SIGNER": SIGNER, "OPENAI_API_KEY": API_KEY}
            done = self.record(
                f"import drive; drive.record({names!r})",
                before=before,
                env=production | (env or {}),
            )
        self.runs, self.warnings, self.requests = done.json, done.err, server.requests
        for left in [*self.folder.glob("*.db*"), *self.folder.glob("live.log")]:
            left.unlink()
        return self

    def replay_cases(self, *names, enter=(), env=None):
        runs = {name: self.runs[name] for name in names or self.runs}
        asked = json.dumps({"runs": runs, "enter": enter})
        done = self.python("import agent, drive; drive.replay()", stdin=asked, env=env)
        reports = {k: v for line in done.out.splitlines() for k, v in json.loads(line).items()}
        assert reports.keys() == runs.keys(), done.err
        assert enter or not (self.folder / "live.log").exists()
        return reports

    def prove(self, *names, **how):
        self.reports = self.record_cases(*names, **how).replay_cases()
        return self

    def reproduced(self, case):
        """What the case came to in the recording, and now again."""
        report = self.reports[case]
        assert report["status"] == "reproduced", report["text"] or report
        return self.runs[case]["result"]

    def calls(self, case, kind=None):
        """The run's own calls, without those inside a tool and without reads."""
        events = self.tape_of(case).events
        return [e for e in events if not e.place and e.parent is None and kind in (None, e.kind)]

    def tools(self, case):
        return sorted(event.name for event in self.calls(case, "tool"))

    def tape_of(self, case):
        return load(self.runs[case]["trace"], file=self.tape)

    def stored(self, case):
        """Everything that the tape holds about the case's calls."""
        events = [event for event in self.tape_of(case).events if not event.place]
        return repr([(event.body.read(), event.steps) for event in events])

    def command(self, case, **how):
        return self.replay("--file", self.tape, trace=self.runs[case]["trace"], **how)

    @contextmanager
    def edited(self, *edits):
        source = (self.folder / "agent.py").read_text()
        for old, new in edits:
            self.edit(old, new)
        try:
            yield
        finally:
            self.write(source)


def run_example(app, name):
    """Run an example, stop its server, and run the command that it printed."""
    with Server() as server:
        app.env["OPENAI_BASE_URL"] = server.env["OPENAI_BASE_URL"]
        done = app.run(EXAMPLES / f"{name}_agent.py", env=server.env)
    assert done.code == 0 and "otel-replay" not in done.err, done.err
    *answers, command = done.out.splitlines()
    replayed = app.cli(*command.split()[1:], "--json")
    assert replayed.reproduced == answers[-1]


def without(app, library, breakage):
    """Record a run with a version of the library that lacks something we hook."""
    app.write("import otel_replay\nrun = otel_replay.replayable(lambda: 42)")
    done = app.record("print(agent.run(), agent.run())", before=breakage)
    assert done.out == "42 42\n"
    assert done.err.count(f"goes on without {library}") == 1
    reasons = [span.attributes.get(REASON) for span in app.spans() if ENTRY in span.attributes]
    assert reasons == ["unhooked", "unhooked"]
