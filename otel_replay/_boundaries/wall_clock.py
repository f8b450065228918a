"""Diverts the C functions that read the wall clock, so that early references are caught too.

time-machine's extension patches `time.time`, `datetime.now` and the rest in place, and then asks
the last traveller on its stack for the time. We give it a stack that always answers with our
reader, and otherwise holds just what the application's own `travel()` puts there. So time-machine
behaves as ever, and what is read while the application travels goes on the tape too.
"""

import ctypes
import gc
import importlib
import importlib.util
import itertools
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC
from functools import cache, partial
from types import MethodType, SimpleNamespace
from typing import Any

import wrapt

Through = Callable[..., int]
"""`through(live, depth)` gives the time in nanoseconds, for the caller at that depth."""

_HEAP_TYPE = 1 << 9
"""The flag of a class that is not written in C."""


def _native(base: type, name: str) -> Any:
    """freezegun or a mock may stand in every module that names the class."""
    subclasses: list[type] = type.__subclasses__(base)
    kinds = (each for each in subclasses if not each.__flags__ & _HEAP_TYPE)
    return next(each for each in kinds if (each.__module__, each.__name__) == ("datetime", name))


NATIVE = SimpleNamespace(
    date=_native(object, "date"), datetime=_native(_native(object, "date"), "datetime")
)
"""As globals, freezegun would replace them here too."""


def _fresh(name: str) -> Any:
    """A copy of a C module, with nobody's patches on it."""
    spec: Any = sys.modules[name].__spec__
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def _unpatched() -> Iterator[None]:
    """The extension takes what it finds here for C functions, and would crash on any other."""
    pristine = vars(_fresh("time"))
    names = ("time", "time_ns", "gmtime", "localtime", "strftime")
    wanted: dict[str, dict[str, Any]] = {
        "time": {n: f for n, f in pristine.items() if n in names or n.startswith("clock_gettime")},
        "datetime": vars(NATIVE),
    }
    with ExitStack() as undo:
        for module, natives in wanted.items():
            members = vars(sys.modules[module])
            undo.callback(members.update, {name: members[name] for name in natives})
            members.update(natives)
        yield


@cache
def _extension() -> Any:
    """Our own copy, which stays patched when the application's last `travel()` ends."""
    with _unpatched():
        importlib.import_module("_time_machine")
        return _fresh("_time_machine")


def _import_time_machine() -> Any:
    """It would import pytest, which is slow, and which code takes for a sign that it is tested."""
    if "pytest" in sys.modules or "time_machine" in sys.modules:
        return importlib.import_module("time_machine")
    sys.modules["pytest"] = None  # type: ignore[assignment]
    try:
        machine = importlib.import_module("time_machine")
    finally:
        del sys.modules["pytest"]
    wrapt.register_post_import_hook(lambda _: _add_pytest_plugin(machine), "pytest")
    return machine


def _add_pytest_plugin(machine: Any) -> None:
    """Runs the module's code again, and keeps only the names that it defines for pytest."""
    defined: dict[str, Any] = {}
    exec(machine.__spec__.loader.get_code(machine.__name__), vars(machine), defined)
    vars(machine).update(defined | vars(machine))


def unmoved() -> int:
    """The machine's time, whoever travels."""
    return int(_extension().original_time_ns())


class _Reader:
    def __init__(self, travellers: list[Any], time_ns: Callable[[], int]) -> None:
        self._travellers, self.time_ns = travellers, time_ns

    def __getattr__(self, name: str) -> Any:
        return getattr(list.__getitem__(self._travellers, -1), name)


def divert(through: Through) -> Callable[[], None]:
    """Pass every read of the wall clock to `through`. Gives the way to undo that."""
    ours = _extension()
    machine = vars(_import_time_machine())
    theirs, their_stack = machine["_time_machine"], machine["traveller_stack"]
    kind: Any = type("Travellers", (list,), {})
    stack, real = kind(their_stack), ours.original_time_ns

    def live() -> Any:
        return list.__getitem__(stack, -1).time_ns() if stack else real()

    # The extension discards any error from this look-up, so it must run no Python code: a signal
    # handler's exception would be lost.
    kind.__getitem__ = staticmethod(
        partial(next, itertools.repeat(_Reader(stack, partial(through, live))))
    )
    unpatch = vars(ours).setdefault("_unpatch", ours.unpatch)
    ours.unpatch = lambda: None
    ours.patch()
    machine.update(_time_machine=ours, traveller_stack=stack)
    hooks = _for_subclasses(partial(through, live, 2))
    for hook in hooks:
        hook.stand(hook)

    def undo() -> None:
        for hook in hooks:
            hook.stand(hook.native)
        their_stack[:] = list.copy(stack)
        machine.update(_time_machine=theirs, traveller_stack=their_stack)
        theirs.unpatch()
        unpatch()
        if their_stack:
            theirs.patch()

    return undo


class _ForSubclasses:
    """The extension would build a subclass's instance without its `__new__`, so we build those."""

    def __init__(self, cls: type, function: Callable[..., Any]) -> None:
        self._cls, self._function = cls, function
        self.native = vars(cls)[function.__name__]

    def __get__(self, instance: object, cls: type) -> Any:
        if cls is NATIVE.datetime or cls is NATIVE.date:
            return self.native.__get__(None, cls)
        return MethodType(self._function, cls)

    def stand(self, value: object) -> None:
        """`setattr` refuses a built-in class."""
        gc.get_referents(vars(self._cls))[0][self._function.__name__] = value
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(self._cls))


def moment(nanoseconds: int, zone: Any = None) -> Any:
    seconds, rest = divmod(nanoseconds, 10**9)
    return NATIVE.datetime.fromtimestamp(seconds, zone).replace(microsecond=rest // 1000)


def _for_subclasses(time_ns: Callable[[], int]) -> list[_ForSubclasses]:
    def build(cls: Any, at: Any, zone: Any) -> Any:
        fold = {"fold": 1} if at.fold and sys.version_info >= (3, 13) else {}
        return cls(*at.timetuple()[:6], at.microsecond, zone, **fold)

    def now(cls: Any, tz: Any = None) -> Any:
        if tz is None:
            return build(cls, moment(time_ns()), None)
        in_utc = build(cls, moment(time_ns(), UTC), tz)
        return tz.fromutc(in_utc)

    def utcnow(cls: Any) -> Any:
        if sys.version_info >= (3, 12):
            warnings.warn("datetime.datetime.utcnow() is deprecated", DeprecationWarning, 2)
        return build(cls, moment(time_ns(), UTC), None)

    def today(cls: Any) -> Any:
        return cls.fromtimestamp(time_ns() // 1000 / 10**6)

    return [
        _ForSubclasses(NATIVE.datetime, now),
        _ForSubclasses(NATIVE.datetime, utcnow),
        _ForSubclasses(NATIVE.date, today),
    ]
