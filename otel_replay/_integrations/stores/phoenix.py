"""Arize Phoenix, whose provider removes its exporter when any other processor is added.

In `provider.add_span_processor(ReplaySpanProcessor())` the method is looked up before we are
loaded, so no hook on it would run. What it reads next is `_default_processor`, and we hide that.
"""

import sys
from collections.abc import Callable
from typing import Any

from otel_replay._patch.additions import assign
from otel_replay._patch.declaration import Effect, Integration

MODULE = "phoenix.otel.otel"
_DEFAULT = "_default_processor"
_OURS = "otel_replay._record.processor"


def _default(provider: Any) -> Any:
    frame = sys._getframe(1)
    if frame.f_code.co_name == "add_span_processor":
        added = *frame.f_locals.get("args", ()), *frame.f_locals.get("kwargs", {}).values()
        if any(cls.__module__ == _OURS for each in added for cls in type(each).__mro__):
            return None
    return vars(provider).get(_DEFAULT)


def _set_default(provider: Any, processor: Any) -> None:
    vars(provider)[_DEFAULT] = processor


def keep_exporter() -> Callable[[], None]:
    return assign(sys.modules[MODULE].TracerProvider, _DEFAULT, property(_default, _set_default))


INTEGRATIONS = [
    Integration(
        MODULE,
        [Effect(f"{MODULE}:TracerProvider.{_DEFAULT}", keep_exporter, "kept off the tape")],
        versions="arize-phoenix-otel>=0.6,<1",
    )
]
