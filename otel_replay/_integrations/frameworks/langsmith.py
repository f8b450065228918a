"""LangSmith. Its uploads are no part of a run, and a replay makes none."""

from typing import Any

from otel_replay._boundaries.off_tape import housekeeping
from otel_replay._integrations import require
from otel_replay._patch.rebinding import replace_method
from otel_replay._run import at_boundary

_UPLOADS = ("create_run", "update_run", "batch_ingest_runs", "multipart_ingest", "flush")


def hook(module: Any) -> None:
    require(module.Client, *_UPLOADS)
    replace_method(module.Client, "__init__", _init)
    for name in ("create_run", "update_run"):
        replace_method(module.Client, name, _with_own_metadata)
    for name in _UPLOADS:
        replace_method(module.Client, name, housekeeping())


def _init(real: Any) -> Any:
    def without_worker(*args: Any, **options: Any) -> None:
        """The worker would begin by asking the server about itself."""
        real(*args, **options | {"auto_batch_tracing": False})

    return housekeeping(without_worker)(real)


def _with_own_metadata(real: Any) -> Any:
    """The client adds this machine's settings to it, and a graph streams that same dict."""

    def upload(*args: Any, **run: Any) -> Any:
        extra = run.get("extra")
        if at_boundary() and type(extra) is dict and type(extra.get("metadata")) is dict:
            run["extra"] = extra | {"metadata": extra["metadata"].copy()}
        return real(*args, **run)

    return upload
