"""It runs in the corpus's environment for Anthropic's SDK."""

from anthropic import beta_tool
from anthropic.lib.tools._toolsets._runnable import BetaRunnableToolset
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool
from anthropic.types.beta import BetaToolUseBlock

from tests.patch.scenarios.world import act


@beta_tool
def look_up() -> str:
    """Look something up."""
    return act("looked up")


class Browser(BetaRunnableToolset):
    toolset_name = "browser"

    def to_dict(self):
        return {}

    def call(self, context, name, input):
        return act(name)


def use_anthropic():
    use = BetaToolUseBlock(id="1", name="click", input={}, type="tool_use", toolset_name="browser")
    cleared = BetaLocalFilesystemMemoryTool().clear_all_memory()
    return look_up.call({}), Browser().tool_result(use), cleared
