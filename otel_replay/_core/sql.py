"""As much as can be told from a statement's text, in any dialect. Nothing here rejects one."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple, TypeVar

from otel_replay._core.text import words

T = TypeVar("T")
Effect = Literal["begin", "commit", "rollback", "set-up", "create", "read", "write", "other"]

_TOKEN = re.compile(
    r"""(?P<space>\s+|--[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<literal>[Ee]'(?:[^'\\]|\\.|'')*+'?|[BbNnXx]?'(?:[^']|'')*+'?
        |(?P<tag>\$[A-Za-z_]*\$).*?(?:(?P=tag)|\Z)|\d[\w.]*)
    |(?P<name>"(?:[^"]|"")*+"|`[^`]*+`)
    |(?P<parameter>\?\d*|[$:@]\w+|%(?:\([^()]*+\))?[sbt])
    |(?P<word>\w+)
    |(?P<sign>::|%%|[<>!=]+|.)""",
    re.DOTALL | re.VERBOSE,
)
# OpenTelemetry's instrumentations can append the trace's id in this form.
_TRACE_COMMENT = re.compile(r" ?/\*(?:[\w%.-]++='[^']*+',?)++\*/(?=;?\s*\Z)")
# SQLAlchemy names a cursor after its address.
_CURSOR_NAME = re.compile(r"\A(DECLARE|CLOSE|FETCH FORWARD \w+ FROM) c_[0-9a-f]+_[0-9a-f]+\b")
_LONGEST_KEPT = 10_000
_WRITES = words("INSERT UPDATE DELETE MERGE REPLACE")
_READS = words("SELECT VALUES TABLE SHOW DESCRIBE")
_MUST_FOLLOW = {"SELECT": "FROM", "DELETE": "FROM", "UPDATE": "SET", "INSERT": "INTO", "WITH": "AS"}
_CONTROL: dict[str, Effect] = {
    **dict.fromkeys(("BEGIN", "START"), "begin"),
    **dict.fromkeys(("COMMIT", "END"), "commit"),
    **dict.fromkeys(("ROLLBACK", "ABORT"), "rollback"),
    **dict.fromkeys(("SET", "RESET", "SAVEPOINT", "RELEASE"), "other"),
}
_BEFORE_A_TABLE = words("FROM INTO UPDATE TABLE INDEX PRAGMA TRIGGER VIEW TYPE")
_NO_TABLE = words("IF NOT EXISTS ONLY OR IGNORE REPLACE CONCURRENTLY SELECT")
_CATALOGUE = re.compile(r"(?i)(?:\w+\.)?sqlite_\w*(?:master|schema)|pg_\w|information_schema\.")
_COMPARISONS = words("= == != <> < > <= >= LIKE ILIKE IN")
_CLAUSES = words("AND OR WHERE FROM SET ON LIMIT OFFSET RETURNING ORDER GROUP UNION , ;")
_TAKE_A_KEY = words("PGP_SYM_ENCRYPT PGP_SYM_DECRYPT AES_ENCRYPT AES_DECRYPT")
_AFTER_COLUMNS = words("FROM WHERE GROUP ORDER LIMIT UNION INTO ;")


class Token(NamedTuple):
    kind: str
    text: str
    """A word's is in capitals."""
    start: int
    end: int
    depth: int
    """How many brackets are around it."""
    name: str
    """For a word or a quoted name: as it is spelled, without quotes."""


class Statement(NamedTuple):
    text: str
    """Without what differs from one process to the next."""
    operation: str
    table: str
    effect: Effect
    outline: str
    """The text with `?` for each literal, and with no comment."""


class Slot(NamedTuple):
    """A literal or a parameter, and the column that it is stored in or compared with."""

    column: str
    token: Token
    key: int | str | None
    """A parameter's position or name."""


def cached(function: Callable[[str], T], most: int = 512) -> Callable[[str], T]:
    """A program makes the same few statements again and again. A huge one is not kept."""
    kept = lru_cache(maxsize=most)(function)
    return lambda sql: kept(sql) if len(sql) < _LONGEST_KEPT else function(sql)


def _tokens(sql: str) -> list[Token]:
    found, depth = [], 0
    for match in _TOKEN.finditer(sql):
        kind, text = str(match.lastgroup), match[0]
        if kind != "space":
            depth -= text in (")", "]")
            name = text if kind == "word" else text[1:-1] if kind == "name" else ""
            text = text.upper() if kind == "word" else text
            found.append(Token(kind, text, *match.span(), depth, name))
            depth += text in ("(", "[")
    return found


tokens = cached(_tokens, most=8)
"""A new statement is asked several questions in a row. The list must not be changed."""


def read(sql: str) -> Statement:
    return _read(_TRACE_COMMENT.sub("", sql) if "*/" in sql else sql)


@cached
def _read(sql: str) -> Statement:
    sql = _CURSOR_NAME.sub(r"\1 c", sql)
    found = tokens(sql)
    parts = [_describe(part) for part in split(found, ";", 0) if part] or [("", "", "set-up")]
    operation, table, effect = parts[0]
    if len(parts) > 1:
        effects = {each[2] for each in parts} - {"begin", "commit"}
        effect = "set-up" if effects == {"set-up"} else "write"
    elif effect == "other" and operation not in ("SET", "RESET"):
        # Libraries number their savepoints by process or thread.
        sql = "ROLLBACK TO SAVEPOINT" if operation == "ROLLBACK" else operation
        return Statement(sql, operation, "", effect, sql)
    outline = "".join(
        " " * (token.start > before.end)
        + ("?" if token.kind == "literal" else sql[token.start : token.end])
        for before, token in zip([*found[:1], *found], found[:_LONGEST_KEPT], strict=False)
    )
    return Statement(sql, operation, table, effect, outline)


