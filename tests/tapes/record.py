"""Records the sample tapes: `python -m tests.tapes.record [NAME...]`. See README.md."""

import argparse
import getpass
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import otel_replay
from tests.corpus.family import NAMES, ROOT, python_of
from tests.stores.environments import python_for
from tests.tapes.samples import KEY, NEWEST, V1, expected_file, listed, tape_file, text_of


class Sample(NamedTuple):
    call: str
    options: str = ""
    status: str = "reproduced"
    module: str = "sample_agents"
    app: str = ""
    """The object in the module that `--app` must name, for a web service. Or a script's file."""
    environment: str = ""
    """A family of the corpus or a trace store, if it needs that one's packages."""

    @property
    def python(self):
        if not self.environment:
            return sys.executable
        return (python_of if self.environment in NAMES else python_for)(self.environment)


# Its private key was not kept.
_OTHER_RECIPIENT = "otel-replay-public-mm7up6rr3yn5jcsjbmgruzfszxpm6b7iy2gvv2rs2yg7onrsabracagp2u"

SAMPLES = {
    "tools": Sample("tools(date(2026, 3, 1))"),
    "raises": Sample("raises()"),
    "method": Sample("Assistant(['Hello.']).answer('Where to?', log=sys.stderr)"),
    "web": Sample("web(url)"),
    "conversation": Sample("conversation(url, 6)", "attribute_length=200"),
    "digests": Sample("digests(url)", "max_bytes=20_000"),
    "reads": Sample("reads()"),
    "race": Sample("asyncio.run(race(url))"),
    "threads": Sample("threads()"),
    "generator": Sample("converse(generator())"),
    "async_generator": Sample("asyncio.run(drain(async_generator()))"),
    "leak": Sample("leak()", "capture=['clock', 'rng']", "diverged"),
    "killed": Sample("killed()", status="partial"),
    "over_budget": Sample("over_budget()", "max_bytes=5000", "partial"),
    "encrypted": Sample(
        "confidential('A-17')",
        f"encrypt_to=[{_OTHER_RECIPIENT!r}, public_key], "
        "redact_fields=['pin'], redact_patterns=['email']",
    ),
    "edges": Sample("asyncio.run(edges(url))"),
    "helped": Sample("helped()", module="more_agents"),
    "checkout": Sample("checkout(['earlier'])", module="more_agents"),
    "service": Sample("service()", "max_bytes=40_000", module="service_agents"),
    "faulty_hook": Sample("break_a_hook(reads)", status="partial"),
    "long_run": Sample("long_run()"),
    "configured": Sample(
        "configured()",
        "tools=['setting_agents:unmarked'], environment=['TZ']",
        module="setting_agents",
    ),
    "asgi": Sample("ask_asgi()", module="web_agents", app="asgi"),
    "wsgi": Sample("ask_wsgi()", module="web_agents", app="wsgi"),
    "celery_job": Sample("work_for_celery()", module="worker_agents"),
    "rq_job": Sample("work_for_rq(redis_url)", module="worker_agents"),
    "flask_view": Sample(
        "site.test_client().get('/about/tea?page=2').json", module="worker_agents"
    ),
    "clients": Sample("clients(redis_url, grpc_address, socket_url)", module="client_agents"),
    "vectors": Sample("stock() or vectors()", module="vector_agents"),
    "mcp": Sample("asyncio.run(connect_and_ask())", module="mcp_agents"),
    "history": Sample(
        "asyncio.run(second_turn())", module="history_agents", environment="agent_framework"
    ),
    "prompt": Sample("greet(url, 'Ann')", module="prompt_agents", environment="langfuse"),
    "script": Sample("run_script('script_agent.py', 'Ann')", app="script_agent.py"),
    "real_model": Sample("plan_outing(model_url, 'Lisbon')", module="real_model_agent"),
}

# Nothing is inherited, since a tape names the zone and the secret variables of its process.
_KEYS = dict.fromkeys(("SAMPLE_API_KEY", "SAMPLE_TOKEN"), "made-up" * 3)
_ENVIRONMENT = {"PATH": "/usr/bin:/bin", "TZ": "Asia/Kolkata", **_KEYS}

_TYPED = "Lisbon\ntrams tiles\n"

