"""LangSmith. Its uploads are no part of a run, and a replay makes none."""

from typing import Any

from otel_replay._boundaries.off_tape import housekeeping
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import at_boundary

_CLIENT = "langsmith.client:Client"
_upload = housekeeping()


def _init(real: Any, /, *args: Any, **options: Any) -> None:
    def without_worker(*args: Any, **options: Any) -> None:
        """The worker would begin by asking the server about itself."""
        real(*args, **options | {"auto_batch_tracing": False})

    housekeeping(without_worker)(real, *args, **options)


def _upload_run(real: Any, /, *args: Any, **run: Any) -> Any:
    """The client adds this machine's settings to the metadata, and a graph streams that dict."""
    extra = run.get("extra")
    if at_boundary() and type(extra) is dict and type(extra.get("metadata")) is dict:
        run["extra"] = extra | {"metadata": extra["metadata"].copy()}
    return _upload(real, *args, **run)


_HOOKS = {
    "__init__": _init,
    **dict.fromkeys(("create_run", "update_run"), _upload_run),
    **dict.fromkeys(("batch_ingest_runs", "multipart_ingest", "flush"), _upload),
}

INTEGRATIONS = [
    Integration(
        "langsmith.client",
        [Target(f"{_CLIENT}.{name}", hook, "kept off the tape") for name, hook in _HOOKS.items()],
        versions="langsmith>=0.18,<1",
    )
]
