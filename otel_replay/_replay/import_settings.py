"""Traces a changed value to an environment variable that the user's code read at import.

Such a read is on no tape, and may be long past, so it is looked for in the source.
"""

import ast
import linecache
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import ModuleType

from otel_replay._core.diff import Difference
from otel_replay._wire.header import SECRET_VARIABLE

_READERS = ("getenv", "environ.get")
_LONGEST_SHOWN = 100


def causes(found: list[Difference], modules: Iterable[ModuleType]) -> Iterator[str]:
    for name, default in dict(each for module in modules for each in _read_by(module)).items():
        value = os.environ.get(name, default)
        if not value or SECRET_VARIABLE.fullmatch(name):
            continue
        if recorded := next(filter(None, (_in_place_of(value, each) for each in found)), None):
            yield (
                f"Possible cause: the code reads {name} at import, which is not on the tape, and "
                f"it is {'set otherwise' if name in os.environ else 'not set'} here. Set it as "
                f"production had it, and replay again: {name}={shlex.quote(recorded)}"
            )


def _in_place_of(value: str, difference: Difference) -> str:
    """What the recording had where the replay has this value, if nothing else differs."""
    if not all(type(side) in (str, int, float) for side in difference[1:]):
        return ""
    old, now = (str(side) for side in difference[1:])
    if not (place := re.search(rf"(?<![\w.-]){re.escape(value)}(?![\w-])", now)):
        return ""
    before, after = now[: place.start()], now[place.end() :]
    recorded = old[len(before) : len(old) - len(after)]
    fits = before + recorded + after == old and recorded != value
    return recorded if fits and len(recorded) <= _LONGEST_SHOWN else ""


def _read_by(module: ModuleType) -> Iterator[tuple[str, str]]:
    """Each variable that is read outside a function, with its default."""
    source = "".join(linecache.getlines(vars(module).get("__file__") or ""))
    if "environ" in source or "getenv" in source:
        with suppress(SyntaxError, ValueError, RecursionError):
            yield from _reads_in(ast.parse(source))


def _reads_in(node: ast.AST) -> Iterator[tuple[str, str]]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
            yield from _reads_in(node.args)
            return
        case ast.Subscript(holder, ast.Constant(str(name))):
            if ast.unparse(holder).endswith("environ"):
                yield name, ""
        case ast.Call(reader, [ast.Constant(str(name)), *rest]):
            if ast.unparse(reader).endswith(_READERS):
                defaults = (each.value for each in rest if isinstance(each, ast.Constant))
                yield name, str(next(defaults, None) or "")
    for child in ast.iter_child_nodes(node):
        yield from _reads_in(child)
