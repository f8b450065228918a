"""Imports the application that `--app` names, and finds a tape's entry in it."""

import functools
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import click

from otel_replay._cli import script
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._integrations.kinds import NotInApp, entry_kind, task_functions, worker_kinds
from otel_replay._run.entry import MARK, Entry


class AppError(click.ClickException):
    exit_code = 2


class Script(str):
    """The file to run for the tape of a whole script. To import it would run it live."""


def import_object(name: str) -> Any:
    """`module` or `path.py`, and what follows a colon. The current directory comes first."""
    if name.endswith("()") and ":" in name:
        return _made_by(name.removesuffix("()"))
    target, colon, attributes = name.rpartition(":")
    if not colon or not attributes.replace(".", "_").isidentifier():
        target, attributes = name, ""
    if os.path.isfile(f"{target}.py") and not target.replace(".", "_").isidentifier():
        target += ".py"
    if target.endswith(".py") and not Path(os.path.expanduser(target)).is_file():
        raise AppError(f"There is no file {target}. Run this from the project's folder.")
    if not target.endswith(".py") and ("" in target.split(".") or set(target) & set("/\\:")):
        raise AppError(
            f"{name} names no code. Give a module (myapp.agent), a file (myapp/agent.py) or an "
            "object in one (myapp.agent:bot.ask)."
        )
    try:
        module = _import(target)
    except (Exception, SystemExit) as error:
        raise AppError(f"{target} cannot be imported: {_import_failure(error, target)}") from None
    try:
        return functools.reduce(getattr, filter(None, attributes.split(".")), module)
    except AttributeError as error:
        raise AppError(f"{name} does not exist: {error}.") from None


def import_with_tasks(name: str, tape: Tape) -> Any:
    """For a job's tape, also the modules that a worker would import."""
    app = import_object(name)
    held = list(vars(app).values()) if isinstance(app, ModuleType) else [app]
    try:
        for kind in worker_kinds() if "job" in tape.header else ():
            for each in held:
                kind.load(each)
    except (Exception, SystemExit) as error:
        why = _import_failure(error, name)
        raise AppError(f"The tasks of {name} cannot be imported: {why}") from None
    return app


def _made_by(name: str) -> Any:
    """An application factory, as gunicorn takes it. It is called once."""
    factory = import_object(name)
    try:
        return _call_once(factory)
    except (Exception, SystemExit) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        where = f" at {last.filename}:{last.lineno}" if last.filename != __file__ else ""
        raise AppError(f"{name}() raised {type(error).__name__}{where}: {error}") from None


@functools.cache
def _call_once(factory: Callable[[], Any]) -> Any:
    return factory()


def search_here_first() -> None:
    if os.getcwd() not in sys.path[:1]:
        sys.path.insert(0, os.getcwd())


def _import(target: str) -> ModuleType:
    search_here_first()
    if not target.endswith(".py"):
        return importlib.import_module(target)
    path = Path(os.path.expanduser(target)).resolve(strict=True)
    folder, parts = path.parent, [path.stem]
    while (folder / "__init__.py").is_file():
        folder, parts = folder.parent, [folder.name, *parts]
    sys.path[:0] = [str(folder)]
    sys.path.append(str(path.parent))
    name = ".".join(parts).removesuffix(".__init__")
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]
    if len(parts) > 1:
        return importlib.import_module(name)
    if name in sys.modules:  # A file called token.py must not replace the standard library's.
        name = f"{name} (--app)"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import_failure(error: BaseException, target: str) -> str:
    if isinstance(error, SystemExit):
        return f"{error.code}." if isinstance(error.code, str) else "it exits while being imported."
    module, _, last = target.rpartition(".")
    if isinstance(error, ModuleNotFoundError) and hasattr(sys.modules.get(module), last):
        return f"it is no module. Put a colon before an object's name: {module}:{last}"
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.name == "<module>"]
    where = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    hint = (
        "" if frames or isinstance(error, SyntaxError) else " Run this from the project's folder."
    )
    return f"{type(error).__name__}{where}: {str(error).rstrip('.')}.{hint}"


def find_entry(app: Any, tape: Tape) -> Callable[..., Any]:
    """The tape only picks among functions that are marked, and never names what is imported."""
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
