"""Code that learns from SQLite's authorizer what a statement touches."""

import secrets

from tests.support.app import App
from tests.support.exported import everything_in

AGENT = """
import asyncio, os, sqlite3
import aiosqlite
from otel_replay import replayable

KEY = os.environ["KEY"]

def watching(seen):
    def authorizer(action, table, column, *_):
        if action == sqlite3.SQLITE_READ:
            seen.append(f"{table}.{column}")
        return sqlite3.SQLITE_DENY if column == "salary" else sqlite3.SQLITE_OK
    return authorizer

async def awaited(seen):
    async with aiosqlite.connect(":memory:") as database:
        await database.execute("CREATE TABLE pets (kind)")
        await database.set_authorizer(watching(seen))
        await database.execute_fetchall("SELECT * FROM pets")

@replayable
def run():
    seen, database = [], sqlite3.connect(":memory:")
    database.execute("CREATE TABLE staff (name, salary)")
    database.set_authorizer(watching(seen))
    for _ in range(2):  # The second is not compiled again.
        database.execute("SELECT name FROM staff")
    try:
        database.execute("SELECT salary FROM staff")
    except sqlite3.DatabaseError:
        seen.append("denied")
    database.execute(f"PRAGMA key = '{KEY}'")
    database.set_authorizer(None)
    database.execute("SELECT * FROM staff")
    asyncio.run(awaited(seen))
    return seen
"""


def test_replay_asks_the_authorizer_what_sqlite_asked_it(tmp_path):
    app, key = App(tmp_path / "app").write(AGENT), f"k9{secrets.token_hex(8)}"
    app.env["KEY"] = key
    seen = app.record().json
    assert seen == ["staff.name", "staff.salary", "denied", "pets.kind"]
    assert key not in everything_in(app.tape)
    assert app.replay().reproduced == seen
