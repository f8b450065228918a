"""The object walker, and the rebinding that stands on it."""

import _thread
import importlib
import sys
import threading
from collections import OrderedDict
from types import ModuleType

import pytest
import wrapt

from otel_replay._patch import walker
from otel_replay._patch.rebinding import rebind

HOLDERS = """
import dataclasses, functools
import pydantic
import otel_replay
import walked_clock
from walked_clock import now

def default(clock=walked_clock.now): return clock()
def keyword(*, clock=walked_clock.now): return clock()
def make(clock): return lambda: clock()
closure = make(walked_clock.now)

@functools.lru_cache(0)
def cached(clock=walked_clock.now): return clock()

@otel_replay.tool
def a_tool(clock=walked_clock.now): return clock()

class Timer:
    clock = staticmethod(walked_clock.now)
    def method(self, clock=walked_clock.now): return clock()
    @classmethod
    def of_class(cls, clock=walked_clock.now): return clock()

@dataclasses.dataclass
class Row:
    at: str = dataclasses.field(default_factory=walked_clock.now)

class Model(pydantic.BaseModel):
    at: str = pydantic.Field(default_factory=walked_clock.now)

@dataclasses.dataclass(slots=True, frozen=True)
class Slotted:
    clock: object

slotted, table, fixed = Slotted(now), {"clock": now}, (now,)

def read_all():
    return {
        "global": now(), "default": default(), "keyword": keyword(), "closure": closure(),
        "cached": cached(), "tool": a_tool(), "attribute": Timer().clock(),
        "method": Timer().method(), "of_class": Timer.of_class(), "dataclass": Row().at,
        "pydantic": Model().at, "slot": slotted.clock(), "dict": table["clock"](),
    }
"""


@pytest.mark.parametrize("folder", ["checkout", "site-packages"])
def test_references_follow_a_patch_and_its_undoing(folder, tmp_path, monkeypatch):
    (root := tmp_path / folder).mkdir()
    (root / "walked_clock.py").write_text("def now(): return 'real'")
    (root / "walked_app.py").write_text(HOLDERS)
    monkeypatch.syspath_prepend(root)
    try:
        app, clock = map(importlib.import_module, ("walked_app", "walked_clock"))
        real, clock.now = clock.now, lambda: "patched"
        patched = clock.now
        rebind([(real, patched)])
        assert app.read_all() == dict.fromkeys(app.read_all(), "patched")
        clock.now = real
        rebind([(patched, real)])
        assert app.read_all() == dict.fromkeys(app.read_all(), "real")
    finally:
        del sys.modules["walked_app"], sys.modules["walked_clock"]


def test_a_built_in_held_by_a_class_does_not_become_a_method(monkeypatch):
    module = ModuleType("walked")
    module.read = built_in = [7].copy
    module.Timer = type("Timer", (), {"read": built_in})
    monkeypatch.setitem(sys.modules, "walked", module)
    rebind([(built_in, lambda: "patched")])
    assert module.Timer().read() == "patched"


def test_no_code_of_the_objects_runs(monkeypatch):
    ran = []

    def spy(name):
        def method(*_):
            ran.append(name)
            raise RuntimeError(name)

        return method

    names = ["__getattribute__", "__setattr__", "__eq__", "__bool__", "__len__", "__iter__"]
    spies = {name: spy(name) for name in [*names, "__hash__", "__getitem__", "keys", "items"]}
    lies = {name: property(spy(name)) for name in ("__dict__", "__class__")}
    meta = type("Meta", (type,), spies)
    module = ModuleType("walked")
    module.old = old = lambda: None
    module.cls = meta("Lazy", (), {**spies, "held": staticmethod(old)})
    module.instance = module.cls()
    module.liar = type("Liar", (), {**spies, **lies})()
    module.mapping = type("Mapping", (dict,), spies)(held=old)
    module.proxy = wrapt.ObjectProxy(lambda: None)
    module.proxy.__wrapped__ = type("Target", (), {"__dict__": lies["__dict__"]})()
    module.cycle = [module]
    module.cycle.append(module.cycle)
    monkeypatch.setitem(sys.modules, "walked", module)
    monkeypatch.setitem(sys.modules, "walked_lazily", type("Lazy", (ModuleType,), spies)("lazy"))
    ran.clear()
    rebind([(old, new := lambda: None)])
    seen = list(ran)
    monkeypatch.undo()
    assert seen == []
    assert dict.get(module.mapping, "held") is new
    assert walker.members(module.cls)["held"].__func__ is new


def test_one_lock_in_many_places_gets_one_cover_and_comes_back():
    class Service:
        lock = threading.Lock()

    module, lock = ModuleType("walked"), Service.lock
    module.Service, module.service, module.locks = Service, Service(), {("a", 1): lock}
    module.service.own, module.guarded = lock, lambda: lock
    module.data = dict.fromkeys(range(walker.MOST_ENTRIES + 1), lock)

    def held():
        return [Service.lock, module.service.own, module.locks["a", 1], module.guarded()]

    native = lock
    found = walker.places([module], lambda v: type(v) is _thread.LockType, lambda v: True, 3)
    undo = walker.replace_all(found, lambda each: [each])
    assert held() == [[native]] * 4
    assert len(set(map(id, held()))) == 1
    assert module.data[0] is native
    undo()
    assert held() == [native] * 4


def test_undoing_removes_a_new_entry_and_leaves_what_another_has_put_since():
    ordered, row = OrderedDict(a=1), [1]
    undos = [walker.put(ordered, "a", 2), walker.put(ordered, "b", 3), walker.put(row, 1, 4)]
    assert (list(ordered.items()), row) == ([("a", 2), ("b", 3)], [1, 4])
    ordered["a"] = "theirs"
    for undo in undos:
        undo()
    assert (list(ordered.items()), row) == ([("a", "theirs")], [1])
