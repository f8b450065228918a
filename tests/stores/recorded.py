"""Three runs of one agent, recorded into a store; and the command, pointed at that store."""

import json
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from otel_replay._cli import main
from otel_replay._sources.documents import read_document
from tests.services.fixtures import eventually
from tests.stores.environments import NO_TELEMETRY, python_for
from tests.support.app import App
from tests.support.servers import Server

LARGE = 5_000_000
_RUNS = f"""
import json, with_STORE as agent
results = [agent.handle("ann", "Hi", 10), agent.handle("bob", "Fetch it all", {LARGE})]
try:
    agent.handle("ann", "Fail", 10)
except ValueError:
    print(json.dumps(results))
"""


@dataclass
class Recorded:
    store: str
    url: str
    app: App
    output: str = ""

    def __post_init__(self):
        for name in ("work.py", f"with_{self.store}.py"):
            self.app.write((Path(__file__).parent / "apps" / name).read_text(), name)
        self.source = f"{self.store}={self.url}"

    def record(self, before=""):
        with Server() as world:
            self.app.env |= NO_TELEMETRY | world.env
            done = self.python(before + _RUNS.replace("STORE", self.store))
        assert done.code == 0, done.err
        assert "otel-replay" not in done.err, done.err
        self.output, lines = done.out, done.out.splitlines()
        self.small, self.large, self.failed = (it for it in lines if len(it) == 32 and it.isalnum())
        self.results = json.loads(lines[-1])
        eventually(lambda: sum(run["replayable"] for run in self.runs()) == 3, timeout=300)
        return self

    def python(self, source, **env):
        return self.app.python(source, python=python_for(self.store), env=env, timeout=600)

    def cli(self, *arguments, **env):
        """In this process, where none of the store's packages is installed."""
        with mock.patch.dict("os.environ", {"OTEL_REPLAY_WAIT": "0", **self.app.env, **env}):
            return CliRunner().invoke(main, arguments)

    def runs(self, *filters):
        done = self.cli("find", "--source", self.source, "--json", *filters)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)["runs"]

    def find(self, *filters):
        return [run["trace_id"] for run in self.runs(*filters)]


class Checks:
    """What holds of every store. A subclass gives the fixtures `recorded`, `links` and `otlp`."""

    def test_a_large_tape_replays_from_the_store(self, recorded):
        how = {"python": python_for(recorded.store), "timeout": 600}
        source = "--source", recorded.source
        done = recorded.app.replay(
            *source, trace=recorded.large, app=f"with_{recorded.store}", **how
        )
        assert done.reproduced == recorded.results[1]

    def test_the_store_counts_a_calls_tokens_once(self, recorded):
        done = recorded.cli("pull", recorded.small, "--source", recorded.source, "-o", "-")
        spans = read_document(json.loads(done.stdout))
        taped = [span for span in spans if "otel_replay.part" in span.attributes]
        (ours,) = (span for span in taped if span.name == "chat small-model")
        assert "gen_ai.usage.input_tokens" not in ours.attributes

    def test_find(self, recorded):
        assert recorded.find("--attr", "user.id=ann") == [recorded.failed, recorded.small]
        assert recorded.find("--status", "error") == [recorded.failed]
        newest = "--entry", "authorize", "--since", "1h", "--limit", "1"
        assert recorded.find(*newest) == [recorded.failed]
        for none in (["--entry", "other"], ["--attr", "user.id=eve"], ["--until", "2020-01-01"]):
            assert recorded.find(*none) == []

    def test_text_stays_out_of_the_query(self, recorded):
        assert recorded.find("--until", "2020-01-01", "--attr", 'it\'s="a" `b` \\') == []

    def test_pasted_links(self, recorded, links):
        for link in links:
            done = recorded.cli("show", recorded.url + link.format(recorded.small))
            assert done.exit_code == 0, done.output
            assert recorded.results[0][0] in done.stdout

    def test_a_trace_that_is_not_there(self, recorded):
        done = recorded.cli("show", "ab" * 16, "--source", recorded.source)
        assert done.exit_code == 3
        assert "has no trace" in done.stderr

    def test_the_doctor(self, recorded, otlp):
        path, headers = otlp
        where = "--source", recorded.source, "--endpoint", recorded.url + path, "--wait", "120"
        env = {"OTEL_EXPORTER_OTLP_HEADERS": headers, "OTEL_EXPORTER_OTLP_TIMEOUT": "300"}
        done = recorded.app.cli("doctor", *where, "--json", env=env, timeout=900)
        assert (done.code, done.json["findings"]) == (0, [])
