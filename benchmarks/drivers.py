"""OpenTelemetry's own instrumentations of database drivers.

Each release pins one release of the SDK, and these lag behind it. So they are installed without
their requirements, in a folder of their own, and run on the SDK that all contenders share.
"""

import functools
import importlib
import subprocess
import sys

from benchmarks import CACHE

_VERSION = "0.66b2"
_PACKAGES = ("dbapi", "sqlite3", "psycopg", "asyncpg")
_INSTRUMENTORS = {
    "sqlite3": "SQLite3Instrumentor",
    "psycopg": "PsycopgInstrumentor",
    "asyncpg": "AsyncPGInstrumentor",
    "sqlalchemy": "SQLAlchemyInstrumentor",
    "redis": "RedisInstrumentor",
}


@functools.cache
def installed() -> str:
    """The folder. Under any other name, otel-replay would take its modules for the user's own."""
    folder = CACHE / f"instrumentations-{_VERSION}" / "site-packages"
    if not (stamp := folder / "installed").exists():
        print(f"Installing OpenTelemetry's instrumentations into {folder}", file=sys.stderr)
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        pins = [f"opentelemetry-instrumentation-{name}=={_VERSION}" for name in _PACKAGES]
        subprocess.run([*install, "--no-deps", "--target", folder, *pins], check=True)
        stamp.touch()
    return str(folder)


def instrument(driver: str) -> None:
    """Call it before the driver connects."""
    sys.path.append(installed())
    module = importlib.import_module(f"opentelemetry.instrumentation.{driver}")
    getattr(module, _INSTRUMENTORS[driver])().instrument(skip_dep_check=True)
