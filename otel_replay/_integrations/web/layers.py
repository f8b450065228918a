"""Looks inside a web application: its middleware, routers, mounts and endpoints."""

import sys
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

from otel_replay._core.errors import ignoring
from otel_replay._core.text import words
from otel_replay._patch.walker import Part, members

_INNER = (
    *("middleware_stack", "app", "_app", "application", "inner", "router", "original_router"),
    *("wsgi_app", "wsgi"),
)
_FRAMEWORKS = words("""
    ddtrace django fastapi flask opentelemetry otel_replay rest_framework sentry_sdk starlette
    werkzeug
""")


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
        inner.append(layer.__self__ if type(layer) is MethodType else None)
        for each in inner:
            if callable(each) and not issubclass(type(each), type) and id(each) not in seen:
                seen.add(id(each))
                found.append(each)


def own_module(app: Any, path: str, middleware: type, default: str = "") -> str:
    """The module whose package counts as the application: that of the path's endpoint, if known.

    A wheel and a checkout must agree, so where a file lies plays no part. A library makes its
    endpoints inside a function or a class, and does not import our middleware.
    """
    found = list(layers(app))
    routes = [held for held in map(members, found) if "endpoint" in held]
    routes.sort(key=lambda route: not (route.get("path") and path.endswith(route["path"])))
    handlers = [*(route["endpoint"] for route in routes), view_of(app, path), *reversed(found)]
    modules = [
        (str(getattr(each, "__module__", "")), each) for each in handlers if each is not None
    ]
    own = [(name, each) for name, each in modules if name.partition(".")[0] not in _FRAMEWORKS]
    for name, handler in own:
        if _is_top_level(handler) or _imports(name.partition(".")[0], middleware):
            return name
    return default or (own[0][0] if own else "__main__")


def view_of(app: Any, path: str, method: str | None = None) -> Any:
    """The view that Flask or Django has for the path: a function or a class. None if unknown."""
    for layer in layers(app):
        held, view = members(layer), None
        with ignoring(Exception):  # Each has its own way to say that there is none.
            if "view_functions" in held:
                routes = layer.url_map.bind("")
                rule = routes.match(
                    path, method or min({*routes.allowed_methods(path)} - {"OPTIONS"})
                )
                view = held["view_functions"][rule[0]]
            elif "_middleware_chain" in held:
                view = sys.modules["django.urls"].resolve(path).func
        if view is not None:
            return getattr(view, "view_class", view)
    return None


def _is_top_level(handler: Any) -> bool:
    return isinstance(handler, FunctionType | type) and "." not in handler.__qualname__


def _imports(package: str, middleware: type) -> bool:
    """Whether a module of the package holds the middleware, or otel_replay itself."""
    return any(
        value is middleware or value is sys.modules["otel_replay"]
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] == package and type(module) is ModuleType
        for value in list(vars(module).values())
    )
