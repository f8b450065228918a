"""A watched expression, rewritten so that looking at a value does not change it.

`items.pop()` and `counts[key]` on a defaultdict get a copy, and `list(rows)` is refused if that
would use up the run's generator. What the application's own functions do cannot be foreseen.
"""

import ast
import builtins
import copy
import random
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import datetime
from typing import Any

_SPARED = "__otel_replay_spared__"
_COPIED = (list, dict, set, bytearray, deque, defaultdict, OrderedDict, Counter, random.Random)
_ONLY_LOOK = {"dir", "getattr", "getvalue", "hasattr", "id", "isinstance", "repr", "tell", "type"}


class Expression:
    def __init__(self, text: str) -> None:
        """Raises SyntaxError or ValueError."""
        tree = ast.parse(text, "<watch>", "eval")
        self.calls_unknown_code = any(
            isinstance(node, ast.Call) and not _is_built_in(node.func) for node in ast.walk(tree)
        )
        self._code = compile(ast.fix_missing_locations(_Sparing().visit(tree)), "<watch>", "eval")

    def value(self, names: dict[str, Any]) -> Any:
        # One namespace, so that a comprehension sees the locals, and `:=` changes none.
        return eval(self._code, {**names, _SPARED: _spared})


def _is_built_in(function: ast.expr) -> bool:
    if isinstance(function, ast.Attribute):
        return any(hasattr(kind, function.attr) for kind in (str, datetime, *_COPIED))
    return isinstance(function, ast.Name) and hasattr(builtins, function.id)


def _spared(value: Any, name: str) -> Any:
    """`name` is empty for a value that the expression has made itself."""
    if type(value) in _COPIED:
        return copy.copy(value)
    if name and hasattr(type(value), "__next__"):
        raise RuntimeError(
            f"{name} can be read only once, and the run needs it. Watch a line that gets its items."
        )
    return value


def _spare(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Starred):
        return node
    is_the_runs = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
    name = ast.Constant(getattr(node, "written", "") if is_the_runs else "")
    return ast.Call(ast.Name(_SPARED, ast.Load()), [node, name], [])


class _Sparing(ast.NodeTransformer):
    """Puts `_spared` around each value that is called on, passed, indexed or iterated."""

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
            case ast.keyword() | ast.Subscript() | ast.Starred(ctx=ast.Load()):
                node.value = _spare(node.value)
            case ast.comprehension():
                node.iter = _spare(node.iter)
            case ast.Compare(ops=[*_, ast.In() | ast.NotIn()]):
                node.comparators[-1] = _spare(node.comparators[-1])
        return node
