"""Drivers that are used directly. `PG` and `FOLDER` say where their data is."""

import asyncio
import os
import sqlite3
import uuid
from contextlib import asynccontextmanager, closing

import aiosqlite
import asyncpg
import psycopg
from cases import CASES, case  # noqa: F401
from psycopg import sql
from psycopg.rows import dict_row
from psycopg.types import TypeInfo
from psycopg.types.json import Jsonb
from psycopg_pool import ConnectionPool

from otel_replay import tool

URL, FILE = f"postgresql://{os.environ['PG']}", f"{os.environ['FOLDER']}/notes.db"
TYPES = """SELECT now(), 1.50::numeric, gen_random_uuid(), ARRAY[1, 2], int4range(1, 3),
    '1 day'::interval, '10.0.0.1'::inet, point(1, 2), B'101', '{}'::jsonb"""

shared = sqlite3.connect(FILE, check_same_thread=False, timeout=60)
shared.execute("CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, body TEXT UNIQUE)")
shared.execute("CREATE TABLE IF NOT EXISTS users (name TEXT, password TEXT, api_key TEXT)")
with psycopg.connect(URL) as first:
    TypeInfo.fetch(first, "point").register(first)
    first.execute("CREATE TABLE IF NOT EXISTS notes (id serial, body text UNIQUE, more jsonb)")
pool = ConnectionPool(URL, open=True, min_size=1, check=ConnectionPool.check_connection)
pools = {}


@asynccontextmanager
async def lifespan():
    yield
    pool.close()
    await pools["asyncpg"].close()


def connect():
    return closing(sqlite3.connect(FILE, timeout=60))


@case
def sqlite_rows():
    with connect() as db:
        db.row_factory = sqlite3.Row
        cursor = db.execute("INSERT INTO notes (body) VALUES (?)", (f"note {uuid.uuid4()}",))
        seen = [cursor.lastrowid, cursor.rowcount, db.in_transaction]
        db.commit()  # the note
        with db:
            many = ((str(uuid.uuid4()),) for _ in range(3))
            seen.append(db.executemany("INSERT INTO notes (body) VALUES (?)", many).rowcount)
        cursor = db.execute("SELECT id, body, x'ff' AS raw, random() FROM notes ORDER BY id DESC")
        seen += [dict(cursor.fetchone()), [row["body"] for row in cursor.fetchmany(2)]]
        return repr([*seen, len(list(cursor)), cursor.description, db.total_changes])


@case
def sqlite_error():
    try:
        with connect() as db, db:
            db.executemany("INSERT INTO notes (body) VALUES (:body)", [{"body": "twice"}] * 2)
    except sqlite3.IntegrityError as error:
        return [str(error), error.sqlite_errorname]


@case
def sqlite_batch_that_reads():
    def unseen(db, bodies):
        row = [None]
        for row[0] in bodies:
            if not db.execute("SELECT 1 FROM notes WHERE body = ?", row).fetchone():
                yield row

    insert, one, other = "INSERT INTO notes (body) VALUES (?)", uuid.uuid4().hex, uuid.uuid4().hex
    with connect() as db, db:
        db.execute("BEGIN IMMEDIATE")
        count = db.executemany(insert, unseen(db, [one, one, other])).rowcount
        rest = iter([[one], [other]])
        try:
            db.executemany(insert, rest)
        except sqlite3.IntegrityError:
            return [count, len(list(rest))]


@case
def sqlite_shared():
    counting = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i, random() FROM n"
    return [row for row, _ in zip(shared.execute(counting), range(300), strict=False)][-1][1]


@case
def sqlite_secrets():
    with connect() as db, db:
        db.execute("INSERT INTO users VALUES ('Bo', 'x', 'y')")
        db.execute("UPDATE users SET api_key = lower(hex('zebra-crossing-42'))")
        db.execute("INSERT INTO users (name, password) VALUES (?, ?)", ("Ada", "correct-horse-9"))
        db.execute("UPDATE users SET password = 'battery-staple-7' WHERE name = 'Bo'")
        db.execute("UPDATE users SET password=? WHERE name=?", ("correct-horse-9", "Ada"))
        return len(db.execute("SELECT * FROM users").fetchall())