def split(found: list[Token], sign: str, depth: int) -> Iterator[list[Token]]:
    start = 0
    for at, token in enumerate(found):
        if token.text == sign and token.depth == depth:
            yield found[start:at]
            start = at + 1
    yield found[start:]


def _describe(found: list[Token]) -> tuple[str, str, Effect]:
    texts = [token.text for token in found if token.kind == "word"] or [""]
    operation = texts[0]
    if operation in _CONTROL:
        return (
            operation,
            "",
            "other" if "TO" in texts or "PREPARED" in texts else _CONTROL[operation],
        )
    if operation == "WITH":
        operation = next((text for text in texts if text in _WRITES), "SELECT")
    table = _table(found)
    if operation in _READS:
        return operation, table, "set-up" if _CATALOGUE.match(table) else "read"
    if operation == "CREATE" and "SELECT" not in texts:
        return operation, table, "set-up" if "EXISTS" in texts[:6] else "create"
    return operation, table, "set-up" if operation == "PRAGMA" else "write"


def _table(found: list[Token]) -> str:
    starts = sorted((t.depth, at) for at, t in enumerate(found) if t.text in _BEFORE_A_TABLE)
    for _, at in starts:
        rest = [token for token in found[at + 1 : at + 8] if token.text not in _NO_TABLE]
        if rest and rest[0].name:
            dotted = len(rest) > 2 and rest[1].text == "."
            return f"{rest[0].name}.{rest[2].name}" if dotted else rest[0].name
    return ""


def selected(sql: str) -> list[list[Token]]:
    """The expression of each column that the statement gives."""
    found = tokens(sql)
    starts = [at for at, t in enumerate(found) if t.text in ("SELECT", "RETURNING") and not t.depth]
    if not starts:
        return []
    returning = found[starts[-1]].text == "RETURNING"
    if not returning and read(sql).operation != "SELECT":
        return []
    rest = found[starts[-1 if returning else 0] + 1 :]
    ends = (at for at, t in enumerate(rest) if t.text in _AFTER_COLUMNS and not t.depth)
    return [each for each in split(rest[: next(ends, None)], ",", 0) if each]


@cached
def aliases(sql: str) -> dict[str, str]:
    """For each `column AS alias` that hides the column's name, that name by its alias."""
    plain = (each for each in selected(sql) if all(t.name or t.text == "." for t in each))
    pairs = ((each[-1].name, each[-3].name) for each in plain if each[2:] and each[-2].text == "AS")
    return {alias.lower(): name for alias, name in pairs if not alias.endswith(name)}


@cached
def is_query(sql: str) -> bool:
    """It begins as a query does, and has the word that must follow."""
    found = tokens(sql)
    return bool(found) and _MUST_FOLLOW.get(found[0].text) in {token.text for token in found}


@cached
def slots(sql: str) -> tuple[Slot, ...]:
    return tuple(_slots(sql))


def _slots(sql: str) -> Iterator[Slot]:
    found = tokens(sql)
    columns, listed, position, count = [""], list[str](), 0, 0
    """By depth, the column that the values here are for."""
    rows_depth = None
    calls = {}
    """By depth, the word before the bracket."""
    for at, token in enumerate(found):
        text, before = token.text, found[at - 1]
        if text in ("(", "["):
            calls[token.depth + 1] = before.text
            starts_a_row = token.depth == rows_depth and before.text in ("VALUES", "UNNEST", ",")
            position = 0 if starts_a_row else position
            columns.append("".join(listed[:1]) if starts_a_row else columns[-1])
        elif text in (")", "]"):
            columns = columns[:-1] or [""]
        elif text in ("INTO", ";"):
            listed, rows_depth = _column_list(found, at), None
        elif text in ("VALUES", "UNNEST") and listed:
            rows_depth = token.depth
        elif text == "," and calls.get(token.depth) in _TAKE_A_KEY:
            columns[-1] = "secret"
        elif text == "," and token.depth - 1 == rows_depth:
            position += 1
            columns[-1] = "".join(listed[position : position + 1])
        elif text in _COMPARISONS:
            columns[-1] = next((t.name for t in found[max(at - 3, 0) : at][::-1] if t.name), "")
        elif text in _CLAUSES and not (text == "," and token.depth):
            columns[-1] = ""
            rows_depth = rows_depth if text == "," else None
        elif token.kind == "literal":
            is_password = "PASSWORD" in before.text or found[max(at - 2, 0)].text == "IDENTIFIED"
            yield Slot("password" if is_password else columns[-1], token, None)
        elif token.kind == "parameter":
            name = text[2:-2] if text[0] == "%" else text[1:]
            yield Slot(columns[-1], token, int(name) - 1 if name.isdecimal() else name or count)
            count += 1


def _column_list(found: list[Token], into: int) -> list[str]:
    """The names in brackets after `INTO table`."""
    for at in range(into + 2, min(into + 7, len(found))):
        if found[at].text in ("VALUES", "SELECT"):
            break
        if found[at].text == "(":
            ends = (end for end in range(at, len(found)) if found[end].text == ")")
            return [token.name for token in found[at : next(ends, at)] if token.name]
    return []
