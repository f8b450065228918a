"""A real PostgreSQL on a free loopback port, in a folder of its own."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.services.fixtures import eventually, free_address, require


@contextmanager
def postgres():
    """Gives the connection string."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = (debian[-1] if debian else Path(require("initdb")).resolve()).parent
    host, port = free_address().split(":")
    # It refuses to run as root, and its own user cannot enter pytest's folders.
    user = "postgres" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        how = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        create = [programs / "initdb", "-D", "data", "-U", "test", "-A", "trust", "--no-sync"]
        subprocess.run(create, check=True, **how)
        serve = [programs / "postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-F"]
        ready = [programs / "pg_isready", "-q", "-h", host, "-p", port, "-U", "test"]
        with subprocess.Popen(serve, stderr=subprocess.DEVNULL, **how) as server:
            try:
                eventually(lambda: subprocess.run(ready).returncode == 0, timeout=90)
                yield f"host={host} port={port} user=test dbname=postgres"
            finally:
                server.send_signal(signal.SIGQUIT)


def as_url(connection_string):
    parts = dict(part.split("=") for part in connection_string.split())
    return "postgresql://{user}@{host}:{port}/{dbname}".format_map(parts)
