"""What databases give: rows of an ORM, rows of a driver, and a driver's own types of value."""

from collections.abc import Callable
from typing import Any

from otel_replay._core.values.classes import library_name
from otel_replay._core.values.form import Kind
from otel_replay._core.values.kinds.objects import OBJECT
from otel_replay._core.values.kinds.rows import django, drivers, sqlalchemy

_PLAIN = frozenset(
    {"psycopg:Range", "psycopg:Multirange", "psycopg2:Range", "asyncpg:Range"}
    | {"asyncpg:BitString", "asyncpg:Path"}
    | {"pgvector:Vector", "pgvector:HalfVector", "pgvector:SparseVector"}
)


def _inherits(*names: str) -> Callable[[Any], bool]:
    return lambda cls: any(library_name(base) in names for base in cls.__mro__)


FAMILIES: list[tuple[Callable[[Any], bool], Kind]] = [
    (lambda cls: "_sa_class_manager" in vars(cls), sqlalchemy.ROW),
    (_inherits("django:Model"), django.ROW),
    (_inherits(*drivers.RECORDS), drivers.RECORD),
    (_inherits("asyncpg:UUID"), drivers.ASYNCPG_UUID),
    (_inherits(*_PLAIN), OBJECT._replace(in_format_1=False)),
]
