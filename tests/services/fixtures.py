"""Real Jaeger, Collector and Prometheus processes on free loopback ports.

Every URL here is `http://127.0.0.1:PORT`, as OTEL_EXPORTER_OTLP_ENDPOINT takes it. The `endpoint=`
of the SDK's HTTP exporter needs `/v1/traces` after it.
"""

import itertools
import os
import re
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.services import install

CONFIGS = Path(__file__).resolve().parents[2] / "collector-config"

# A port is unbound until its service starts, and again over a restart. So each test process has a
# block of its own, below the range from which the system hands out ports to everything else.
_FIRST_PORT = 20000 + os.getpid() % 60 * 200
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 200))


def free_address():
    for port in itertools.islice(_PORTS, 200):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return f"127.0.0.1:{port}"
    pytest.fail(f"no free port from {_FIRST_PORT} on")


def require(program):
    """The program's path. Without it a test skips, or in CI fails."""
    if path := install.find(program):
        return str(path)
    if program in install.BUILDERS:
        reason = f"{program} is missing: install Go, then run `make services`"
    else:
        reason = f"{program} is missing: install it with your package manager"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def eventually(check, timeout=30):
    """Call `check` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        time.sleep(0.1)
    return result


class Service:
    """One process. It keeps its addresses and its folder over `stop()` and `start()`."""

    def __init__(self, command, env, folder, is_ready):
        self.env = env
        self.folder = folder
        self._command = command
        self._is_ready = is_ready
        self._process = None

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def url(self, variable):
        """Where it listens, by the config's variable: `url("OTLP_GRPC_LISTEN")`."""
        return f"http://{self.env[variable]}"

    def start(self):
        with (self.folder / "log").open("w") as log:
            self._process = subprocess.Popen(
                self._command, env=self.env, cwd=self.folder, stdout=log, stderr=log
            )
        eventually(lambda: self._process.poll() is not None or self._is_ready(self), timeout=90)
        assert self._process.poll() is None, f"{self._command[0]} did not start:\n{self.log}"

    def stop(self):
        self._process.terminate()
        try:
            self._process.wait(timeout=20)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self):
        """End it as a crash would."""
        self._process.kill()
        self._process.wait()

    def restart(self):
        self.stop()
        self.start()


class Services:
    """Starts services, and stops them all at the end.

    In a config, each `${env:..._LISTEN}` gets a free port and each `${env:..._DIR}` a new folder,
    unless `env` has it. Each `${env:..._ENDPOINT}` must be in `env`, so no default is ever dialled.
    `overrides` is YAML laid over the config.
    """

    def __init__(self, tmp_path_factory):
        self._folders = tmp_path_factory
        self._started = []

    def collector(self, config, env=None, overrides=None, flags=()):
        """`config` is a path, a name in collector-config/, or a list of them to merge."""
        return self._start_distribution("otelcol-contrib", config, env, overrides, flags)

    def jaeger(self, env=None, overrides=None):
        """Jaeger on collector-config/jaeger.yaml, whose storage outlives a restart."""
        # Without the sampler setting, Jaeger sends traces of its own queries to localhost:4317.
        env = {"OTEL_TRACES_SAMPLER": "always_off", **(env or {})}
        service = self._start_distribution("jaeger", "jaeger.yaml", env, overrides)
        service.query_url = service.url("QUERY_HTTP_LISTEN")
        return service

    def prometheus(self, config):
        """`config` is the path of a Prometheus config that scrapes only loopback addresses."""
        address = free_address()
        command = [
            require("prometheus"),
            f"--config.file={Path(config).resolve()}",
            f"--web.listen-address={address}",
            "--storage.tsdb.path=data",
        ]
        folder = self._folders.mktemp("prometheus")
        service = Service(command, {}, folder, lambda _: _answers(f"http://{address}/-/ready"))
        service.query_url = f"http://{address}"
        return self._start(service)

    def _start_distribution(self, program, config, env, overrides, flags=()):
        paths = [CONFIGS / name for name in (config if isinstance(config, list) else [config])]
        command = [require(program), *flags, *(f"--config=file:{path}" for path in paths)]
        command.append("--config=yaml:service::telemetry::metrics::level: none")
        if overrides:
            command.append(f"--config=yaml:{overrides}")
        folder = self._folders.mktemp(program)
        env = {name: str(value) for name, value in (env or {}).items()}
        text = "".join(path.read_text() for path in paths) + (overrides or "")
        for name in set(re.findall(r"\$\{env:(\w+)", text)) - set(env):
            assert not name.endswith("_ENDPOINT"), f"set {name} to a service that the test started"
            if name.endswith("_LISTEN"):
                env[name] = free_address()
            elif name.endswith("_DIR"):
                env[name] = str(folder / name.lower())
        service = Service(command, env, folder, lambda it: "Everything is ready" in it.log)
        if "OTLP_GRPC_LISTEN" in env:
            service.otlp_grpc = service.url("OTLP_GRPC_LISTEN")
        if "OTLP_HTTP_LISTEN" in env:
            service.otlp_http = service.url("OTLP_HTTP_LISTEN")
        return self._start(service)

    def _start(self, service):
        self._started.append(service)
        service.start()
        return service

    def stop(self):
        for service in reversed(self._started):
            service.kill()


def _answers(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def _running(tmp_path_factory):
    started = Services(tmp_path_factory)
    try:
        yield started
    finally:
        started.stop()


@pytest.fixture
def services(tmp_path_factory):
    with _running(tmp_path_factory) as started:
        yield started


@pytest.fixture(scope="module")
def module_services(tmp_path_factory):
    with _running(tmp_path_factory) as started:
        yield started


@pytest.fixture(scope="session")
def jaeger(tmp_path_factory):
    """A shared Jaeger: `.query_url`, `.otlp_grpc`, `.otlp_http`."""
    with _running(tmp_path_factory) as started:
        yield started.jaeger()


@pytest.fixture(scope="session")
def pipeline(tmp_path_factory, jaeger):
    """A shared Collector on minimal.yaml, into `jaeger`."""
    with _running(tmp_path_factory) as started:
        collector = started.collector("minimal.yaml", {"JAEGER_ENDPOINT": jaeger.otlp_grpc})
        yield SimpleNamespace(
            otlp_grpc=collector.otlp_grpc,
            otlp_http=collector.otlp_http,
            jaeger_url=jaeger.query_url,
        )
