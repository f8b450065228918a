"""An agent framework: a planner picks tools by name, and the agent calls them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any


@dataclass
class Tool:
    name: str
    function: Callable[..., Any]

    def call(self, arguments: dict[str, Any]) -> Any:
        return self.function(**arguments)


class Agent:
    def __init__(self, *functions: Callable[..., Any]) -> None:
        self.tools = {each.__name__: Tool(each.__name__, each) for each in functions}

    def follow(self, plan: Iterable[tuple[str, dict[str, Any]]]) -> list[Any]:
        return [self.tools[name].call(arguments) for name, arguments in plan]
