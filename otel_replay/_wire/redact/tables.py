"""Tables, where a column's heading is the name of every cell below it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from otel_replay._wire.redact import names
from otel_replay._wire.redact.assignments import Found, is_template
from otel_replay._wire.redact.edits import Lazy

if TYPE_CHECKING:
    from otel_replay._wire.redact.scanner import Scanner

COLUMN_KEYS = ("columns", "column_names", "cols", "headers", "header", "fields")
ROW_KEYS = ("rows", "data", "values", "records", "results")

_HEADING = r'"?[A-Za-z_][\w .-]{0,60}+"?'
_HEAD = Lazy(
    # Code has a space after its commas, and a list in prose has no rule below it.
    rf"(?m)^\ufeff?(?:(?P<plain>{_HEADING}(?P<sign>[,;\t]){_HEADING}(?:(?P=sign){_HEADING})*+)"
    r"|(?P<ruled>[^\n|]{0,200}+\|[^\n]{1,2000}+)\n[ |+:]{0,9}+-[-=|+: ]{2,}+)\r?\n"
)
_LINE = Lazy(r"[^\n]++\n?")
_CELLS = {
    "|": Lazy(r"(?:^|\|)((?:\\.|[^|\r\n])*+)"),
    **{
        sign: Lazy(rf'(?:^|{sign})((?:"(?:[^"\n]|"")*+")?+[^{sign}\r\n]*+)')
        for sign in (",", ";", "\t")
    },
}
_PADDING = " `"
_NO_VALUE = ("", "-", "null", "none", "nan", "true", "false", "yes", "no", "n/a")


def secret_columns(
    headings: object, label: Callable[[str], str | None], weak: bool = False
) -> dict[int, str]:
    """The label of each column with a strong name, or with any if `weak`, by its position."""
    if not isinstance(headings, list):
        return {}
    labels = (label(each) if isinstance(each, str) else None for each in headings)
    return {at: each for at, each in enumerate(labels) if each and (weak or names.is_strong(each))}


def in_tables(text: str, scanner: Scanner) -> Iterator[Found]:
    """CSV, and the ruled tables of Markdown and of database shells."""
    at = 0
    while "\n" in text and (head := _HEAD.re.search(text, at)):
        at, sign = head.end(), head["sign"] or "|"
        headings = [each for _, each in _cells(head["plain"] or head["ruled"], sign)]
        columns = secret_columns(headings, scanner.rules.label)
        # Rows are passed over also where no column is secret, lest one be taken for a head.
        while (line := _LINE.re.match(text, at)) and sign in line[0]:
            cells = _cells(line[0], sign) if columns else []
            for column, label in columns.items() if len(cells) == len(headings) else ():
                start, value = cells[column]
                if value.lower() not in _NO_VALUE and not is_template(value):
                    yield Found(at + start, at + start + len(value), value, label, True)
            at = line.end()


def _cells(line: str, sign: str) -> list[tuple[int, str]]:
    """Where each cell's value starts, and the value."""
    cells = []
    # The space keeps an empty first cell from hiding the sign after it.
    pad = " " if line.startswith(sign) else ""
    for cell in _CELLS[sign].re.finditer(pad + line):
        value = cell[1].strip(_PADDING)
        if len(value) > 1 and value[0] == value[-1] == '"':
            value = value[1:-1]
        cells.append((cell.start(1) + cell[1].find(value) - len(pad), value))
    return cells
