"""DSPy: tools, the model cache, and predictions. Its HTTP client is in http/lm15.py."""

from typing import Any

from otel_replay._boundaries.call_ids import models_call_id
from otel_replay._boundaries.methods import recorded_method
from otel_replay._boundaries.off_tape import housekeeping, nothing
from otel_replay._boundaries.results import stored_without
from otel_replay._boundaries.tool_methods import ToolUse, tool_method
from otel_replay._patch.declaration import Integration, Target

_TOOLS = "dspy.adapters.types.tool"


def _tool(tool: Any, /, **arguments: Any) -> ToolUse | None:
    # The tool with which a loop is ended only hands its arguments back.
    if str(getattr(tool.func, "__module__", "")).startswith("dspy.predict.react"):
        return None
    call_id = models_call_id("dspy", "tool_call", tool.name)
    return ToolUse(tool.name, arguments, call_id=call_id, function=tool.func)


def _question(cache: Any, /, request: Any, *args: Any, **kwargs: Any) -> Any:
    """The rest of a request is the machine's settings, such as its key."""
    return {name: request[name] for name in _ASKED if name in request}


def _open_cache(real: Any, cache: Any, /, *args: Any, **kwargs: Any) -> None:
    """A process opens it in its first run. A replay needs no file."""
    housekeeping(lambda *_, **__: real(cache, False, False, None))(real, cache, *args, **kwargs)


_ASKED = ("request", "rollout_id", "n", "model", "messages", "prompt", "inputs")

INTEGRATIONS = [
    Integration(
        "dspy",
        [
            tool_method(f"{_TOOLS}:Tool.__call__", _tool),
            tool_method(f"{_TOOLS}:Tool.acall", _tool),
            Target("dspy.clients.cache:Cache.__init__", _open_cache, "kept off the tape"),
            recorded_method("dspy.clients.cache:Cache.get", "cache", _question, subclasses=True),
            recorded_method("dspy.clients.cache:Cache.put", "cache", nothing, subclasses=True),
            stored_without("dspy.primitives.example:Example", subclasses=True),
            stored_without("dspy.primitives.prediction:Completions", "signature"),
        ],
        versions="dspy>=3.5,<4",
        acts_past_the_seal=True,
        in_format_1=False,
    )
]
