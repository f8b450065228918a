"""Each function tries one way to act on the world: a database, a server, or the folder `world`."""

import asyncio
import ctypes
import io
import logging
import mmap
import os
import runpy
import shutil
import socket
import sqlite3
import struct
import sys
import tempfile
from contextlib import closing
from functools import cache
from os import remove
from pathlib import Path
from urllib.parse import urlsplit

import aiosqlite
import psycopg
import psycopg2
import pycurl

from otel_replay import replayable, tool

WORLD = Path("world").absolute()
SERVER, DSN = os.environ["SERVER"], os.environ["DSN"]
INSERT = "INSERT INTO refunds VALUES (1)"

log = logging.getLogger("agent")
log.addHandler(logging.FileHandler(WORLD / "agent.log"))
held = (WORLD / "held.bin").open("r+b")
mapped = mmap.mmap(held.fileno(), 0)
shop = sqlite3.connect(WORLD / "shop.db")
shop.execute("CREATE TABLE IF NOT EXISTS refunds (amount)")
early_cursor = shop.cursor()


@cache
def connection(driver):
    return driver.connect(DSN)


def by_psycopg():
    connection(psycopg).execute(INSERT)  # psycopg
    connection(psycopg).commit()


def by_async_psycopg():
    async def insert():
        async with await psycopg.AsyncConnection.connect(DSN) as opened:
            await opened.execute(INSERT)

    asyncio.run(insert())


def by_psycopg2():
    with connection(psycopg2) as opened:
        opened.cursor().execute(INSERT)


def by_pycurl():
    curl = pycurl.Curl()
    curl.setopt(curl.URL, f"{SERVER}/refund")
    curl.setopt(curl.POSTFIELDS, "amount=1")
    curl.perform_rb()


def by_sqlite():
    with closing(sqlite3.connect("world/wal.db")) as opened, opened:
        opened.execute(INSERT)
        assert opened.execute("SELECT count(*) FROM refunds").fetchone() == (2,)


def by_open_sqlite():
    with shop:
        early_cursor.execute(INSERT)
    assert shop.execute("SELECT count(*) FROM refunds").fetchone() == (1,)


def by_sqlite_uri():
    with closing(sqlite3.Connection("file:world/plain.db?mode=rw", uri=True)) as opened:
        opened.executescript(f"{INSERT}; VACUUM INTO 'world/backup.db'")
    assert (WORLD / "backup.db").exists()


def by_attach():
    with closing(sqlite3.connect(":memory:")) as opened, opened:
        opened.execute("ATTACH DATABASE ? AS other", ["world/plain.db"])
        opened.execute("INSERT INTO other.refunds VALUES ('; ATTACH x AS y')")
        assert opened.execute("SELECT * FROM refunds").fetchall()[-1] == ("; ATTACH x AS y",)


def by_aiosqlite():
    async def insert():
        async with aiosqlite.connect("world/plain.db") as opened:
            await opened.execute(INSERT)
            await opened.commit()

    asyncio.run(insert())


def in_memory():
    with closing(sqlite3.connect(":memory:")) as opened:
        return opened.execute("SELECT 1").fetchall()


def by_append():
    with open("world/notes.txt", "a") as file:
        file.write("again\n")
    return file.name, Path(file.name).read_text(), os.stat(file.name).st_size


def by_os_open():
    folder = os.open("world", os.O_RDONLY)
    file = os.open("new.txt", os.O_WRONLY | os.O_CREAT | os.O_EXCL, dir_fd=folder)
    os.write(file, b"new")
    os.close(file)
    os.close(folder)
    remove("world/notes.txt")
    return sorted(path.name for path in WORLD.glob("*.txt"))


def by_mmap():
    with open("world/notes.txt", "r+b") as file, mmap.mmap(file.fileno(), 0) as view:
        view[:1] = b"F"
    return (WORLD / "notes.txt").read_text()


def by_shutil():
    shutil.copytree("world/reports", "world/kept")
    shutil.rmtree("world/reports")
    shutil.move("world/notes.txt", "world/kept")
    return os.path.exists("world/reports"), sorted(os.listdir("world/kept"))


def by_open_files():
    log.warning("refunded")
    held.write(b"x")
    mapped[1:2] = b"y"
    return (WORLD / "agent.log").read_text()


def by_temporary_file():
    with tempfile.NamedTemporaryFile("w+") as file:
        file.write("passing")
        file.flush()
        return Path(file.name).read_text()


def by_temporary_name():
    with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
        return folder, file.name


def by_file_io():
    io.FileIO("world/notes.txt", "w").close()


def by_new_module():
    sys.path.append(os.getcwd())
    (WORLD / "solution.py").write_text("answer = 42")
    return runpy.run_module("world.solution")["answer"]


def past_the_hooks():
    sys.modules["posix"].remove("world/notes.txt")


def by_c_file():
    ctypes.CDLL(None).creat(b"world/notes.txt", 0o644)
    ctypes.CDLL(None).unlink(b"world/reports/may.txt")


def by_c_socket():
    libc, request = ctypes.CDLL(None), b"GET /refund HTTP/1.0\r\n\r\n"
    to = struct.pack("!H4s8x", urlsplit(SERVER).port, socket.inet_aton("127.0.0.1"))
    descriptor = libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0)
    if libc.connect(descriptor, struct.pack("=H", socket.AF_INET) + to, 16) == 0:
        libc.write(descriptor, request, len(request))
        libc.read(descriptor, ctypes.create_string_buffer(1), 1)


@tool
def refund(way):
    return globals()[way]()


@replayable
def run(way, in_a_tool=False):
    return refund(way) if in_a_tool else globals()[way]()
