"""Long lists, taken a column at a time.

A table has many rows but few kinds of cell. Asking each question once of a whole column, through
`map`, `set` and `join`, is many times quicker than a Python call for each cell.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

LONG = 32
"""For fewer values, setting up costs more than it saves."""
_MOST_COLUMNS = 500

Column = tuple[Sequence[int], list[Any]]
"""For each cell the index of the value that it is from, and the cells."""


def by_type(values: list[Any]) -> Iterator[tuple[type, Column]]:
    types = list(map(type, values))
    if types.count(types[0]) == len(types):
        yield types[0], (range(len(values)), values)
        return
    for cls in dict.fromkeys(types):
        places = [at for at, each in enumerate(types) if each is cls]
        yield cls, (places, list(map(values.__getitem__, places)))


def names_of(rows: list[dict[Any, Any]]) -> list[Any] | None:
    """The keys of all the rows. None if they have too little in common to be a table."""
    names = set().union(*rows)
    if len(names) > _MOST_COLUMNS or len(names) * len(rows) > 8 * sum(map(len, rows)):
        return None
    return [*rows[0], *sorted(names.difference(rows[0]), key=str)]


def column_of(rows: list[dict[str, Any]], name: str) -> Column:
    try:
        return range(len(rows)), list(map(itemgetter(name), rows))
    except KeyError:
        places = [at for at, row in enumerate(rows) if name in row]
        return places, [rows[at][name] for at in places]


def width_of(rows: list[Any]) -> int:
    """How many columns these lists make. All the items of uneven or very long ones make one."""
    widths = set(map(len, rows))
    return widths.pop() if len(widths) == 1 and 0 < len(rows[0]) <= _MOST_COLUMNS else 1


def row_of_each_item(rows: list[Any]) -> list[int]:
    return list(chain.from_iterable(map(repeat, range(len(rows)), map(len, rows))))
