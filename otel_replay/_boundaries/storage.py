"""Records a framework's interface to its sessions, memory or cache, whatever store is behind it."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from otel_replay._boundaries.methods import Describe, arguments, recording_hook
from otel_replay._patch.declaration import Change, Effect, Target
from otel_replay._patch.subclasses import Hook, chosen_methods, in_subclasses
from otel_replay._run import at_boundary


def storage(
    path: str,
    kind: str,
    methods: str | Mapping[str, Describe],
    *,
    where: Callable[[type], bool] = lambda cls: True,
    redo: Hook | None = None,
) -> list[Change]:
    """These methods are events of this kind, in the class at `path` and its subclasses.

    `methods` are names with spaces between them, or each name with what to compare. Only the first
    must exist. `redo(real, *args, **kwargs)` follows a call that the tape answered, and repeats
    what the method does within the process.
    """
    table = dict.fromkeys(methods.split(), arguments) if isinstance(methods, str) else methods
    targets = (
        Target(
            f"{path}.{name}", _hook(recording_hook(kind, name, describe), redo), optional=index > 0
        )
        for index, (name, describe) in enumerate(table.items())
    )
    return [in_subclasses(target, where) for target in targets]


def whole_storage(
    path: str, kind: str, inputs: Mapping[str, Describe], *, but: Sequence[str]
) -> Effect:
    """For an interface too large to list: every public method that the library has written."""
    library = path.partition(".")[0]

    def choose(cls: type) -> dict[str, Target]:
        own = (base for base in cls.__mro__ if base.__module__.partition(".")[0] == library)
        names = {name for base in own for name in vars(base) if name[0] != "_"} - set(but)
        hooks = {
            name: _hook(recording_hook(kind, name, inputs.get(name, arguments))) for name in names
        }
        return {name: Target(f"{path}.{name}", hook) for name, hook in hooks.items()}

    return chosen_methods(path, choose)


@functools.cache
def _hook(record: Hook, redo: Hook | None = None) -> Hook:
    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        # What is built at import needs a real answer, which the seal keeps harmless.
        if (flow := at_boundary()) is None or not flow.run.active:
            return real(*args, **kwargs)
        result = record(real, *args, **kwargs)
        if redo is None:
            return result

        async def awaited(call: Awaitable[Any]) -> Any:
            value = await call
            if not real.returned:
                await redo(real, *args, **kwargs)
            return value

        if inspect.iscoroutine(result):
            return awaited(result)
        if not real.returned:
            redo(real, *args, **kwargs)
        return result

    return hook
