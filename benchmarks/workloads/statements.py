"""A support agent's use of its database or cache: reads of a few rows, and small writes.

A visit is ten statements or commands. Its commit is not counted, but is paid for.
"""

import asyncio
import gc
import itertools
import json
import sqlite3
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from benchmarks.contenders import active
from benchmarks.text import passages

_CUSTOMERS, _ORDERS_EACH = 200, 5
_TABLES = (
    "customers (id INTEGER PRIMARY KEY, name TEXT, email TEXT, plan TEXT, visits INTEGER)",
    "orders (id INTEGER PRIMARY KEY, customer_id INTEGER, status TEXT, total NUMERIC, "
    "placed_at TIMESTAMPTZ)",
    "notes (customer_id INTEGER, body TEXT)",
)

contender = active()
numbers = itertools.count()
Statement = tuple[str, tuple[Any, ...]]


def _filling() -> Iterator[Statement]:
    """The tables are temporary, so that each contender has its own."""
    for table in _TABLES:
        yield f"CREATE TEMPORARY TABLE {table}", ()
    yield "CREATE INDEX by_customer ON orders (customer_id)", ()
    for n in range(_CUSTOMERS):
        row = n, f"Customer {n}", f"customer{n}@example.com", ("free", "team")[n % 2], 0
        yield "INSERT INTO customers VALUES (?, ?, ?, ?, ?)", row
    for n in range(_CUSTOMERS * _ORDERS_EACH):
        placed = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=97 * n)
        row = n, n % _CUSTOMERS, ("paid", "sent", "open")[n % 3], Decimal(37 * n) / 100, placed
        yield "INSERT INTO orders VALUES (?, ?, ?, ?, ?)", row


def _note(number: int) -> str:
    return passages()[number % len(passages())][:80]


def _statements() -> Iterator[Statement]:
    for number in itertools.islice(numbers, 2):
        who = number % _CUSTOMERS
        yield "SELECT id, name, email, plan, visits FROM customers WHERE id = ?", (who,)
        yield (
            "SELECT id, status, total, placed_at FROM orders WHERE customer_id = ? "
            "ORDER BY placed_at DESC LIMIT 5",
            (who,),
        )
        yield "SELECT count(*) FROM orders WHERE customer_id = ? AND status = ?", (who, "open")
        yield "INSERT INTO notes (customer_id, body) VALUES (?, ?)", (who, _note(number))
        yield "UPDATE customers SET visits = visits + 1 WHERE id = ?", (who,)


def _blocking(connection: Any, spell: Callable[[Statement], Statement]) -> Callable[[int], None]:
    def transaction(statements: Iterator[Statement]) -> None:
        for statement in statements:
            cursor = connection.cursor()  # The instrumentations see only a cursor's statements.
            cursor.execute(*spell(statement))
            if statement[0].startswith("SELECT"):
                cursor.fetchall()
        connection.commit()

    @contender.entry
    def run(visits: int) -> None:
        for _ in range(visits):
            transaction(_statements())

    transaction(_filling())
    return run


def _sqlite3(address: str) -> Callable[[int], None]:
    sqlite3.register_adapter(Decimal, str)
    sqlite3.register_adapter(datetime, str)
    return _blocking(sqlite3.connect(address), lambda statement: statement)


def _psycopg(address: str) -> Callable[[int], None]:
    import psycopg

    return _blocking(psycopg.connect(address), lambda each: (each[0].replace("?", "%s"), each[1]))


def _sqlalchemy(address: str) -> Callable[[int], None]:
    import sqlalchemy.orm

    from benchmarks.workloads import orm

    engine = sqlalchemy.create_engine(address.replace(":", "+psycopg:", 1))
    with engine.begin() as connection:
        for text, given in _filling():
            connection.exec_driver_sql(text.replace("?", "%s"), given)

    @contender.entry
    def run(visits: int) -> None:
        for _ in range(visits):
            with sqlalchemy.orm.Session(engine) as session, session.begin():
                for number in itertools.islice(numbers, 2):
                    orm.serve(session, number % _CUSTOMERS, _note(number))

    return run


def _asyncpg(address: str) -> Callable[[int], None]:
    import asyncpg

    loop = asyncio.new_event_loop()
    connection = loop.run_until_complete(asyncpg.connect(address))

    async def transaction(statements: Iterator[Statement]) -> None:
        async with connection.transaction():
            for text, given in statements:
                send = connection.fetch if text.startswith("SELECT") else connection.execute
                await send(text.replace("?", "${}").format(*range(1, 6)), *given)

    @contender.entry
    async def run(visits: int) -> None:
        for _ in range(visits):
            await transaction(_statements())

    loop.run_until_complete(transaction(_filling()))
    return lambda visits: loop.run_until_complete(run(visits))


def _redis(address: str) -> Callable[[int], None]:
    import redis

    cache = redis.Redis.from_url(address, decode_responses=True)
    for n in range(_CUSTOMERS):
        fields = {"name": f"Customer {n}", "email": f"customer{n}@example.com", "plan": "team"}
        cache.hset(f"customer:{n}", mapping=fields)

    @contender.entry
    def run(visits: int) -> None:
        for number in itertools.islice(numbers, 2 * visits):
            who = number % _CUSTOMERS
            cache.incr(f"visits:{who}")
            cache.hgetall(f"customer:{who}")
            cache.set(f"draft:{who}", json.dumps({"number": number, "text": _note(number)}), ex=600)
            cache.get(f"draft:{who}")
            cache.expire(f"visits:{who}", 600)

    return run


_DRIVERS = {
    "sqlite3": _sqlite3,
    "psycopg": _psycopg,
    "asyncpg": _asyncpg,
    "sqlalchemy": _sqlalchemy,
    "redis": _redis,
}
_runs: dict[str, Callable[[int], None]] = {}


def connect(driver: str, address: str) -> None:
    _runs[driver] = _DRIVERS[driver](address)


def record(driver: str, runs: int, visits: int) -> float:
    """The CPU seconds of so many runs, with their export."""

    def run_all() -> None:
        for _ in range(runs):
            _runs[driver](visits)

    gc.collect()
    gc.freeze()
    start = time.process_time()
    contender.record(Path(), run_all)
    return time.process_time() - start
