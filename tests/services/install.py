"""Build Jaeger and a Collector into .cache/services/, once. Needs Go and nothing but Python."""

import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "services"
COLLECTOR_SOURCE = Path(__file__).with_name("collector") / "main.go"

JAEGER = "github.com/jaegertracing/jaeger/cmd/jaeger"
JAEGER_VERSION = "v1.75.0"  # The module's version for Jaeger 2.12.
COLLECTOR_VERSION = "v0.166.0"
COLLECTOR_STABLE_VERSION = "v1.72.0"
STABLE_MODULES = (
    "go.opentelemetry.io/collector/component",
    "go.opentelemetry.io/collector/confmap",
)

# Only tests run these programs, so a quick build matters more than optimised code.
BUILD = ["build", "-mod=mod", "-trimpath", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"]


def find(program):
    """The program's path, from PATH or else from an earlier build; None if there is neither."""
    if on_path := shutil.which(program):
        return Path(on_path)
    if program in BUILDERS and _cached(program).exists():
        return _cached(program)
    return None


def _cached(program):
    """Named after what it is built from, so that a new version or component means a new build."""
    recipe = JAEGER_VERSION if program == "jaeger" else COLLECTOR_VERSION + _collector_imports_id()
    return CACHE / f"{program}-{recipe}"


def _collector_imports():
    return re.findall(r'^\t"(\S+\.\S+/\S+)"$', COLLECTOR_SOURCE.read_text(), re.MULTILINE)


def _collector_imports_id():
    return "-" + hashlib.sha256(" ".join(_collector_imports()).encode()).hexdigest()[:8]


def _go(folder, *arguments):
    done = subprocess.run(["go", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"go {arguments[0]} failed:\n{done.stderr[-4000:]}")


def _build_jaeger(folder):
    _go(folder, "get", "-tool", f"{JAEGER}@{JAEGER_VERSION}")
    _go(folder, *BUILD, "-o", "program", JAEGER)


def _pinned(package):
    stable = package.startswith(STABLE_MODULES)
    return f"{package}@{COLLECTOR_STABLE_VERSION if stable else COLLECTOR_VERSION}"


def _build_collector(folder):
    shutil.copy(COLLECTOR_SOURCE, folder)
    _go(folder, "get", *map(_pinned, _collector_imports()))
    _go(folder, *BUILD, "-o", "program")


BUILDERS = {"jaeger": _build_jaeger, "otelcol-contrib": _build_collector}


def main():
    for program in sys.argv[1:] or BUILDERS:
        if find(program):
            continue
        if not shutil.which("go"):
            print(f"Go is not installed, so {program} is not built: tests that need it will skip.")
            continue
        print(f"Building {program}. This takes some minutes, once.", flush=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            _go(folder, "mod", "init", "services")
            BUILDERS[program](folder)
            Path(folder, "program").replace(_cached(program))


if __name__ == "__main__":
    main()
