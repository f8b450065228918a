"""A real MLflow and a real Phoenix, on free loopback ports."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.services.fixtures import eventually, free_address
from tests.stores.environments import NO_TELEMETRY, python_for

# Phoenix's gRPC port would listen on every interface, whatever PHOENIX_HOST says.
_PHOENIX = """
import grpc.aio._server as grpc
listen = grpc.Server.add_insecure_port
grpc.Server.add_insecure_port = lambda self, at: listen(self, at.replace("[::]", "127.0.0.1"))
from phoenix.server.main import main
main()
"""


@contextmanager
def mlflow_server(folder):
    """Gives its URL."""
    host, port = (address := free_address()).split(":")
    command = [python_for("mlflow"), "-m", "mlflow", "server", "--host", host, "--port", port]
    command += ["--workers", "1", "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    env = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with _running(command, env, folder, f"http://{address}/health"):
        yield f"http://{address}"


@contextmanager
def phoenix_server(folder):
    """Gives its URL, and the port for gRPC."""
    host, port = (address := free_address()).split(":")
    env = {
        "PHOENIX_HOST": host,
        "PHOENIX_PORT": port,
        "PHOENIX_GRPC_PORT": (grpc_port := free_address().split(":")[1]),
        "PHOENIX_WORKING_DIR": str(folder),
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        "PHOENIX_ENABLE_MCP_SERVER": "false",
        "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
    }
    command = [python_for("phoenix-server"), "-c", _PHOENIX, "serve"]
    with _running(command, env, folder, f"http://{address}/healthz"):
        yield f"http://{address}", grpc_port


@contextmanager
def _running(command, env, folder, health):
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **NO_TELEMETRY, **env}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command, env=env, cwd=folder, stdout=log, stderr=log, start_new_session=True
        ) as server,
    ):
        try:
            eventually(lambda: server.poll() is not None or _answers(health), timeout=900)
            assert server.poll() is None, (folder / "log").read_text()
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)  # MLflow serves from a child.


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, verify=False, trust_env=False).is_success
    return False