@case
def sqlite_secrets_under_other_names():
    with connect() as db:
        db.create_function("aes_encrypt", 2, max)
        db.execute("CREATE TEMP TABLE settings (key, value, password)")
        db.execute("INSERT INTO settings SELECT 'smtp_password', hex('mole'), hex('newt')")
        stored = db.execute("SELECT value FROM settings WHERE key = ?", ["smtp_password"])
        aliased = db.execute("SELECT s.password AS p FROM settings s")
        db.execute("UPDATE settings SET value = ? WHERE key = 'api_key'", ["opensesame"])
        db.execute("SELECT aes_encrypt(?, ?) IS NULL", ["a note", "abracadabra"])
        db.execute("INSERT INTO users (name, api_key) VALUES (?, ?)", ["Cy", "letmeinplease"])
        return len([*stored, *aliased])


@case
def sqlite_read_after_closing():
    with connect() as db:
        rows = db.execute("SELECT 1")
    try:
        return rows.fetchall()
    except sqlite3.ProgrammingError as error:
        return str(error)


@tool(skip=["db"])
def add_note(db, body):
    return db.execute("INSERT INTO notes (body) VALUES (?)", (body,)).lastrowid


@case
def sqlite_in_a_tool():
    with connect() as db:
        dropped = add_note(db, str(uuid.uuid4()))
        db.rollback()
        kept = add_note(db, str(uuid.uuid4()))
        db.commit()  # the tool's
        return [dropped, kept]


@case
async def aiosqlite_rows():
    async with aiosqlite.connect(FILE, timeout=60) as db:
        db.row_factory = aiosqlite.Row
        cursor = await db.execute("INSERT INTO notes (body) VALUES (?)", (str(uuid.uuid4()),))
        await db.commit()
        async with db.execute("SELECT * FROM notes WHERE id = ?", (cursor.lastrowid,)) as rows:
            return [dict(row) async for row in rows]


@case
def psycopg_rows():
    with psycopg.connect(URL) as db, db.cursor(row_factory=dict_row) as cursor:
        insert = sql.SQL("INSERT INTO {} (body, more) VALUES (%s, %s) RETURNING *")
        cursor.execute(insert.format(sql.Identifier("notes")), (str(uuid.uuid4()), Jsonb({"a": 1})))
        seen = [cursor.fetchone(), cursor.statusmessage, [each.name for each in cursor.description]]
        cursor.executemany("UPDATE notes SET more = NULL WHERE id = %s", [(seen[0]["id"],), (-1,)])
        return repr([*seen, cursor.rowcount, db.execute(TYPES).fetchall()])


@case
def psycopg_error():
    with pool.connection() as db:
        try:
            with db.transaction():
                db.execute("INSERT INTO notes (body) VALUES ('twice'), ('twice')")
        except psycopg.errors.UniqueViolation as error:
            return [
                error.sqlstate,
                error.diag.constraint_name,
                *next(iter(db.execute("SELECT random()"))),
            ]


@case
async def psycopg_awaited():
    async with await psycopg.AsyncConnection.connect(URL) as db, db.transaction():
        insert = "INSERT INTO notes (body) VALUES (%(body)s) RETURNING id"
        return [row[0] async for row in await db.execute(insert, {"body": str(uuid.uuid4())})]


@case
async def asyncpg_rows():
    db = await asyncpg.connect(URL)
    try:
        async with db.transaction():
            status = await db.execute("INSERT INTO notes (body) VALUES ($1)", str(uuid.uuid4()))
            await db.executemany("DELETE FROM notes WHERE id = $1", [(-1,), (-2,)])
        statement = await db.prepare("SELECT random() * $1 AS drawn")
        return repr([status, await db.fetchrow(TYPES), dict(await statement.fetchrow(10))])
    finally:
        await db.close()


@case
async def asyncpg_pool():
    if "asyncpg" not in pools:
        pools["asyncpg"] = await asyncpg.create_pool(URL, min_size=1, max_size=2)

    async def draw(number):
        drawn.append([number, await pools["asyncpg"].fetchval("SELECT random()")])

    drawn = []
    await asyncio.gather(*map(draw, range(4)))
    try:
        async with pools["asyncpg"].acquire() as db, db.transaction():
            await db.execute("INSERT INTO notes (body) VALUES ('twice'), ('twice')")
    except asyncpg.UniqueViolationError as error:
        return [drawn, error.constraint_name, str(error)]


@case
async def asyncpg_too_slow():
    db = await asyncpg.connect(URL)
    try:
        await db.fetch("SELECT pg_sleep(50)", timeout=0.05)
    except TimeoutError:
        return await db.fetchval("SELECT random()")
    finally:
        await db.close()


@case
def psycopg_copy():
    with psycopg.connect(URL) as db, db.cursor().copy("COPY notes (body) FROM STDIN") as copy:
        copy.write_row([str(uuid.uuid4())])


@case
async def asyncpg_listen():
    db = await asyncpg.connect(URL)
    await db.add_listener("notes", print)
    await db.close()
