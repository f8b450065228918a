"""A short mark of a tool's source, to tell whether the body that replay skips has changed.

It covers the function, and what it names of its file's functions, methods and variables. It is
taken of the syntax tree, so comments, formatting and the file's place do not count.
"""

import ast
import functools
import hashlib
import linecache
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from otel_replay._core.errors import ours
from otel_replay._run.owner import Owner

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
# These change nothing that the body does, or differ between versions of Python.
_LEFT_OUT = frozenset(
    {"annotation", "ctx", "decorator_list", "kind", "returns", "type_comment", "type_params"}
)


def mark_of(function: FunctionType | None, owner: Owner) -> str:
    """Empty for a library's function, and for one whose source is not at hand."""
    if function is None or not owner.is_users_module(function.__globals__.get("__name__")):
        return ""
    return _mark(function.__code__, id(function.__code__))


@functools.lru_cache(maxsize=4096)
def _mark(code: CodeType, identity: int) -> str:
    """Equal code may come from another file, or from this one before an edit."""
    try:
        linecache.checkcache(code.co_filename)
        module = _parsed("".join(linecache.getlines(code.co_filename)), code.co_filename)
        found = module.functions.get((code.co_firstlineno, code.co_name))
        texts = sorted(map(_text, module.reached_from(found or [])))
    except ours(SyntaxError, ValueError, RecursionError, SystemError):
        return ""
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16] if found else ""


class _Module:
    def __init__(self, tree: ast.Module) -> None:
        self.functions: dict[tuple[int, str], list[ast.AST]] = {}
        """By their first lines and names, as code objects give them."""
        self._globals = _definitions(tree.body)
        self._siblings: dict[ast.AST, dict[str, list[ast.AST]]] = {}
        self._classes = {each.name: each for each in tree.body if isinstance(each, ast.ClassDef)}
        for node in ast.walk(tree):
            if isinstance(node, _FUNCTIONS):
                first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
                name = getattr(node, "name", "<lambda>")
                self.functions.setdefault((first, name), []).append(node)
            elif isinstance(node, ast.ClassDef):
                self._siblings |= dict.fromkeys(node.body, self._members(node))

    def _members(self, cls: ast.ClassDef) -> dict[str, list[ast.AST]]:
        """With those that it inherits from classes of this file."""
        lineage, found = [cls], dict[str, list[ast.AST]]()
        for each in lineage:
            found = _definitions(each.body) | found
            bases = (self._classes.get(_root(base)) for base in each.bases)
            lineage += [base for base in bases if base and base not in lineage]
        return found

    def reached_from(self, roots: list[ast.AST]) -> list[ast.AST]:
        found = list(roots)
        for definition in found:
            found += [
                each for each in dict.fromkeys(self._named_in(definition)) if each not in found
            ]
        return found

    def _named_in(self, definition: ast.AST) -> Iterator[ast.AST]:
        for decorator in getattr(definition, "decorator_list", ()):
            if any(
                isinstance(each, _FUNCTIONS) for each in self._globals.get(_root(decorator), ())
            ):
                yield decorator
        nodes = list(_walk(definition))
        own = {node.arg for node in nodes if isinstance(node, ast.arg)}
        own |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        for node in nodes:
            match node:
                case ast.Name(name) if name not in own:
                    yield from self._globals.get(name, ())
                case ast.Attribute(ast.Name("self" | "cls"), name):
                    yield from self._siblings.get(definition, {}).get(name, ())


@functools.lru_cache(maxsize=2)
def _parsed(source: str, file: str) -> _Module:
    return _Module(ast.parse(source, file))


def _definitions(statements: list[ast.stmt]) -> dict[str, list[ast.AST]]:
    found: dict[str, list[ast.AST]] = {}
    for statement in statements:
        match statement:
            case (
                ast.FunctionDef(name)
                | ast.AsyncFunctionDef(name)
                | ast.Assign([ast.Name(name)])
                | ast.AnnAssign(ast.Name(name))
            ):
                found.setdefault(name, []).append(statement)
            case ast.Assign(targets):
                for name in (_root(each) for target in targets for each in _unpacked(target)):
                    found.setdefault(name, []).append(statement)
            case ast.AugAssign(changed) | ast.Expr(ast.Call(ast.Attribute() as changed)):
                if any(
                    isinstance(e, ast.Assign | ast.AnnAssign) for e in found.get(_root(changed), ())
                ):
                    found[_root(changed)].append(statement)
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                for alias in aliases:
                    if alias.asname:
                        found.setdefault(alias.asname, []).append(alias)
    return found


def _unpacked(target: ast.expr) -> list[ast.expr]:
    return target.elts if isinstance(target, ast.Tuple | ast.List) else [target]


def _root(node: ast.AST) -> str:
    """The name with which an expression such as `rates["eu"].update()` begins."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    """Newer versions of Python add fields that are empty, and empty pieces to an f-string."""
    for name, value in sorted(ast.iter_fields(node)):
        if type(value) is list:
            value = [each for each in value if not _says_nothing(each, node)]
        if name not in _LEFT_OUT and value is not None and value != []:
            yield name, value


def _says_nothing(item: Any, holder: ast.AST) -> bool:
    match item, holder:
        case (ast.Expr(ast.Constant(str())), _) | (ast.Constant(""), ast.JoinedStr()):
            return True
    return False


def _walk(node: Any) -> Iterator[ast.AST]:
    if isinstance(node, ast.AST):
        yield node
        node = [value for _, value in _fields(node)]
    for each in node if type(node) is list else ():
        yield from _walk(each)


def _text(node: Any) -> str:
    if isinstance(node, ast.AST):
        return f"{type(node).__name__}({','.join(f'{k}={_text(v)}' for k, v in _fields(node))})"
    return f"[{','.join(map(_text, node))}]" if type(node) is list else ascii(node)
