"""Finds a tape's entry in an application that has been imported."""

import inspect
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from otel_replay._cli import script
from otel_replay._cli.app import AppError
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._integrations.kinds import NotInApp, entry_kind, task_functions
from otel_replay._run.entry import MARK, Entry


class Script(str):
    """The file to run for the tape of a whole script. To import it would run it live."""


def find_entry(app: Any, tape: Tape) -> Callable[..., Any]:
    """The function to replay. A tape is untrusted, so it only picks among those that are marked."""
    if isinstance(app, Script):
        return _script_entry(app)
    if kind := entry_kind(tape.entry):
        try:
            return kind.find(app, tape)  # type: ignore[no-any-return]
        except NotInApp as error:
            raise AppError(str(error)) from None
    if _is_marked(app):
        return app  # type: ignore[no-any-return]
    if inspect.isroutine(app):
        raise AppError(
            f"{app.__name__} is not marked @replayable. "
            f"The tape was recorded from {printable(tape.entry)}."
        )
    module_name, _, qualname = tape.entry.partition(":")
    marked = list(dict.fromkeys(_marked_in(app)))
    is_one_task = len(task_functions(app)) == len(marked) == 1
    for candidates in (marked, () if is_one_task else _marked_in(sys.modules.get(module_name))):
        same = [each for each in candidates if getattr(each, MARK).qualname == qualname]
        if same:
            own = [each for each in same if getattr(each, MARK).name == tape.entry]
            return _only(own or same, qualname)
    if len(marked) == 1 and (is_one_task or isinstance(app, ModuleType)):
        return _only(marked, qualname)
    known = ", ".join(sorted({getattr(each, MARK).qualname for each in marked})) or "none"
    raise AppError(
        f"--app has no @replayable called {printable(qualname)} (it has: {known}). The tape was "
        f"recorded from {printable(tape.entry)}; name the function as module:function."
    )


def _script_entry(file: str) -> Callable[..., Any]:
    try:
        return script.script_entry(file)
    except OSError as error:
        raise AppError(
            f"The tape is of a whole script, so --app takes its file. {file}: {error.strerror}."
        ) from None
    except (SyntaxError, ValueError) as error:
        raise AppError(f"{file} cannot be run: {type(error).__name__}: {error}.") from None


def _is_marked(value: Any) -> bool:
    function = value.__func__ if inspect.ismethod(value) else value
    return isinstance(inspect.getattr_static(function, MARK, None), Entry)


def _marked_in(holder: Any) -> Iterator[Callable[..., Any]]:
    """Marked functions of a module, class or object, and of the classes and objects in a module."""
    if isinstance(holder, ModuleType):
        for value in list(vars(holder).values()):
            if _is_marked(value):
                yield value
            elif not isinstance(value, ModuleType):
                yield from _marked_in(value)
        return
    if tasks := task_functions(holder):
        yield from filter(_is_marked, tasks)
        return
    for cls in (holder if isinstance(holder, type) else type(holder)).__mro__:
        for name, member in list(vars(cls).items()):
            plain = member.__func__ if type(member) in (classmethod, staticmethod) else member
            if inspect.isfunction(plain) and _is_marked(plain):
                yield getattr(holder, name)


def _only(candidates: list[Callable[..., Any]], qualname: str) -> Callable[..., Any]:
    ready = {
        id(getattr(each, "__self__", each)): each
        for each in candidates
        if inspect.ismethod(each) or not getattr(each, MARK).receiver
    }
    if len(ready) != 1:
        method = printable(qualname.rpartition(".")[2])
        raise AppError(
            f"{printable(qualname)} is a method, and --app holds {len(ready) or 'no'} objects to "
            f"call it on. Make one at module level, and name it: --app module:object.{method}"
        )
    return next(iter(ready.values()))
