"""Imports the module, file or object that `--app` names, and explains a failure to do so."""

import functools
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from otel_replay._cli.app import AppError
from otel_replay._core.tape import Tape
from otel_replay._integrations.kinds import worker_kinds


class ImportRaised(AppError):
    """The application's code raised. With another tape's variables, it may not."""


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
        kind = AppError if isinstance(error, ImportError | SyntaxError) else ImportRaised
        raise kind(f"{target} cannot be imported: {_import_failure(error, target)}") from None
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
    if name := _missing_variable(error):
        hint = (
            f" The tape has no value for the environment variable {name}. Set it on this machine."
        )
    return f"{type(error).__name__}{where}: {str(error).rstrip('.')}.{hint}"


def _missing_variable(error: BaseException) -> str:
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    is_read = any(each.f_code.co_qualname == "_Environ.__getitem__" for each in frames)
    return str(error.args[0]) if is_read and isinstance(error, KeyError) and error.args else ""
