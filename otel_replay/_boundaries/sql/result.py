"""What a statement gave, and its stored form."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from otel_replay._core import sql
from otel_replay._core.calls import Bulk
from otel_replay._core.errors import ours

READ_AHEAD = 200
"""Rows that are fetched with the statement, so that most statements are one event."""
_BATCH = 2000
SAMPLED = 32
"""So many rows are looked at to judge a result's size."""
_DETAILS = ("types", "lastrowid", "status", "more", "keyed", "in_tuple", "returns", "named")
_OF_NO_ROWS = {"COUNT": 0, "EXISTS": False, "MAX": None, "MIN": None, "SUM": None, "AVG": None}
_NUMERIC = 1700
"""SQLAlchemy insists on this type code for PostgreSQL's numbers, and reads no other."""


@dataclass(slots=True)
class Result:
    columns: list[str] | None = None
    rows: Sequence[Any] = ()
    rowcount: int = -1
    types: list[Any] | None = None
    lastrowid: Any = None
    status: str | None = None
    more: bool = False
    """Further rows may follow, as events of their own."""
    keyed: bool = False
    """The driver gives each row as a dict."""
    in_tuple: bool = False
    """It gives several rows as a tuple. Django reads until it gets an empty one of those."""
    returns: str | None = None
    """What `execute` gives, if that is not the cursor: "count" or "nothing"."""
    named: list[str] | None = None
    """Another name for each column, by which redaction may know a secret."""
    others: list["Result"] = field(default_factory=list)
    """Those of the further statements in the same call."""
    is_live: bool = True
    """The driver has really run the statement, and its own objects show that."""

    def bulk(self) -> Bulk:
        count, sample = len(self.rows), self.rows
        if count > SAMPLED or type(sample) is not list:
            sample = [sample[at] for at in range(0, count, count // SAMPLED + 1)]
        times = (1 + len(self.others)) * count / (len(sample) or 1)
        return Bulk(self.stored, self._cells(sample), times)

    def _cells(self, rows: Iterable[Any]) -> list[list[Any]]:
        return [list(row.values()) for row in rows] if self.keyed else list(map(list, rows))

    def stored(self) -> dict[str, Any]:
        data: dict[str, Any] = {}
        if self.columns is not None:
            data = {"columns": self.columns, "rows": self._cells(self.rows[:])}
        data["rowcount"] = self.rowcount
        for name in _DETAILS:
            if (value := getattr(self, name)) is not None and value is not False:
                data[name] = value
        if self.others:
            data["others"] = [each.stored() for each in self.others]
        return data

    @classmethod
    def of(cls, data: dict[str, Any]) -> "Result":
        columns = data.get("columns")
        names = columns or ()
        # In an answer that was written by hand, a row may be an object.
        rows: list[Any] = [
            tuple(map(row.get, names) if type(row) is dict else row) for row in data.get("rows", ())
        ]
        if any(len(row) != len(names) for row in rows):
            raise ValueError(f"each row needs a value for each of: {', '.join(names)}")
        if data.get("keyed"):
            rows = [dict(zip(names, row, strict=True)) for row in rows]
        details = {name: data[name] for name in _DETAILS if name in data}
        others = [cls.of(each) for each in data.get("others", ())]
        return cls(columns, rows, data.get("rowcount", -1), **details, others=others, is_live=False)


def empty_answer(text: str) -> dict[str, Any]:
    """What a database would say that has all the tables, and nothing in them."""
    statement, expressions = sql.read(text), sql.selected(text)
    columns = [each[-1].name or each[0].name.lower() or "?column?" for each in expressions]
    found = sql.tokens(text)
    outer = {token.text for token in found if not token.depth}
    rows: list[list[Any]] = []
    if statement.operation == "INSERT":
        count = 1 + "".join(token.text for token in found).count("),(")
        keys = [at == 0 or name.endswith("id") for at, name in enumerate(columns)]
        rows = [[number if key else None for key in keys] for number in range(1, count + 1)]
    elif "GROUP" not in outer and (
        "FROM" not in outer or any(each[0].text in _OF_NO_ROWS for each in expressions)
    ):
        rows = [[_value_of(each[0]) for each in expressions]]
    if not (columns or statement.operation in ("PRAGMA", "SHOW", "DESCRIBE")):
        return {"rowcount": max(len(rows), 1), "lastrowid": 1}
    columns, rows = (columns, rows) if columns else (["value"], [])
    types = [_NUMERIC] * len(columns)
    return {"columns": columns, "rows": rows, "rowcount": len(rows), "types": types}


def _value_of(first: sql.Token) -> Any:
    return int(first.text) if first.text.isdecimal() else _OF_NO_ROWS.get(first.text)


class Unread:
    """The rows of a result that the application has yet to take from its cursor."""

    first: Result

    def __init__(self) -> None:
        self.rows: deque[Any] = deque()
        self.text, self.more, self.count = "", False, 0
        self._error: Exception | None = None

    def begin(self, text: str, first: Result) -> None:
        self.text, self.first = text, first
        self.add(first)

    def add(self, result: Result) -> None:
        self.rows.extend(result.rows)
        self.more, self.count = result.more, self.count + len(result.rows)
        result.rows = ()

    def lacks(self, wanted: int | None) -> bool:
        """`wanted` is None for all of them."""
        return self.more and (wanted is None or len(self.rows) < wanted)

    def is_spent(self) -> bool:
        """Whether the driver's own cursor can go on from here."""
        return self.first.is_live and not self.rows and self._error is None

    def take(self, wanted: int | None) -> list[Any]:
        if wanted is not None and wanted < len(self.rows):
            return [self.rows.popleft() for _ in range(wanted)]
        rows, self.rows = list(self.rows), deque()
        return rows

    def read(self, result: Result, fetch: Callable[[int | None], Any], most: int | None) -> Result:
        """Fill it from the driver. An error waits until the application has come to it."""
        rows: list[Any] = []
        try:
            result.in_tuple = type(fetched := fetch(most)) is tuple
            rows.extend(fetched)
        except ours(Exception) as error:
            self._error = error
        result.rows, result.keyed = rows, bool(rows) and isinstance(rows[0], dict)
        result.more = self._error is not None or len(rows) == most
        return result

    def read_on(self, fetch: Callable[[int | None], Any], wanted: int | None) -> Result:
        error, self._error = self._error, None
        if error is not None:
            raise error
        return self.read(Result(self.first.columns), fetch, wanted and max(wanted, _BATCH))
