"""What is installed under the name that a declaration gives."""

import functools
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from otel_replay._patch.attributes import holder_of
from otel_replay._patch.declaration import Integration


def requirement(integration: Integration) -> tuple[str, str]:
    """The name of its distribution and the declared versions. The standard library has neither."""
    name = re.split(r"[^\w.-]", integration.versions, maxsplit=1)[0]
    return name, integration.versions.removeprefix(name).strip()


@functools.cache
def _distribution(name: str) -> metadata.Distribution | None:
    return next(iter(metadata.distributions(name=name)), None) if name else None


@functools.cache
def version_of(name: str) -> str:
    """Empty if it is not installed, or came without its metadata."""
    distribution = _distribution(name)
    return (distribution and distribution.version) or ""


def untested(integration: Integration) -> str:
    """What to say if the installed version lies outside the declared ones."""
    name, declared = requirement(integration)
    if not (declared and (version := version_of(name))):
        return ""
    from packaging.specifiers import SpecifierSet
    from packaging.version import InvalidVersion

    with suppress(InvalidVersion):
        if SpecifierSet(declared).contains(version, prereleases=True):
            return ""
    return f"{name} {version} is outside the versions that are declared ({declared})."


def check_private(path: str) -> None:
    """Raise unless the name is an attribute, or one that the class's code uses on instances."""
    holder, name = holder_of(path)
    if not (name and isinstance(holder, type)) or hasattr(holder, name):
        getattr(holder, name or "__name__")
    elif not any(name in names for names in _names_in(holder)):
        raise AttributeError(f"{holder.__name__} has no attribute {name!r}")


def _annotated(cls: type) -> Any:
    if sys.version_info >= (3, 14):  # The attribute would fail on a name that only checkers have.
        from annotationlib import Format, get_annotations

        return get_annotations(cls, format=Format.FORWARDREF)
    return getattr(cls, "__annotations__", ())


def _names_in(cls: type) -> Iterator[Any]:
    waiting: list[Any] = [each for base in cls.__mro__ for each in vars(base).values()]
    seen: dict[int, Any] = {}
    for base in cls.__mro__:
        yield _annotated(base)  # The fields of a dataclass or a model.
    while waiting:
        if id(each := waiting.pop()) in seen:
            continue
        seen[id(each)] = each
        if type(each) is CodeType:
            yield each.co_names
            waiting += each.co_consts
        elif type(each) is property:
            waiting += each.fget, each.fset
        elif isinstance(each, FunctionType | classmethod | staticmethod):
            # Others may have wrapped the method that sets the attribute.
            waiting += (getattr(each, name, None) for name in ("__code__", "__wrapped__"))
            for cell in getattr(each, "__closure__", None) or ():
                with suppress(ValueError):
                    waiting.append(cell.cell_contents)


def is_namesake(integration: Integration) -> bool:
    """Whether the module is the application's own. Nothing of it is imported to find out."""
    # An editable or vendored library is not where its metadata says, but it has the targets.
    paths = [*integration.private, *(change.path for change in integration.targets)]
    own = (f"{integration.library}.", f"{integration.library}:")
    if any(_is_loaded(path) for path in paths if path.startswith(own)):
        return False
    return not is_distributed(integration, getattr(sys.modules[integration.module], "__file__", ""))


def is_distributed(integration: Integration, file: str | None) -> bool:
    """Whether the file lies where the declared distribution has put its library."""
    distribution = _distribution(requirement(integration)[0])
    if distribution is None or not file:
        return False
    home = Path(str(distribution.locate_file(integration.library)))
    return Path(file).resolve().is_relative_to(home.resolve())


def _is_loaded(path: str) -> bool:
    module, _, dotted = path.partition(":")
    found = sys.modules.get(module)
    for name in dotted.split("."):
        found = found and getattr(found, name, None)
    return found is not None
