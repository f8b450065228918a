"""What `@replayable` knows about the function that it marks."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from otel_replay._core.calls import Shape
from otel_replay._core.errors import ours
from otel_replay._run.owner import main_module_name

MARK = "__otel_replay__"


@dataclass(frozen=True, slots=True)
class Entry:
    function: Callable[..., Any]
    shape: Shape
    signature: inspect.Signature
    skip: frozenset[str]
    state: tuple[str, ...]
    receiver: str | None
    """The name of `self` or `cls`, for a method."""
    module: str
    qualname: str

    @property
    def source_file(self) -> str:
        return getattr(sys.modules.get(self.module), "__file__", None) or ""

    @property
    def package(self) -> str:
        return self.name.partition(":")[0].partition(".")[0]

    @property
    def name(self) -> str:
        main = self.module in ("__main__", "__mp_main__")
        return f"{main_module_name() if main else self.module}:{self.qualname}"


def shape_of(function: Callable[..., Any]) -> Shape:
    if inspect.iscoroutinefunction(function):
        return "coroutine"
    if inspect.isasyncgenfunction(function):
        return "async generator"
    return "generator" if inspect.isgeneratorfunction(function) else "function"


def signature_of(function: Any) -> inspect.Signature:
    """From 3.14, `inspect.signature` evaluates annotations, whose names may not exist yet."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def receiver_of(signature: inspect.Signature) -> str | None:
    first = next(iter(signature.parameters), None)
    return first if first in ("self", "cls") else None


def named_arguments(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> dict[str, Any] | None:
    """Arguments by name, however they were passed. None if the call will raise TypeError."""
    try:
        return signature.bind(*args, **kwargs).arguments
    except ours(TypeError):
        return None


def skipped_names(signature: inspect.Signature, skip: Iterable[str]) -> frozenset[str]:
    names = frozenset([skip] if isinstance(skip, str) else skip)
    if unknown := names - signature.parameters.keys():
        raise ValueError(
            f"skip= names {min(unknown)!r}, which is not a parameter. "
            f"The parameters are: {', '.join(signature.parameters)}."
        )
    return names
