"""A prompt that is fetched from a store. A warm process has it cached, and makes no request."""

import pkgutil
from typing import Any

from otel_replay._boundaries.clients import Client, Use
from otel_replay._patch.declaration import Target

_PROMPTS = Client("prompt", "rpc", works_offline=True)


def fetches_prompt(path: str, *classes: str) -> Target:
    """The function at `path` gives None, or one of these plain classes as `module:Class`."""
    by_name = {each.partition(":")[2]: each for each in classes}
    is_method = "." in path.partition(":")[2]

    def rebuild(stored: Any) -> Any:
        if stored is None:
            return None
        prompt = object.__new__(pkgutil.resolve_name(by_name[stored["type"]]))
        vars(prompt).update(stored["fields"])
        return prompt

    def describe(*args: Any, **kwargs: Any) -> Use:
        given = {"args": list(args[is_method:]), **kwargs}
        return Use(path.replace(":", ".").rpartition(".")[2], given, store=_store, rebuild=rebuild)

    return _PROMPTS.method(path, describe, raw=True, optional=True)


def _store(prompt: Any) -> Any:
    return prompt and {"type": type(prompt).__name__, "fields": dict(vars(prompt))}
