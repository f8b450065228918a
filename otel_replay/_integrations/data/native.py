"""Clients whose C code passes by Python's sockets. Each way in is a leak, and stopped on replay."""

from collections.abc import Callable
from types import FrameType
from typing import Any

from otel_replay._boundaries.outside import forbidden
from otel_replay._patch.c_types import in_c_type
from otel_replay._patch.declaration import Change, Integration
from otel_replay._run.owner import site_of

_STATEMENTS = "execute executemany callproc"
_ENDINGS = "commit rollback"
_ORACLE = {
    "Connection": f"__init__ {_ENDINGS} ping changepassword subscribe",
    "Cursor": f"{_STATEMENTS} callfunc parse",
}
_KAFKA_ADMIN = """
    create_topics delete_topics create_partitions alter_configs incremental_alter_configs
    create_acls delete_acls delete_records delete_consumer_groups alter_consumer_group_offsets
"""

# For each module: its distribution, what it talks to, and by class ("" for none) its ways out.
# A name that a version lacks is passed over, but for the first.
_CLIENTS: dict[str, tuple[str, str, dict[str, str]]] = {
    "psycopg": (
        "psycopg>=3.1,<4",
        "PostgreSQL",
        {
            "Connection": "wait connect cancel cancel_safe",
            "AsyncConnection": "wait connect cancel cancel_safe",
            "": "connect",
            "pq.PGconn": "exec_ exec_params exec_prepared connect",
        },
    ),
    "psycopg2": (
        "psycopg2>=2.9,<3",
        "PostgreSQL",
        {
            "extensions.connection": f"__init__ {_ENDINGS} __exit__ reset cancel poll lobject "
            "tpc_begin tpc_prepare tpc_commit tpc_rollback",
            "extensions.cursor": f"{_STATEMENTS} copy_from copy_to copy_expert",
            "extensions.lobject": "write truncate unlink",
        },
    ),
    "MySQLdb": (
        "mysqlclient>=2.1,<3",
        "MySQL",
        {"_mysql.connection": f"__init__ query send_query {_ENDINGS} ping select_db kill shutdown"},
    ),
    "_mysql_connector": (
        "mysql-connector-python>=8,<27",
        "MySQL",
        {"MySQL": f"connect query {_ENDINGS} ping stmt_prepare", "MySQLPrepStmt": "stmt_execute"},
    ),
    "mariadb": (
        "mariadb>=1.1,<2",
        "MariaDB",
        {"Connection": f"__init__ {_ENDINGS} ping reconnect", "Cursor": _STATEMENTS},
    ),
    "pymssql": (
        "pymssql>=2.2,<3",
        "SQL Server",
        {"": "connect", "Connection": f"{_ENDINGS} bulk_copy", "Cursor": _STATEMENTS},
    ),
    "pyodbc": (
        "pyodbc>=4,<6",
        "an ODBC database",
        {
            "": "connect",
            "Connection": f"execute {_ENDINGS} __exit__",
            "Cursor": f"{_STATEMENTS} {_ENDINGS} __exit__",
        },
    ),
    "oracledb": (
        "oracledb>=1,<27",
        "Oracle",
        {
            **_ORACLE,
            "ConnectionPool": "__init__ acquire",
        },
    ),
    "cx_Oracle": (
        "cx_Oracle>=8,<9",
        "Oracle",
        {
            **_ORACLE,
            "SessionPool": "__init__ acquire",
        },
    ),
    "pycurl": (
        "pycurl>=7.45,<8",
        "a server",
        {
            "Curl": "perform perform_rb perform_rs send ws_send",
            "CurlMulti": "perform socket_action socket_all",
        },
    ),
    "curl_cffi": (
        "curl_cffi>=0.7,<1",
        "a server",
        {"Curl": "perform ws_send", "AsyncCurl": "add_handle"},
    ),
    "confluent_kafka": (
        "confluent-kafka>=2,<3",
        "Kafka",
        {
            "cimpl.Producer": "__init__ produce produce_batch list_topics init_transactions "
            "commit_transaction abort_transaction send_offsets_to_transaction",
            "cimpl.Consumer": "__init__ subscribe assign poll consume commit list_topics",
            "cimpl._AdminClientImpl": f"__init__ list_topics {_KAFKA_ADMIN}",
        },
    ),
    "zmq": ("pyzmq>=25,<28", "a ZeroMQ peer", {"Socket": "connect bind send recv"}),
}
_UNDER_A_NOTEBOOK = ("zmq", "tornado", "asyncio", "jupyter_client", "otel_replay")


def _is_inproc(frame: FrameType, socket: Any, address: Any = "", *args: Any) -> bool:
    return str(address).startswith("inproc://") or _by_a_notebook(frame)


def _stays_inside(frame: FrameType, socket: Any, *args: Any) -> bool:
    return socket.closed or socket.last_endpoint.startswith(b"inproc://") or _by_a_notebook(frame)


def _by_a_notebook(frame: FrameType | None) -> bool:
    """Jupyter's kernel talks to its page this way, from threads of its own too."""
    while frame is not None and site_of(frame).package in _UNDER_A_NOTEBOOK:
        frame = frame.f_back
    return frame is not None and site_of(frame).package == "ipykernel"


_UNLESS: dict[str, Callable[..., bool]] = {
    **dict.fromkeys(("zmq:Socket.connect", "zmq:Socket.bind"), _is_inproc),
    **dict.fromkeys(("zmq:Socket.send", "zmq:Socket.recv"), _stays_inside),
}


def _ways_out(module: str, server: str, classes: dict[str, str]) -> list[Change]:
    changes: list[Change] = []
    for cls, names in classes.items():
        for name in names.split():
            dotted = f"{cls}.{name}".lstrip(".")
            what = f"a call to {server} by {module}.{dotted.removesuffix('.__init__')}"
            path = f"{module}:{dotted}"
            target = forbidden(path, what, optional=bool(changes), unless=_UNLESS.get(path))
            changes.append(in_c_type(target) if cls else target)
    return changes


# The tests have no build of these, so a recording is spared their hooks.
_ON_REPLAY_ONLY = ("_mysql_connector", "mariadb", "cx_Oracle")

INTEGRATIONS = [
    Integration(
        name,
        _ways_out(name, server, classes),
        versions=versions,
        needs=["replay"] * (name in _ON_REPLAY_ONLY),
        acts_past_the_seal=True,
    )
    for name, (versions, server, classes) in _CLIENTS.items()
]
