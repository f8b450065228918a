"""What the ASGI and the WSGI middleware share: which requests are runs, and in which trace."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import context as otel_context
from opentelemetry import trace

from otel_replay._core.errors import ours
from otel_replay._run.log import warn_once

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_ROUTE = re.compile(rf"(?:({'|'.join(_METHODS)}) +)?(/\S*)")
# Flask and Django write `<id>`, `<int:id>` and `<path:rest>`.
_WILDCARD = re.compile(r"(\*|\{\w+:path\}|<path:\w+>)|\{[^{}]*\}|<[^<>]*>")


class Middleware(ABC):
    def __init__(self, app: Any, routes: Iterable[str]) -> None:
        self.app = app
        self._routes = [_parse(route) for route in ([routes] if type(routes) is str else routes)]
        self._entries: dict[str, Any] = {}

    @abstractmethod
    def _new_entry(self, name: str, path: str) -> Any:
        """For the first request to a route, such as `POST /chats/{id}`."""

    def _paths(self) -> list[str]:
        return [path for _, path, _ in self._routes]

    def _entry_for(self, method: str, path: str, root: str) -> Any:
        paths = (path, path.removeprefix(root))
        for only, route, pattern in self._routes:
            if only in (None, method) and any(map(pattern.fullmatch, paths)):
                # A client may make up any method, and a name is a label with few values.
                name = f"{method if method in _METHODS else 'OTHER'} {route}"
                if name not in self._entries:
                    self._entries[name] = self._new_entry(name, paths[1])
                return self._entries[name]
        return None


@contextmanager
def starting() -> Iterator[None]:
    """A request that cannot be described is served without a run."""
    try:
        yield
    except ours(Exception) as error:
        warn_once("scope", f"could not start to record a request: {type(error).__name__}.")


def callers_trace(request: dict[str, Any]) -> otel_context.Context | None:
    """None if an instrumentation has already joined it."""
    if trace.get_current_span().get_span_context().is_valid:
        return None
    from opentelemetry import propagate  # Its import fails if OTEL_PROPAGATORS is wrong.

    return propagate.extract(request["headers"], otel_context.get_current())


def _parse(route: object) -> tuple[str | None, str, re.Pattern[str]]:
    found = _ROUTE.fullmatch(route.strip()) if isinstance(route, str) else None
    if found is None:
        raise ValueError(
            f'routes holds {route!r}. Give paths like "/chat", "POST /chats/{{id}}" or "/api/*".'
        )
    pieces = _WILDCARD.split(found[2])
    pattern = "".join(
        (".*" if piece else "[^/]+") if index % 2 else re.escape(piece)
        for index, piece in enumerate(pieces)
    )
    return found[1], found[2], re.compile(pattern, re.DOTALL)
