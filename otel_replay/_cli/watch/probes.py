"""Has a function called each time that a line is about to run, with no edit to the file.

The call is put into the syntax tree as the file is imported. A trace function would have to share
each thread with debuggers, and with the replay's own steering of threads.
"""

import ast
import builtins
import dis
import gc
import importlib.util
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from otel_replay._patch.additions import assign
from otel_replay._schedule.positions import AS_RECORDED

_CALLED = "__otel_replay_watch__"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# A call in one of these would change its meaning, or is not allowed.
_LEFT_ALONE = ("annotation", "returns", "pattern", "type_params")
_NO_VALUES = (ast.Starred, ast.Slice, ast.FormattedValue)


class Probe(NamedTuple):
    path: str
    """The file's real path."""
    line: int
    reached: Callable[[FrameType], None]


_probes: list[Probe] = []
imported: set[str] = set()
"""The paths of the probes that are in place."""


def can_probe(source: bytes, line: int) -> bool:
    """Raises SyntaxError or ValueError if the source is no Python."""
    text = importlib.util.decode_source(source).split("\n")[line - 1 : line]
    has_code = bool(text) and text[0].lstrip()[:1] not in ("", "#")
    return has_code and _insert(ast.parse(source), line, 0)


def install(probes: list[Probe]) -> None:
    """This is never undone, since the process exists only to replay."""
    _probes.extend(probes)
    vars(builtins)[_CALLED] = lambda number: _probes[number].reached(sys._getframe(1))
    real = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if _numbers_for(loader.path):  # Past the cache, which must never hold a probe.
            return compiled(loader.get_data(loader.path), loader.path)
        return real(loader, name)

    assign(SourceFileLoader, "get_code", get_code)
    for module in list(sys.modules.values()):
        loader = vars(module).get("__loader__") if type(module) is type(sys) else None
        if isinstance(loader, SourceFileLoader) and _numbers_for(loader.path):
            _replace_functions(compiled(loader.get_data(loader.path), loader.path))


def _numbers_for(file: str) -> list[int]:
    name = os.path.basename(file)
    return [
        number
        for number, probe in enumerate(_probes)
        if probe.path.endswith(name) and probe.path == os.path.realpath(file)
    ]


def compiled(source: bytes, file: str) -> CodeType:
    """A module's code, with the probes that its file has."""
    original = compile(source, file, "exec", dont_inherit=True)
    if not (numbers := _numbers_for(file)):
        return original
    tree = ast.parse(source, file)
    for number in numbers:
        _insert(tree, _probes[number].line, number)
        imported.add(_probes[number].path)
    code = compile(tree, file, "exec", dont_inherit=True)
    for new, old in zip(_all_code(code), _all_code(original), strict=False):
        if new.co_code != old.co_code:
            before = _offsets(old)
            moved = {at: before[key] for key, at in _offsets(new).items() if key in before}
            AS_RECORDED[id(new)] = moved, new
    return code


def _all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_code(constant)


def _offsets(code: CodeType) -> dict[object, int]:
    """The offset of each instruction, by a key that is the same with and without probes."""
    seen: Counter[object] = Counter()
    offsets: dict[object, int] = {}
    for each in dis.get_instructions(code):
        seen[key := (each.opname, each.positions)] += 1
        offsets[key, seen[key]] = each.offset
    return offsets


def _replace_functions(module: CodeType) -> None:
    """For a library that the command itself has imported."""
    new = {(c.co_filename, c.co_qualname, c.co_firstlineno): c for c in _all_code(module)}
    for each in gc.get_objects():
        if type(each) is FunctionType:
            old = each.__code__
            each.__code__ = new.get((old.co_filename, old.co_qualname, old.co_firstlineno), old)


class _Slot(NamedTuple):
    """A node, and where it hangs."""

    node: Any
    holder: Any
    field: str


def _slots(tree: ast.AST) -> list[_Slot]:
    """Outer ones first, and without the probes."""
    slots = [_Slot(tree, None, "")]
    for holder, _, _ in slots:
        for field, value in ast.iter_fields(holder):
            if field not in _LEFT_ALONE and not isinstance(holder, ast.JoinedStr):
                nodes = value if isinstance(value, list) else [value]
                slots += (_Slot(n, holder, field) for n in nodes if _is_written(n))
    return slots


def _is_written(node: object) -> bool:
    return isinstance(node, ast.AST) and not hasattr(node, _CALLED)


def _insert(tree: ast.Module, line: int, number: int) -> bool:
    """False if the line has no code of its own, as with `else:`."""
    slots = _slots(tree)
    heads = [slot for slot in slots if line in _head(slot.node)]
    if not heads:
        return False
    node, holder, field = heads[0]
    call = _at(line, ast.Call(ast.Name(_CALLED, ast.Load()), [ast.Constant(number)], []))
    parts = [slot for slot in slots if _is_value(slot.node) and slot.node.lineno == line]
    if isinstance(node, (*_FUNCTIONS, ast.ExceptHandler, ast.match_case)):
        _put_before(node.body[0], node.body, call)
    elif isinstance(node, ast.While) and node.lineno == line:
        _put_into(_Slot(node.test, node, "test"), call)
    elif _head(node)[0] < line and parts:  # It may run many times, as in a comprehension.
        _put_into(parts[0], call)
    else:
        _put_before(node, getattr(holder, field), call)
    return True


def _head(node: Any) -> range:
    """A statement's own lines, without those of its blocks."""
    if isinstance(node, ast.match_case):
        return range(node.pattern.lineno, _head_end(node.pattern.lineno, node.body))
    if not isinstance(node, ast.stmt | ast.ExceptHandler):
        return range(0)
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    if isinstance(node, ast.Match):
        return range(first, node.cases[0].pattern.lineno)
    body = getattr(node, "body", None)
    return range(first, _head_end(node.lineno, body) if body else (node.end_lineno or first) + 1)


def _head_end(first: int, body: list[ast.stmt]) -> int:
    return max(first + 1, _head(next(filter(_is_written, body)))[0])


def _is_value(node: Any) -> bool:
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    return isinstance(node, ast.expr) and is_read and not isinstance(node, _NO_VALUES)


def _at(line: int, node: Any) -> Any:
    """Place it on that line with no width, so that its instructions differ from the line's own."""
    for each in ast.walk(node):
        vars(each).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    setattr(node, _CALLED, True)
    return node


def _put_before(statement: ast.stmt, block: list[ast.stmt], call: ast.Call) -> None:
    at = block.index(statement)
    while at < len(block) and (_must_lead(block[at]) or not _is_written(block[at])):
        at += 1
    block.insert(at, _at(call.lineno, ast.Expr(call)))


def _must_lead(statement: ast.stmt) -> bool:
    """No probe may come before it. A docstring may be the description that a model is sent."""
    match statement:
        case ast.Expr(ast.Constant(str())) | ast.ImportFrom("__future__"):
            return True
    return False


def _put_into(slot: _Slot, call: ast.Call) -> None:
    """The call gives None, so `call or value` is the value."""
    node, holder, field = slot
    if isinstance(node, ast.BoolOp) and not _is_written(node.values[0]):
        node.values.insert(-1, call)
        return
    either = ast.copy_location(ast.BoolOp(ast.Or(), [call, node]), node)
    if isinstance(siblings := getattr(holder, field), list):
        siblings[siblings.index(node)] = either
    else:
        setattr(holder, field, either)
