"""Looks inside an ASGI application: its middleware, routers, mounts and endpoints."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from otel_replay._run.owner import is_installed

_INNER = ("middleware_stack", "app", "_app", "application", "inner", "router", "original_router")


def layers(app: Any, build: bool = False) -> Iterator[Any]:
    """Outermost first. `build` makes the middleware that Starlette leaves to the first call."""
    found, seen = [app], {id(app)}
    for layer in found:
        yield layer
        members = _members(layer)
        if build and members.get("middleware_stack", True) is None:
            layer.middleware_stack = layer.build_middleware_stack()
        inner = [members.get(name) for name in _INNER]
        if isinstance(routes := members.get("routes"), list):
            inner += routes
        for cell in (isinstance(layer, FunctionType) and layer.__closure__) or ():
            with suppress(ValueError):  # The cell is empty.
                inner.append(cell.cell_contents)
        for each in inner:
            if callable(each) and not isinstance(each, type) and id(each) not in seen:
                seen.add(id(each))
                found.append(each)


def own_module(app: Any, path: str) -> str:
    """The module whose package counts as the application: that of the path's endpoint, if known."""
    found = list(layers(app))
    routes = [_members(each) for each in found if "endpoint" in _members(each)]
    routes.sort(key=lambda route: not (route.get("path") and path.endswith(route["path"])))
    modules = [
        str(getattr(each, "__module__", ""))
        for each in (*(route["endpoint"] for route in routes), *reversed(found))
    ]
    frameworks = ("fastapi", "starlette", "otel_replay")
    own = [name for name in modules if name.partition(".")[0] not in frameworks]
    return next((name for name in own if not _is_library(name)), own[0] if own else "__main__")


def _members(layer: Any) -> dict[str, Any]:
    with suppress(AttributeError):
        return {} if isinstance(layer, ModuleType) else object.__getattribute__(layer, "__dict__")
    return {}


def _is_library(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return file is None or is_installed(file)
