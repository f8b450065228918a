"""Whose code is running is the same question in production and on the laptop, with one answer."""

import os
import shutil

import pytest

from tests.support.app import App

MAIN = """
import asyncio, os, time, uuid
from otel_replay import replayable, tool
import debugpy_tools, mydb, pdb_lookup, profile, stock

@tool
def price(item):
    with open(os.environ["WORLD"], "a") as world:
        world.write("price\\n")
    return [item, uuid.uuid4().hex]

async def worker(number):
    await asyncio.sleep(0.03 - number / 100)
    return price(number)

@replayable
async def sleeping_workers():
    return await asyncio.gather(worker(1), worker(2))

@replayable
async def sleeping_workers_of_a_second_package():
    return await asyncio.gather(stock.worker(price, 1), stock.worker(price, 2))

def timed(clock=time.monotonic):
    return clock()

@replayable
def a_clock_as_a_default():
    return timed(), stock.timed()

@replayable
def reads_in_modules_named_like_plumbing():
    return [module.stamp() for module in (debugpy_tools, mydb, pdb_lookup, profile, stock)]

def _play():
    return time.time(), price("play")

def interaction():
    return time.time(), price("interaction")

@replayable
def functions_named_like_a_debuggers():
    return _play(), interaction()

@replayable
def a_daemon_thread_of_a_second_package():
    return stock.in_the_background(price), price("after")

@replayable
def a_subprocess(module):
    return globals()[module].interaction()

REPRODUCED = [
    sleeping_workers, sleeping_workers_of_a_second_package, a_clock_as_a_default,
    reads_in_modules_named_like_plumbing, functions_named_like_a_debuggers,
    a_daemon_thread_of_a_second_package,
]

def run_all():
    for entry in REPRODUCED:
        if asyncio.iscoroutine(result := entry()):
            asyncio.run(result)
    for module in ("debugpy_tools", "mydb", "pdb_lookup", "profile", "stock"):
        a_subprocess(module)
"""
HELPER = """
import asyncio, os, queue, random, subprocess, threading, time

def stamp():
    return time.time(), random.random()

def timed(clock=time.monotonic):
    return clock()

def interaction():
    subprocess.run(["sh", "-c", 'echo subprocess >> "$WORLD"'], check=True)

async def worker(price, number):
    await asyncio.sleep(0.03 - number / 100)
    return price(number)

def in_the_background(price):
    answers = queue.Queue()

    def work():
        answers.put((time.time(), price("background")))
        threading.Event().wait()

    threading.Thread(target=work, daemon=True).start()
    return answers.get()
"""
HELPERS = ("debugpy_tools.py", "mydb.py", "pdb_lookup.py", "profile.py", "stock/__init__.py")
REPRODUCED = [
    "sleeping_workers",
    "sleeping_workers_of_a_second_package",
    "a_clock_as_a_default",
    "reads_in_modules_named_like_plumbing",
    "functions_named_like_a_debuggers",
    "a_daemon_thread_of_a_second_package",
]


def shop(folder):
    app = App(folder).write("", "shop/__init__.py").write(MAIN, "shop/main.py")
    for name in HELPERS:
        app.write(HELPER, name)
    app.env["WORLD"] = str(folder / "world")
    return app


def replay_all(app, tape, **how):
    """The runs by entry, after checking that the replays left the world alone."""
    with open(app.env["WORLD"]) as world:
        before = world.read()
        done = app.replay("--all", app="shop.main", trace=tape, **how)
        assert "price" in before
        assert world.read() == ""
    runs = {}
    for run in done.json["runs"]:
        runs.setdefault(run["entry"].partition(":")[2], []).append(run)
    return runs


@pytest.fixture(scope="module", params=["wheel to checkout", "checkout to wheel"])
def replayed(request, tmp_path_factory):
    app = shop(tmp_path_factory.mktemp("shop"))
    installed = request.param == "wheel to checkout"
    # The application is imported before the processor is made, as it is in most services.
    how = {"module": "shop.main", "before": "import shop.main", "installed": installed}
    app.record("agent.run_all()", **how)
    if installed:
        return replay_all(app, app.tape)
    elsewhere = App(tmp_path_factory.mktemp("elsewhere"))
    elsewhere.env = app.env | {"PYTHONPATH": str(app.install())}
    return replay_all(elsewhere, app.tape)


@pytest.mark.parametrize("entry", REPRODUCED)
def test_a_run_reproduces_wherever_its_code_is_installed(replayed, entry):
    (run,) = replayed[entry]
    assert run["status"] == "reproduced", run.get("divergence", run)


def test_a_subprocess_is_not_run_again_whatever_its_module_and_function_are_called(replayed):
    runs = replayed["a_subprocess"]
    assert len(runs) == len(HELPERS)
    for run in runs:
        assert run["status"] == "reproduced", run


AS_MAIN = """
if __name__ == "__main__":
    import otel_replay
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(otel_replay.FileSpanExporter("tape.jsonl")))
    provider.add_span_processor(otel_replay.ReplaySpanProcessor())
    trace.set_tracer_provider(provider)
    run_all()
"""
PYPROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "shop"
version = "1.0"

[tool.hatch.build.targets.wheel]
include = ["*.py"]
"""


@pytest.mark.slow
def test_a_wheel_run_with_dash_m_replays_from_its_checkout(tmp_path, pip_install):
    checkout, production = shop(tmp_path / "checkout"), App(tmp_path / "production")
    # No wheel can put a module in front of the standard library's.
    (checkout.folder / "profile.py").rename(checkout.folder / "profiles.py")
    checkout.write(MAIN.replace("profile", "profiles") + AS_MAIN, "shop/main.py")
    checkout.write(PYPROJECT, "pyproject.toml")
    production.folder.mkdir()
    site = pip_install(checkout.folder)
    assert {"shop", "stock", "shop-1.0.dist-info"} <= set(os.listdir(site))

    done = production.run("-m", "shop.main", env=checkout.env | {"PYTHONPATH": str(site)})
    assert done.code == 0, done.err
    shutil.rmtree(site)
    runs = replay_all(checkout, production.tape)
    assert [runs[entry] for entry in REPRODUCED if runs[entry][0]["status"] != "reproduced"] == []
    assert {run["status"] for run in runs["a_subprocess"]} == {"reproduced"}
