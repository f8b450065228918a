"""In a process that exists only to replay."""

import os
from collections.abc import Callable
from typing import Any, NoReturn

from otel_replay._patch.additions import assignment
from otel_replay._patch.declaration import Effect, Integration


class SuddenExit(SystemExit):
    """The application called `os._exit`, whose code would be taken for the verdict."""


def _unwinding(real: Callable[[int], NoReturn]) -> Callable[[int], NoReturn]:
    process = os.getpid()

    def _exit(status: int) -> NoReturn:
        if os.getpid() != process:
            real(status)
        raise SuddenExit(status)

    return _exit


def _local_price_list() -> Callable[[], object]:
    """LiteLLM fetches one as it is imported, from native code, unless it is told not to."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    return lambda: None


def _succeeding(_: object) -> Callable[..., Any]:
    return lambda *args, **kwargs: True


INTEGRATIONS = [
    # Code written for opentelemetry-instrument counts on finding the SDK's provider in place.
    Integration(
        "opentelemetry.trace",
        [
            assignment(
                f"opentelemetry.trace:ProxyTracerProvider.{name}", _succeeding, "kept off the tape"
            )
            for name in ("add_span_processor", "force_flush", "shutdown")
        ],
        versions="opentelemetry-api>=1.30,<2",
        needs=["the replay command"],
    ),
    Integration(
        "os",
        [Effect("LITELLM_LOCAL_MODEL_COST_MAP", _local_price_list, "forbidden on replay")],
        needs=["the replay command"],
    ),
    Integration(
        "os",
        [assignment("os:_exit", _unwinding, "forbidden on replay")],
        needs=["a command's verdict"],
    ),
]
