"""Databases and other clients that are written in C. Those with no server here are refused."""

import socket
import sqlite3
from contextlib import closing

import aiosqlite
import confluent_kafka
import curl_cffi
import duckdb
import MySQLdb
import oracledb
import psycopg
import psycopg2
import pycurl
import pymssql
import pyodbc
import zmq

from tests.patch.scenarios.world import URL, act

# Bound and not listening, so that nothing else can have the port.
_closed = socket.socket()
_closed.bind(("127.0.0.1", 0))
HOST, PORT = _closed.getsockname()


def refused(connect, *args, **kwargs):
    try:
        connect(*args, **kwargs)
    except Exception as error:
        return type(error).__name__


def use_sqlite3():
    with closing(sqlite3.connect("scenario.db")) as database:
        database.create_function("act", 0, act)
        database.set_authorizer(lambda *question: sqlite3.SQLITE_OK)
        database.executescript("SELECT act()")
        return database.execute("SELECT act()").fetchall()


async def use_aiosqlite():
    async with aiosqlite.connect(":memory:") as database:
        await database.create_function("act", 0, act)
        return await database.execute_fetchall("SELECT act()")


def use_duckdb():
    import pyarrow

    words = pyarrow.table({"word": ["found among the caller's variables"]})
    with duckdb.connect("scenario.duckdb") as database:
        return database.execute("SELECT * FROM words").fetchall(), len(words)


def use_zmq():
    with zmq.Context() as context, context.socket(zmq.PUSH) as push:
        push.linger = 0
        push.connect(f"tcp://{HOST}:{PORT}")
        return push.send(b"word")


def use_psycopg():
    return refused(psycopg.Connection.connect, host=HOST, port=PORT)


def use_psycopg2():
    return refused(psycopg2.connect, host=HOST, port=PORT)


def use_MySQLdb():
    return refused(MySQLdb.connect, host=HOST, port=PORT)


def use_pymssql():
    return refused(pymssql.connect, HOST, port=str(PORT), login_timeout=1)


def use_pyodbc():
    return refused(pyodbc.connect, f"DRIVER=none;SERVER={HOST},{PORT}")


def use_oracledb():
    return refused(oracledb.connect, user="test", password="test", host=HOST, port=PORT)


def use_pycurl():
    with closing(pycurl.Curl()) as curl:
        curl.setopt(curl.URL, f"{URL}/word")
        return curl.perform_rb()


def use_curl_cffi():
    return curl_cffi.get(f"{URL}/word").text


def use_confluent_kafka():
    producer = confluent_kafka.Producer({"bootstrap.servers": f"{HOST}:{PORT}", "log_level": 0})
    producer.produce("words", b"word")
    return len(producer) > 0, producer.purge()
