"""A watched expression, rewritten so that looking at a value does not change it.

`items.pop()` and `counts[key]` on a defaultdict get a copy, and `list(rows)` is refused if that
would use up the run's generator. What other functions do cannot be foreseen, so it is noted if
one was called.
"""

import ast
import copy
import inspect
import random
import re
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import date, time, timedelta
from numbers import Number
from types import ModuleType
from typing import Any

_FILE = "<watch>"
_SPARED, _CALLED = "__otel_replay_spared__", "__otel_replay_called__"
_COPIED = (list, dict, set, bytearray, deque, defaultdict, OrderedDict, Counter, random.Random)
_CONSTANTS = (str, bytes, Number, tuple, frozenset, date, time, timedelta, re.Pattern, re.Match)
_ASSIGN = {"setattr", "delattr", "setitem", "delitem", "exec", "eval"}
_ONLY_LOOK = {"dir", "getattr", "getvalue", "hasattr", "id", "isinstance", "repr", "tell", "type"}


class Expression:
    def __init__(self, text: str) -> None:
        """Raises SyntaxError or ValueError."""
        tree = ast.parse(text, _FILE, "eval")
        self.may_have_changed = False
        """Whether it has run a function that could change the run's objects."""
        self._code = compile(ast.fix_missing_locations(_Sparing().visit(tree)), _FILE, "eval")

    def value(self, names: dict[str, Any]) -> Any:
        # One namespace, so that a comprehension sees the locals, and `:=` changes none.
        return eval(self._code, {**names, _SPARED: self._spared, _CALLED: self._called})

    def _called(self, function: Any) -> Any:
        self.may_have_changed |= not _changes_nothing(function)
        return function

    def _spared(self, value: Any, name: str) -> Any:
        """`name` is empty for a value that the expression has made itself."""
        if type(value) in _COPIED:
            return copy.copy(value)
        if name and hasattr(type(value), "__next__"):
            raise RuntimeError(
                f"{name} can be read only once, and the run needs it. "
                "Watch a line that gets its items."
            )
        # A function that is passed on, as to `map`, will be called.
        return self._called(value) if inspect.isroutine(value) else value


def _changes_nothing(function: Any) -> bool:
    """A method of a copy or a constant, the standard library's function, or a watch's lambda."""
    holder = getattr(function, "__self__", None)
    if holder is not None and not isinstance(holder, ModuleType | type):
        return type(holder) in _COPIED or isinstance(holder, _CONSTANTS)
    if inspect.isfunction(function) and function.__code__.co_filename == _FILE:
        return True
    home = holder if isinstance(holder, type) else getattr(function, "__objclass__", function)
    package = str(getattr(home, "__module__", "")).partition(".")[0]
    return package in sys.stdlib_module_names and getattr(function, "__name__", "") not in _ASSIGN


def _spare(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Starred):
        return node
    is_the_runs = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
    name = ast.Constant(getattr(node, "written", "") if is_the_runs else "")
    return ast.Call(ast.Name(_SPARED, ast.Load()), [node, name], [])


class _Sparing(ast.NodeTransformer):
    """Puts `_spared` around each value that is called on, passed, indexed or iterated.

    It also puts `_called` around each function that is called.
    """

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            vars(node)["written"] = ast.unparse(node)
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name in _ONLY_LOOK:
                pass
            case ast.Call():
                node.args = [*map(_spare, node.args)]
                if isinstance(node.func, ast.Attribute):
                    node.func.value = _spare(node.func.value)
                node.func = ast.Call(ast.Name(_CALLED, ast.Load()), [node.func], [])
            case ast.keyword() | ast.Subscript() | ast.Starred(ctx=ast.Load()):
                node.value = _spare(node.value)
            case ast.comprehension():
                node.iter = _spare(node.iter)
            case ast.Compare(ops=[*_, ast.In() | ast.NotIn()]):
                node.comparators[-1] = _spare(node.comparators[-1])
        return node
