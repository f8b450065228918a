"""Declarations are applied whole or not at all, and taken off again."""

import importlib
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_replay._patch.declaration import Effect, Integration, Replacement, Target
from otel_replay._patch.registry import Registry

LIBRARY = """
def ask():
    return "real"

class Client:
    def __init__(self):
        self._key = "key"

    def send(self):
        return "real"
"""


def hooked(path):
    return Target(path, lambda real, *args: f"hooked {real(*args)}", always=True)


def fail(*args):
    raise RuntimeError("no way")


@pytest.fixture
def name(tmp_path, monkeypatch):
    """That of a library which is installed at version 2.0, and not yet imported."""
    name = f"library_{uuid.uuid4().hex}"
    (tmp_path / f"{name}.py").write_text(LIBRARY)
    (info := tmp_path / f"{name}-2.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 2.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    return name


def declared(name, *more, **options):
    registry = Registry()
    registry.declare([Integration(name, [hooked(f"{name}:Client.send"), *more], **options)])
    return registry


def answer(name):
    return importlib.import_module(name).Client().send()


@pytest.mark.parametrize("imported", [True, False], ids=["imported before", "imported after"])
def test_patches_stay_until_the_last_holder_lets_go_and_can_come_back(name, imported):
    if imported:
        answer(name)
    registry = declared(name)
    for _ in range(2):
        first, second = registry.hold([]), registry.hold([])
        first()
        first()
        assert answer(name) == "hooked real"
        second()
        assert answer(name) == "real"
        assert not hasattr(sys.modules[name].Client.send, "__wrapped__")


def test_a_library_imported_after_the_last_holder_is_left_alone(name):
    declared(name).hold([])()
    assert answer(name) == "real"


def test_a_patch_lasts_only_as_long_as_its_need(name):
    registry = declared(name, needs=["replay"])
    let_go = registry.hold(["clock"])
    assert answer(name) == "real"
    end_replay = registry.hold(["clock", "replay"])
    assert answer(name) == "hooked real"
    end_replay()
    assert answer(name) == "real"
    let_go()


@pytest.mark.parametrize("broken", ["target", "replacement", "effect", "private", "versions"])
def test_whole_or_not_at_all(name, broken, caplog):
    undone = []
    more = {
        "target": [hooked(f"{name}:Client.gone")],
        "replacement": [Replacement(f"{name}:ask", fail)],
        "effect": [Effect(f"{name}:first", lambda: lambda: undone.append(1)), Effect(name, fail)],
    }
    options = {"private": [f"{name}:Client._gone"], "versions": f"{name}>>1"}
    given = {key: value for key, value in options.items() if key == broken}
    registry = declared(name, *more.get(broken, []), **given)
    for _ in range(2):
        let_go = registry.hold([])
        assert answer(name) == "real"
        assert [name in note for note in registry.unhooked().values()] == [True]
        let_go()
    assert caplog.text.count("cannot be hooked") == 1
    assert len(undone) == (2 if broken == "effect" else 0)


def test_an_attribute_of_instances_counts_as_a_private_name(name):
    client = importlib.import_module(name).Client
    init = client.__init__
    client.__init__ = lambda self: init(self)  # As an instrumentation might wrap it.
    let_go = declared(name, private=[f"{name}:Client._key"]).hold([])
    assert answer(name) == "hooked real"
    let_go()


def test_an_undo_that_fails_does_not_stop_the_others(name, caplog):
    let_go = declared(name, Effect(name, lambda: fail)).hold([])
    assert answer(name) == "hooked real"
    let_go()
    assert answer(name) == "real"
    assert "could not undo" in caplog.text


@pytest.mark.parametrize(("versions", "warnings"), [(">=1,<2", 1), (">=2,<3", 0), ("", 0)])
def test_a_version_outside_the_declared_ones_is_tried(name, versions, warnings, caplog):
    registry = declared(name, versions=name + versions)
    for _ in range(2):
        let_go = registry.hold([])
        assert answer(name) == "hooked real"
        let_go()
    assert len(caplog.records) == caplog.text.count(f"{name} 2.0 is outside") == warnings


def test_a_module_under_two_declared_names_is_patched_once(name, monkeypatch):
    monkeypatch.setitem(sys.modules, f"{name}_alias", importlib.import_module(name))
    registry = declared(name)
    registry.declare([Integration(f"{name}_alias", [hooked(f"{name}_alias:Client.send")])])
    let_go = registry.hold([])
    assert answer(name) == "hooked real"
    let_go()


def test_a_module_that_renames_itself_is_patched_once_its_package_is_there(name, tmp_path):
    (package := tmp_path / f"{name}_package").mkdir()
    (package / "__init__.py").write_text("from .inner import Client")
    (package / "inner.py").write_text(f"{LIBRARY}\n__name__ = 'accelerated'")
    let_go = declared(f"{package.name}.inner").hold([])
    assert answer(package.name) == "hooked real"
    let_go()


def test_each_holder_finds_the_patches_in_place_while_others_come_and_go(name):
    answer(name)
    registry = declared(name)

    def hold(_):
        let_go = registry.hold([])
        try:
            return answer(name)
        finally:
            let_go()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(hold, range(2000))) == {"hooked real"}
    finally:
        sys.setswitchinterval(interval)
    assert answer(name) == "real"


def test_a_library_that_another_thread_is_importing_is_patched(name, tmp_path, monkeypatch):
    began, go_on = threading.Event(), threading.Event()
    monkeypatch.setattr(sys, "gates", (began, go_on), raising=False)
    waits = "import sys\nsys.gates[0].set()\nsys.gates[1].wait(60)\n"
    (tmp_path / f"{name}.py").write_text(waits + LIBRARY)
    with ThreadPoolExecutor() as pool:
        importing = pool.submit(importlib.import_module, name)
        began.wait(60)
        holding = pool.submit(declared(name).hold, [])
        go_on.set()
        importing.result()
        let_go = holding.result()
    assert answer(name) == "hooked real"
    let_go()


def test_shutdown_leaves_every_declared_attribute_as_it_was(app):
    done = app.python("""
        import inspect, json, otel_replay, asyncio, aiohttp, httpx
        from otel_replay._integrations import built_in
        from otel_replay._patch.attributes import locate

        def standing():
            found = {}
            for path in (change.path for each in built_in() for change in each.targets):
                if path.partition(":")[0] in sys.modules:
                    try:
                        found[path] = inspect.getattr_static(*locate(path))
                    except AttributeError:
                        found[path] = None
            return found

        import sys
        before, rounds = standing(), []
        for _ in range(2):
            processor = otel_replay.ReplaySpanProcessor()
            import boto3, requests
            during = standing()
            processor.shutdown()
            after = standing()
            changed = [path for path in during if during[path] is not after[path]]
            rounds.append([changed, [path for path in before if before[path] is not after[path]]])
        print(json.dumps(rounds))
    """)
    (first, left), (second, left_later) = done.json
    assert left == left_later == []
    assert first == second
    assert {
        "socket:socket.connect",
        "aiohttp:ClientSession._request",
        "httpx:Response.elapsed",
        "requests.models:Response.elapsed",
        "botocore.session:Session.get_credentials",
    } <= set(first)
