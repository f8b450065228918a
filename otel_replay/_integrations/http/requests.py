"""requests is recorded through urllib3. What it adds is how long a request took."""

import sys
from datetime import timedelta
from typing import Any

from otel_replay._boundaries.http import elapsed
from otel_replay._patch.declaration import Effect, Integration


def _read(response: Any) -> Any:
    if "elapsed" not in vars(response):
        raise AttributeError("elapsed")
    took = vars(response)["elapsed"]
    return elapsed(took, sys._getframe(1)) if type(took) is timedelta else took


def _write(response: Any, took: Any) -> None:
    vars(response)["elapsed"] = took


def _start() -> Any:
    """The class has no such attribute to replace: each response sets its own."""
    cls = sys.modules["requests.models"].Response
    if "elapsed" in vars(cls):
        raise TypeError("Response.elapsed is no plain attribute")
    cls.elapsed = property(_read, _write, lambda response: vars(response).pop("elapsed"))
    return lambda: delattr(cls, "elapsed")


INTEGRATIONS = [
    Integration(
        "requests.models",
        [Effect("requests.models:Response.elapsed", _start)],
        versions="requests>=2.30,<3",
    )
]
