"""A virtual environment with the recorded Python and packages, and this otel-replay in it.

What the running installation has in the right version is linked, and uv installs the rest.
"""

import importlib.metadata
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterable
from importlib.metadata import Distribution
from pathlib import Path, PurePath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import otel_replay
from otel_replay._cli.as_recorded.cache import Failed, cached, run
from otel_replay._cli.as_recorded.checkout import agrees
from otel_replay._cli.as_recorded.project import Project
from otel_replay._cli.output import tell
from otel_replay._core.errors import TapeError
from otel_replay._core.text import plural, printable

_OURS = "otel-replay"
_LINKED = "linked/site-packages"  # By that name, a replay tells libraries from the user's code.
_PIN = re.compile(r"[a-z0-9][a-z0-9-]{0,99}==[0-9][\w.!+]{0,99}", re.ASCII)
_PYTHON = re.compile(r"(3\.[0-9]{2})\.[0-9]{1,3}((a|b|rc)[0-9])?\+?")


def environment_for(python: str, recorded: dict[str, str] | None, project: Project) -> str:
    """The path of its interpreter. With `recorded` unknown, it has today's packages."""
    if not (found := _PYTHON.fullmatch(python)):
        raise TapeError(f"The tape's Python, {printable(python[:60])}, is no version.")
    minor = found[1]
    here = {_name(each): each for each in reversed(list(importlib.metadata.distributions()))}
    usable = {name: each for name, each in here.items() if not _is_editable(each)}
    if recorded is None:
        recorded = {name: each.version for name, each in usable.items() if name not in project.own}
    for name, version in recorded.items():
        if not _PIN.fullmatch(f"{name}=={version}"):
            raise TapeError(f"The tape names no proper package: {printable(name[:60])}.")

    debugger = os.environ.get("PYTHONBREAKPOINT", "").partition(".")[0]
    tools = _required_by([_OURS, *filter(here.__contains__, [debugger])], here, minor)
    own = {name: here[name].version if name in here else "" for name in tools}
    wanted = own | recorded
    linked: dict[str, Distribution] = {}
    if platform.python_version().startswith(f"{minor}."):
        # A replay may import a dependency that production had no use for.
        for name in _required_by(wanted, here, minor) & usable.keys() - project.own.keys():
            if wanted.get(name) in (None, usable[name].version):
                linked[name] = usable[name]
    pins = {name: wanted[name] for name in sorted(wanted.keys() - linked.keys() - {_OURS})}
    linked[_OURS] = here[_OURS]

    places = sorted((name, e.version, str(e.locate_file(""))) for name, e in linked.items())
    with cached("environments", python, pins, places, otel_replay.__file__) as folder:
        interpreter, ready = folder / "bin" / "python", folder / "ready"
        if not (ready.exists() and interpreter.exists()):
            _ask_about({n: pins[n] for n in pins if not project.names(n) and pins[n] != own.get(n)})
            shutil.rmtree(folder, ignore_errors=True)
            remark = _make(folder, python, minor)
            _install(interpreter, pins, project)
            _link(linked.values(), folder / _LINKED)
            site = folder / f"lib/python{minor}/site-packages"
            (site / "linked.pth").write_text(f"../../../{_LINKED}")
            ready.write_text(remark)
        if remark := ready.read_text():
            tell(remark)
    return str(interpreter)


def _name(distribution: Distribution) -> str:
    return canonicalize_name(distribution.name or "")


def _is_editable(distribution: Distribution) -> bool:
    return '"editable":true' in (distribution.read_text("direct_url.json") or "").replace(" ", "")


def _required_by(roots: Iterable[str], here: dict[str, Distribution], python: str) -> set[str]:
    """Those, and all that they need, as far as the running installation tells."""
    found = [(name, "") for name in roots]
    for name, extra in found:
        for line in (here[name].requires or ()) if name in here else ():
            needed, where = Requirement(line), {"python_version": python, "extra": extra}
            if not needed.marker or needed.marker.evaluate(where):
                more = ((canonicalize_name(needed.name), each) for each in ("", *needed.extras))
                found += [each for each in more if each not in found]
    return {name for name, _ in found}


def _ask_about(unnamed: dict[str, str]) -> None:
    """Raises unless the user agrees to install these, which only the tape names."""
    if unnamed:
        pins = [f"{name}=={version}" for name, version in unnamed.items()]
        tell("The tape lists packages that the commit's lock file and requirements do not name:")
        tell("\n".join(f"  {pin}" for pin in pins))
        if not agrees("A package can run any code on this machine. Install them?"):
            raise TapeError(
                f"Nothing was installed. The run had {', '.join(pins)}, which the commit does not "
                "name. If you trust the tape, run this again and answer y."
            )


def _uv(*arguments: str | Path, given: str = "") -> str:
    beside = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    if not (program := shutil.which("uv", path=beside)):
        raise TapeError("--as-recorded builds its environment with uv. Install it: pip install uv")
    return run(program, "--quiet", "--color=never", *arguments, given=given)


def _make(folder: Path, python: str, minor: str) -> str:
    """Gives a remark if the Python is not quite the recorded one."""
    running = platform.python_version()
    nearest = sys.executable if running.startswith(f"{minor}.") else minor
    for choice in [sys.executable] if running == python else [python, nearest]:
        try:
            _uv("venv", "--no-project", "--python", choice, folder)
        except Failed as error:
            said = str(error)
        else:
            made = run(folder / "bin/python", "-V").split()[-1]
            remark = f"note: The run had Python {python}. uv could not get that, so this is {made}."
            return "" if made == python else remark
    raise TapeError(f"The run had Python {python}, and uv cannot get any {minor}:\n{said}")


def _install(interpreter: Path, pins: dict[str, str], project: Project) -> None:
    if not pins:
        return
    lines = [f"{name}=={version}" if version else name for name, version in pins.items()]
    tell(f"Installing {plural(len(lines), 'package')}: {', '.join(lines)}")
    # Building a source archive would run its code, and a dependency has not been asked about.
    options = ("--only-binary=:all:", "--no-deps", "--compile-bytecode", "--python", interpreter)
    try:
        given = "\n".join([*dict.fromkeys(project.index_options), *lines])
        _uv("pip", "install", *options, "-r", "-", given=given)
    except Failed as error:
        raise TapeError(
            f"The recorded packages cannot be installed, and only wheels are used. uv says:\n"
            f"{error}\nUV_INDEX or UV_FIND_LINKS tells it where else to look."
        ) from None


def _link(distributions: Iterable[Distribution], folder: Path) -> None:
    """Whole packages where that is possible, and single files in a namespace that is shared."""
    sources = {PurePath("otel_replay"): Path(otel_replay.__file__).parent}
    for each in distributions:
        files = {PurePath(file) for file in each.files or () if file.parts[0] != ".."}
        for file in files:
            packages = (p for p in file.parents[-2::-1] if p / "__init__.py" in files)
            root = next(packages, file)
            sources.setdefault(root, Path(str(each.locate_file(root))))
    for path, source in sources.items():
        if sources.keys().isdisjoint(path.parents):  # Never write through a link.
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).symlink_to(source.absolute())