_PROGRAM = """
import asyncio, json, socket, sys, traceback
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from otel_replay import FileSpanExporter, ReplaySpanProcessor

globals().update(json.loads(sys.argv[1]))
socket.gethostname = lambda: "sample"
provider = TracerProvider(resource=Resource({{"service.name": "sample"}}))
provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter(spans)))
provider.add_span_processor(ReplaySpanProcessor({options}))
trace.set_tracer_provider(provider)
from {module} import *

# A sample names no folder of the machine that recorded it.
sys.modules["otel_replay._record.looks"].places = lambda *_: {{"code": "/srv", "cwd": "/srv"}}

def converse(items):
    given = [next(items), items.send("reader"), items.throw(ValueError("a doubt"))]
    items.close()
    return given

def break_a_hook(entry):
    from otel_replay._schedule.watching import Watcher

    Watcher.wait = None
    entry()

def run_script(file, *arguments):
    from otel_replay._cli.script import script_entry
    from otel_replay._cli.script.terminal import describe_terminal

    return script_entry(file)([*arguments], [False] * 3, describe_terminal())

async def drain(items):
    return [item async for item in items]

try:
    print(json.dumps({{"result": {call}}}))
except Exception as error:
    print(json.dumps({{"error": traceback.format_exception_only(error)[0].strip()}}))
"""


def _run(python, *arguments, cwd):
    command = [python, *map(str, arguments)]
    env = _ENVIRONMENT | {"PYTHONPATH": str(ROOT)}
    options = {"env": env, "stdout": subprocess.PIPE, "text": True, "timeout": 600}
    return subprocess.run(command, cwd=cwd, check=True, input=_TYPED, **options).stdout


def _words_of_this_machine(text, folder):
    folders = map(str, (folder, ROOT, sys.prefix, sys.base_prefix))
    own = (socket.gethostname(), getpass.getuser(), *folders)
    return [each for each in own if re.search(rf"(?<![\w.]){re.escape(each)}\b", text)]


def record(name, folder, addresses):
    sample, spans, pulled = SAMPLES[name], folder / f"{name}.jsonl", folder / f"{name}.json"
    public_key = KEY.read_text().partition("# public: ")[2].split()[0]
    given = json.dumps(addresses | {"spans": str(spans), "public_key": public_key})
    live = _run(sample.python, "-c", _PROGRAM.format(**sample._asdict()), given, cwd=folder)
    live = live.splitlines()[-1] if live else ""  # A script prints too.
    if live.startswith('{"error"') and name != "raises":
        sys.exit(f"{name} failed, and its files are unchanged: {live}")
    _run(sys.executable, "-m", "otel_replay", "pull", spans, "--out", pulled, cwd=folder)
    if found := _words_of_this_machine(text_of(pulled), folder):
        sys.exit(f"{name} holds {found[0]!r}, which is of this machine. Its files are unchanged.")
    # The outcome is the live run's own, so no replay has a say in what is expected.
    outcome = json.loads(live) if sample.status == "reproduced" else {}
    replay = json.dumps({"status": sample.status, **outcome})
    events = ",\n".join(f"  {json.dumps(row)}" for row in listed(otel_replay.load(pulled, key=KEY)))
    shutil.copyfile(pulled, tape_file(name, NEWEST))
    is_script = sample.app.endswith(".py")
    app = sample.app if is_script else f"{sample.module}:{sample.app}".removesuffix(":")
    expected_file(name, NEWEST).write_text(
        f'{{"app": "{app}",\n "replay": {replay},\n "events": [\n{events}\n]}}\n'
    )


def main():
    parser = argparse.ArgumentParser(description="Record the sample tapes.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SAMPLES))
    parser.add_argument("--model-url", default="", help="The API that real_model needs.")
    parser.add_argument("--overwrite", action="store_true", help="Only before a release.")
    given = parser.parse_args()
    names = given.names or [name for name in SAMPLES if name != "real_model" or given.model_url]
    if unknown := set(names) - SAMPLES.keys():
        parser.error(f"there is no sample {min(unknown)}. Choose from {', '.join(SAMPLES)}.")
    if "real_model" in names and not given.model_url:
        parser.error("real_model needs --model-url.")
    if (
        existing := [name for name in names if tape_file(name, NEWEST).exists()]
    ) and not given.overwrite:
        parser.error(
            f"already recorded: {', '.join(existing)}. A released sample never changes: add a "
            "new one, or give --overwrite if these have not been released."
        )
    from tests.tapes import world  # Its servers need packages that a replay does not.

    # Outside the checkout, so that no commit goes on the tapes.
    with tempfile.TemporaryDirectory() as folder, world.serving() as addresses:
        for agent in V1.parent.glob("v[0-9]/*.py"):
            shutil.copy(agent, folder)
        for name in names:
            record(name, Path(folder), addresses | {"model_url": given.model_url})
            print(f"Recorded {name}.", flush=True)


if __name__ == "__main__":
    main()
