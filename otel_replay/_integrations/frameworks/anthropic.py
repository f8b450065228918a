"""The tool runner of Anthropic's SDK: functions, built-in tools such as memory, and toolsets."""

from functools import partial
from typing import Any

from otel_replay._boundaries.call_ids import models_call_id
from otel_replay._boundaries.storage import storage
from otel_replay._boundaries.tool_methods import ToolUse, tool_method
from otel_replay._patch.declaration import Integration

_TOOLS = "anthropic.lib.tools"
_CLASSES = ("FunctionTool", "BuiltinFunctionTool")
_TOOLSETS = ("BetaRunnableToolset", "BetaAsyncRunnableToolset")
_MEMORY = f"{_TOOLS}._beta_builtin_memory_tool"
_COMMANDS = "view create str_replace insert delete rename clear_all_memory"


def _tool(tool: Any, /, input: Any) -> ToolUse:
    call_id = models_call_id("anthropic", "tool_use", tool.name)
    return ToolUse(tool.name, input, call_id=call_id, function=getattr(tool, "func", None))


def _member(toolset: Any, /, tool_use: Any) -> ToolUse:
    return ToolUse(tool_use.name, tool_use.input, call_id=tool_use.id)


_integration = partial(Integration, versions="anthropic>=2,<3", in_format_1=False)

INTEGRATIONS = [
    _integration(
        _TOOLS,
        [
            tool_method(f"{_TOOLS}._beta_functions:{form}{name}.call", _tool, subclasses=True)
            for name in _CLASSES
            for form in ("Beta", "BetaAsync")
        ],
        acts_past_the_seal=True,
    ),
    _integration(
        f"{_TOOLS}._toolsets._runnable",
        [
            tool_method(f"{_TOOLS}._toolsets._runnable:{name}.tool_result", _member)
            for name in _TOOLSETS
        ],
        acts_past_the_seal=True,
    ),
    # The application may use the model's memory too. Its files are opened relative to a folder's
    # descriptor, and so are not on the tape themselves.
    _integration(
        _MEMORY,
        [
            change
            for form in ("Beta", "BetaAsync")
            for change in storage(f"{_MEMORY}:{form}LocalFilesystemMemoryTool", "memory", _COMMANDS)
        ],
        acts_past_the_seal=True,
    ),
]
