"""A whole script as one entry: its arguments go in, and what it prints and exits with comes out."""

import builtins
import errno
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import thread as pool_threads
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from opentelemetry import trace

from otel_replay import _integrations
from otel_replay._boundaries.entry import replayable
from otel_replay._boundaries.tool import intercept
from otel_replay._cli.script.stdio import captured
from otel_replay._cli.script.terminal import imitating
from otel_replay._cli.watch import probes
from otel_replay._integrations.process.script import EXIT_HANDLERS

NAME = "<script>"
_replaced: list[ModuleType] = []
"""A module that nothing refers to may lose its globals while its code still runs."""


def is_script(entry_name: str) -> bool:
    return entry_name.endswith(f":{NAME}")


def script_entry(file: str, is_module: bool | None = None) -> Callable[..., dict[str, Any]]:
    """Makes a file or a module the main one, not yet run. Raises OSError or SyntaxError."""
    path, spec = Path(os.path.expanduser(file)).absolute(), None
    if is_module is None:
        is_module = not (path.is_file() or file.endswith(".py")) and _is_module_name(file)
    if is_module:
        sys.path.insert(0, os.getcwd())
        spec = _find_module(file)
        path = Path(file := str(spec.origin))
    else:
        sys.path.insert(0, str(path.resolve().parent))
    code = probes.compiled(path.read_bytes(), str(path))
    _new_main(path, spec)

    def run(
        argv: list[str], terminal: list[bool], screen: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """`terminal` says which of stdin, stdout and stderr is one."""
        span, status = trace.get_current_span(), 0
        sys.argv = [file, *argv]
        with imitating(screen), captured(terminal, as_drawn=screen is not None) as printed:
            try:
                with _as_a_process():
                    if spec and spec.parent:
                        importlib.import_module(spec.parent)
                    exec(code, vars(_new_main(path, spec)))
            except SystemExit as leaving:
                status = _exit_status(leaving.code)
            except Exception:
                # The exception is the outcome, and what was printed still has to be compared.
                sys.stdout.flush()
                intercept("script", "output", lambda: None, input=printed.describe())
                raise
        if status:
            span.set_status(trace.StatusCode.ERROR, f"exit code {status}")
        return {"exit_code": status, **printed.describe()}

    run.__module__, run.__qualname__ = "__main__", NAME
    entry = replayable(run)
    vars(run)["__wrapped__"] = FunctionType(code, {})  # So that a report points at the script.
    return entry


def _is_module_name(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _find_module(name: str) -> ModuleSpec:
    """As `python -m` does, but without importing its packages: that is part of the run."""
    top, *inner = name.split(".")
    spec = importlib.util.find_spec(top) if _is_module_name(name) else None
    while spec is not None and (inner or spec.submodule_search_locations is not None):
        part = inner.pop(0) if inner else "__main__"
        spec = _inside(spec, part)
    if spec is None or not str(spec.origin).endswith(".py"):
        why = "No such file, and no such module or package with a __main__.py"
        raise FileNotFoundError(errno.ENOENT, why)
    return spec


def _inside(package: ModuleSpec, part: str) -> ModuleSpec | None:
    # The finder would look for a namespace's parent among the modules that are imported.
    found = PathFinder.find_spec(part, [*(package.submodule_search_locations or ())])
    if found is not None:
        found.name = f"{package.name}.{part}"
    return found


def _new_main(path: Path, spec: ModuleSpec | None) -> ModuleType:
    _replaced.append(sys.modules["__main__"])
    module = sys.modules["__main__"] = ModuleType("__main__")
    loader = SourceFileLoader("__main__", str(path))
    vars(module).update(__file__=str(path), __builtins__=builtins, __loader__=loader)
    vars(module).update(__spec__=spec, __package__=spec and spec.parent)
    return module


def _exit_status(code: object) -> int:
    if code is None or isinstance(code, int):
        return int(code or 0)
    print(code, file=sys.stderr)
    return 1


@contextmanager
def _as_a_process() -> Iterator[None]:
    """The script's threads and exit handlers end inside the run, or replay would run them live."""
    before, let_go = threading.enumerate(), _integrations.install(["a whole script"])
    try:
        yield
    except (Exception, SystemExit):
        _wind_down(before)
        raise
    else:
        _wind_down(before)
    finally:
        EXIT_HANDLERS.clear()
        let_go()


def _wind_down(before: list[threading.Thread]) -> None:
    # A pool's idle workers end only when the interpreter does.
    while threads := [
        each
        for each in threading.enumerate()
        if not (each.daemon or each in before or each in pool_threads._threads_queues)
        and not type(each).__module__.startswith(("anyio.", "concurrent."))
    ]:
        threads[0].join()
    while EXIT_HANDLERS:
        handler, args, kwargs = EXIT_HANDLERS.pop()
        try:
            handler(*args, **kwargs)
        except (Exception, SystemExit) as error:
            sys.excepthook(type(error), error, error.__traceback__)
