"""While a whole script runs as an entry: its prompts are boundaries, its exit handlers in the run.

Names that libraries imported earlier stay as they are: those read the script's stdin.
"""

import sys
from typing import Any

from otel_replay._boundaries.tool import intercept
from otel_replay._patch.additions import assignment
from otel_replay._patch.declaration import Integration
from otel_replay._run import FLOW
from otel_replay._run.owner import site_of

EXIT_HANDLERS: list[tuple[Any, Any, Any]] = []
"""The script's own, each with its arguments. Whoever runs the script calls them."""


def _input(real: Any) -> Any:
    def ask(prompt: object = "", /) -> Any:
        return intercept("stdin", "input", lambda: real(prompt), input=str(prompt))

    return ask


def _getpass(real: Any) -> Any:
    def ask_secret(*args: Any, **kwargs: Any) -> Any:
        answer = intercept("stdin", "getpass", lambda: {"password": real(*args, **kwargs)})
        return answer["password"]

    return ask_secret


def _register(real: Any) -> Any:
    def register(handler: Any, /, *args: Any, **kwargs: Any) -> Any:
        flow = FLOW.get()
        if flow is None or not flow.run.owner.is_users(site_of(sys._getframe(1))):
            return real(handler, *args, **kwargs)
        EXIT_HANDLERS.append((handler, args, kwargs))
        return handler

    return register


def _unregister(real: Any) -> Any:
    def unregister(handler: Any, /) -> None:
        EXIT_HANDLERS[:] = [each for each in EXIT_HANDLERS if each[0] != handler]
        real(handler)

    return unregister


_NEEDS = ["a whole script"]

INTEGRATIONS = [
    Integration("builtins", [assignment("builtins:input", _input)], needs=_NEEDS),
    Integration("getpass", [assignment("getpass:getpass", _getpass)], needs=_NEEDS),
    Integration(
        "atexit",
        [
            assignment("atexit:register", _register, "ordered"),
            assignment("atexit:unregister", _unregister, "ordered"),
        ],
        needs=_NEEDS,
    ),
]
