"""The other libraries' environment, with the same client stack as this one."""

import functools
import importlib.metadata
import platform
import subprocess
import sys
import venv

from benchmarks import CACHE

PEERS = {"agent-rewind": "0.8.0", "vcrpy": "9.4.2", "agenttape": "0.1.8"}
_SHARED = {"anyio", "h11", "httpcore", "httpcore2", "httpx", "httpx2", "openai", "pydantic"}


@functools.cache
def python() -> str:
    folder = CACHE / f"peers-{platform.python_version()}"
    executable, stamp = str(folder / "bin" / "python"), folder / "installed"
    ours = {found.name: found.version for found in importlib.metadata.distributions()}
    versions = PEERS | {name: ours[name] for name in sorted(_SHARED & ours.keys())}
    pins = [f"{name}=={version}" for name, version in versions.items()]
    if not stamp.exists() or stamp.read_text().split() != pins:
        print(f"Installing {', '.join(PEERS)} into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        install = [executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        if subprocess.run([*install, *pins], stdout=sys.stderr).returncode:
            sys.exit("The peers could not be installed. To go on without them, add --no-peers.")
        stamp.write_text("\n".join(pins))
    return executable
