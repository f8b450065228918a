"""`tools=["module:Class.method"]`: tools that the user cannot decorate.

On replay the names come from a tape. So nothing here imports a module or wakes a lazy one: a name
takes effect once the application has loaded what it names.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from contextvars import Context
from importlib.util import find_spec
from types import FrameType, FunctionType
from typing import Any

import wrapt

from otel_replay._boundaries.tool import tool
from otel_replay._core.errors import ignoring, ours
from otel_replay._patch import in_place
from otel_replay._patch.attributes import Patch
from otel_replay._patch.declaration import Replacement
from otel_replay._patch.rebinding import rebind
from otel_replay._run.entry import shape_of
from otel_replay._run.log import warn_once
from otel_replay._run.owner import main_module_name

Undo = Callable[[], None]

_holds: dict[object, frozenset[str]] = {}
_made: dict[str, Undo] = {}
_awaited_modules: set[str] = set()


def hold(names: Iterable[str]) -> Undo:
    """Make tools of these, now or when they are loaded. Gives the way to let go."""
    holder = object()
    _holds[holder] = frozenset(names)
    for module in {name.partition(":")[0] for name in _holds[holder]} - _awaited_modules:
        _awaited_modules.add(module)
        wrapt.register_post_import_hook(lambda _: look_again(), module)
    look_again()

    def let_go() -> None:
        _holds.pop(holder, None)
        for name in _made.keys() - _wanted():
            Context().run(_made.pop(name))

    return let_go


def look_again(warns: bool = False) -> None:
    """Makes the tools that are still missing.

    Each run calls this too, since a module that adds the processor may define its tools later.
    """
    for name in _wanted() - _made.keys():
        if (module := _module_of(name)) is not None:
            Context().run(_make, name, module, warns)
        elif warns and (missing := Context().run(_missing_module, name.partition(":")[0])):
            why = f"there is no module {missing}"
            warn_once(name, f"cannot make a tool of {name}: {why}. Correct it in tools=.")


@functools.cache
def _missing_module(name: str) -> str:
    """Only the first package that is not loaded can be looked for without an import."""
    parent = name.rpartition(".")[0]
    if parent and parent not in sys.modules:
        return _missing_module(parent)
    with ignoring(ImportError, ValueError):
        if find_spec(name) is not None:
            return ""
    return name


def _wanted() -> set[str]:
    return {name for names in _holds.copy().values() for name in names}


def _module_of(name: str) -> Any:
    module = name.partition(":")[0]
    return (
        sys.modules.get(module)
        or (module == main_module_name() and sys.modules["__main__"])
        or None
    )


def find(module: Any, dotted: str) -> tuple[Any, Any]:
    """What holds the last name, and the function there. It runs no code of theirs."""
    holder, found = None, module
    for part in dotted.split("."):
        holder, found = found, inspect.getattr_static(found, part)
    return holder, found.__func__ if type(found) in (staticmethod, classmethod) else found


def _make(name: str, module: Any, warns: bool) -> None:
    # Whichever thread puts its own entry here does the work.
    if _made.setdefault(name, claim := lambda: None) is not claim:
        return
    try:
        _made[name] = _wrap(name, *find(module, name.partition(":")[2]))
    except ours(Exception) as error:
        del _made[name]
        if warns:
            why = "there is no such function" if type(error) is AttributeError else error
            warn_once(name, f"cannot make a tool of {name}: {why}. Correct it in tools=.")


def _wrap(name: str, holder: Any, function: Any) -> Undo:
    if isinstance(function, type) or not callable(function):
        raise TypeError("it is no function or method")
    function = function.__func__ if inspect.ismethod(function) else function
    home = str(getattr(function, "__module__", None)).partition(".")[0]
    if home == "otel_replay":
        raise TypeError("it is otel-replay's own")
    wrap = _tool_for_others if home in sys.stdlib_module_names else tool
    if in_place.fits(function):
        return in_place.wrap_in_place(function, wrap)
    attribute = name.rpartition(":")[2].rpartition(".")[2]
    bind = type(inspect.getattr_static(holder, attribute))
    made = bind(wrap(function)) if bind in (staticmethod, classmethod) else wrap(function)
    patch = Patch(Replacement(name, lambda _: made), holder, attribute)
    patch.apply()
    rebind([(function, made)] if patch.is_global else [])

    def undo() -> None:
        patch.undo()
        rebind([(made, function)] if patch.is_global else [])

    return undo


def _tool_for_others(function: FunctionType) -> Any:
    """A tool for every caller but us: the seal needs real answers from the standard library."""
    marked = tool(function)
    if shape_of(function) != "function":
        return marked

    @functools.wraps(function)
    def called(*args: Any, **kwargs: Any) -> Any:
        return (function if _is_for_us(sys._getframe(1)) else marked)(*args, **kwargs)

    return called


def _is_for_us(frame: FrameType | None) -> bool:
    while frame is not None:
        module = f"{frame.f_globals.get('__name__')}"
        if module.partition(".")[0] not in sys.stdlib_module_names:
            # What runs a pool's job for the application is not who wants it.
            return module.startswith("otel_replay.") and not module.endswith(".hooks.threads")
        frame = frame.f_back
    return False
