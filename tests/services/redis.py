"""A real Redis on a free loopback port, which keeps nothing on disk."""

import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress

from tests.services.fixtures import eventually, free_address, require


@contextmanager
def redis_server(*options):
    """Gives its URL, without a database's number."""
    host, port = free_address().split(":")
    command = [require("redis-server"), "--bind", host, "--port", port, "--save", "", *options]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server,
    ):
        try:
            eventually(lambda: server.poll() is not None or _answers(host, int(port)), timeout=90)
            assert server.poll() is None, "redis-server did not start"
            yield f"redis://{host}:{port}"
        finally:
            server.kill()


def _answers(host, port):
    with suppress(OSError), socket.create_connection((host, port), timeout=5) as connection:
        connection.sendall(b"PING\r\n")
        return connection.recv(16) == b"+PONG\r\n"
    return False
