"""Redact every file of the standard library, and check that only literals and comments changed."""

import ast
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from otel_replay._wire.redact import Redactor, Rules


def library() -> list[Path]:
    root = Path(os.__file__).parent
    return sorted(path for path in root.rglob("*.py") if "site-packages" not in path.parts)


def shape(source: str) -> list[tuple[str, int]]:
    """The program's nodes with their lines, less the values of its literals."""
    with warnings.catch_warnings(action="ignore"):
        return list(_nodes(ast.parse(source), 0))


def _nodes(node: ast.AST, line: int) -> Iterator[tuple[str, int]]:
    line = getattr(node, "lineno", line)
    # A number's placeholder has no quotes, and so reads as a list.
    is_placeholder = isinstance(node, ast.List) and ast.unparse(node).startswith("[REDACTED")
    if isinstance(node, ast.Constant) or is_placeholder:
        yield "literal", line
        return
    names = [value for _, value in ast.iter_fields(node) if isinstance(value, str)]
    yield " ".join([type(node).__name__, *names]), line
    for child in ast.iter_child_nodes(node):
        yield from _nodes(child, line)


def outcome(path: Path) -> tuple[str, str]:
    """What redaction does to a file, and the first line that it damages."""
    try:
        source = path.read_text(encoding="utf-8")
        redacted = Redactor(Rules(), will_compare=False).text(source, "out")
        if redacted == source:
            return "unchanged", ""
        before = shape(source)
    except (SyntaxError, UnicodeDecodeError):
        return "not a program in UTF-8", ""
    try:
        after = shape(redacted)
    except SyntaxError as error:
        return "no longer parses", f"{error.lineno}: {error.text}"
    for (old, line), (new, _) in zip([*before, ("", 0)], [*after, ("", 0)], strict=False):
        if old != new:
            return "code changed", f"{line}: {source.splitlines()[line - 1]}"
    return "only literals or comments changed", ""
