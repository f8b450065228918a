"""requests is recorded through urllib3. What it adds is how long a request took."""

from datetime import timedelta
from typing import Any

from otel_replay._boundaries.clock import through_tape


def hook(models: Any) -> None:
    def read(response: Any) -> Any:
        if "elapsed" not in vars(response):
            raise AttributeError("elapsed")
        if type(took := vars(response)["elapsed"]) is not timedelta:
            return took
        return timedelta(seconds=through_tape("elapsed", took.total_seconds, depth=2)())

    def write(response: Any, took: Any) -> None:
        vars(response)["elapsed"] = took

    models.Response.elapsed = property(read, write, lambda response: vars(response).pop("elapsed"))
