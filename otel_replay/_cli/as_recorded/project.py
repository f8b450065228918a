"""What a commit says of its packages: which it names, which it holds, and where to get them."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from otel_replay._core.errors import MALFORMED

_LOCK = re.compile(r"(uv|poetry|pdm)\.lock|pylock\.(.+\.)?toml")
_REQUIREMENTS = re.compile(r".*(requirements|constraints)[^/]*(/[^/]+)?\.(txt|in|lock)")
_INDEX_OPTION = re.compile(r"(-i|-f|--index-url|--extra-index-url|--find-links|--no-index)\b")
_SET_UP_NAME = re.compile(r"""\bname\s*=\s*["']?([\w.-]+)""")
# A package from one of these is not the one that an index has under its name.
_ELSEWHERE = frozenset(
    {"archive", "directory", "editable", "file", "git", "path", "url", "vcs", "virtual"}
)


class Project:
    def __init__(self, folder: Path, files: Iterable[Path]) -> None:
        self.own: dict[str, Path] = {}
        """The distributions whose source is in the commit, and their folders."""
        self.index_options: list[str] = []
        self._named: set[str] = set()
        self._elsewhere: set[str] = set()
        for file in files:
            with suppress(*MALFORMED, OSError):  # Then it names nothing, and the user is asked.
                self._read(folder / file, file.as_posix())

    def names(self, name: str) -> bool:
        """Whether the commit asks an index for this distribution."""
        return name in self._named and name not in self._elsewhere

    def import_folders(self, loaded: Iterable[str]) -> Iterator[Path]:
        for folder in filter(None, map(self.own.get, loaded)):
            yield folder / "src" if (folder / "src").is_dir() else folder

    def _read(self, file: Path, path: str) -> None:
        if file.name == "pyproject.toml":
            self._read_pyproject(tomllib.loads(_text(file)), file.parent)
        elif file.name in ("setup.py", "setup.cfg"):
            for name in _SET_UP_NAME.findall(_text(file))[:1]:
                self.own[canonicalize_name(name)] = file.parent
        elif file.name == "Pipfile.lock":
            for name, details in json.loads(_text(file))["default"].items():
                self._add(name, details)
        elif _LOCK.fullmatch(file.name):
            lock = tomllib.loads(_text(file))
            for each in lock.get("package", lock.get("packages", ())):
                source = each.get("source", {})
                self._add(
                    each["name"], [*each, source["type"]] if "type" in source else each | source
                )
        elif _REQUIREMENTS.fullmatch(path):
            lines = [re.split(r"\s#|\s--hash|\\$", n)[0].strip() for n in _text(file).splitlines()]
            self.index_options += filter(_INDEX_OPTION.match, lines)
            self._add_requirements(lines)

    def _read_pyproject(self, settings: dict[str, Any], folder: Path) -> None:
        project, tools = settings.get("project", {}), settings.get("tool", {})
        poetry = tools.get("poetry", {})
        if name := project.get("name", poetry.get("name")):
            self.own[canonicalize_name(name)] = folder
        groups = project.get("optional-dependencies", {}) | settings.get("dependency-groups", {})
        for group in (project.get("dependencies", ()), *groups.values()):
            self._add_requirements(each for each in group if isinstance(each, str))
        for name, details in poetry.get("dependencies", {}).items():
            self._add(name, details if isinstance(details, dict) else ())
        for name, source in tools.get("uv", {}).get("sources", {}).items():
            self._add(name, source if isinstance(source, dict) else ())

    def _add_requirements(self, lines: Iterable[str]) -> None:
        for line in lines:
            with suppress(InvalidRequirement):
                wanted = Requirement(line)
                self._add(wanted.name, ["url"] if wanted.url else ())

    def _add(self, name: str, details: Iterable[str]) -> None:
        from_an_index = _ELSEWHERE.isdisjoint(details)
        (self._named if from_an_index else self._elsewhere).add(canonicalize_name(name))


def _text(file: Path) -> str:
    content = file.read_bytes()
    # PowerShell writes `pip freeze > requirements.txt` as UTF-16.
    return content.decode("utf-16" if content.startswith(b"\xff\xfe") else "utf-8-sig")
