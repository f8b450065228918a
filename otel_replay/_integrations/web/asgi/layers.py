"""Looks inside an ASGI application: its middleware, routers, mounts and endpoints."""

import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from otel_replay._patch.walker import Part, members

_INNER = ("middleware_stack", "app", "_app", "application", "inner", "router", "original_router")
_FRAMEWORKS = ("ddtrace", "fastapi", "opentelemetry", "otel_replay", "sentry_sdk", "starlette")


def layers(app: Any, build: bool = False) -> Iterator[Any]:
    """Outermost first. `build` makes the middleware that Starlette leaves to the first call."""
    found, seen = [app], {id(app)}
    for layer in found:
        yield layer
        held = members(layer)
        if build and held.get("middleware_stack", True) is None:
            held["middleware_stack"] = layer.middleware_stack = layer.build_middleware_stack()
        inner = [held.get(name) for name in _INNER]
        if isinstance(routes := held.get("routes"), list):
            inner += routes
        inner += [held[key] for key in held if type(key) is Part and key.of == "__closure__"]
        for each in inner:
            if callable(each) and not isinstance(each, type) and id(each) not in seen:
                seen.add(id(each))
                found.append(each)


def own_module(app: Any, path: str, middleware: type) -> str:
    """The module whose package counts as the application: that of the path's endpoint, if known.

    A wheel and a checkout must agree, so where a file lies plays no part. A library makes its
    endpoints inside a function or a class, and does not import our middleware.
    """
    found = list(layers(app))
    routes = [held for held in map(members, found) if "endpoint" in held]
    routes.sort(key=lambda route: not (route.get("path") and path.endswith(route["path"])))
    handlers = [*(route["endpoint"] for route in routes), *reversed(found)]
    modules = [(str(getattr(each, "__module__", "")), each) for each in handlers]
    own = [(name, each) for name, each in modules if name.partition(".")[0] not in _FRAMEWORKS]
    for name, handler in own:
        if _is_top_level_function(handler) or _imports(name.partition(".")[0], middleware):
            return name
    return own[0][0] if own else "__main__"


def _is_top_level_function(handler: Any) -> bool:
    return isinstance(handler, FunctionType) and "." not in handler.__qualname__


def _imports(package: str, middleware: type) -> bool:
    """Whether a module of the package holds the middleware, or otel_replay itself."""
    return any(
        value is middleware or value is sys.modules["otel_replay"]
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] == package and type(module) is ModuleType
        for value in list(vars(module).values())
    )
