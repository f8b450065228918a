"""The SDKs of trace stores, each of which does something of its own to spans.

`_sources` reads from those stores. These files see that a tape gets there whole.
"""

import sys
from typing import Any

from opentelemetry.trace import Span, Tracer

from otel_replay._core.errors import ignoring
from otel_replay._integrations.stores import langfuse, logfire, mlflow
from otel_replay._run.log import warn_once


class _Labelling:
    """A tracer that gives each span these attributes from its start."""

    def __init__(self, tracer: Tracer, labels: dict[str, Any]) -> None:
        self._tracer, self._labels = tracer, labels

    def start_span(self, *args: Any, attributes: Any = None, **kwargs: Any) -> Span:
        attributes = {**self._labels, **(attributes or {})}
        return self._tracer.start_span(*args, attributes=attributes, **kwargs)


def labelling(tracer: Tracer, agent: str) -> Any:
    """The tracer for a run's spans, with the labels that the SDKs in this process go by."""
    labels: dict[str, Any] = {}
    for store in (langfuse, logfire):
        if store.MODULE in sys.modules:
            labels |= store.labels(agent)
    return _Labelling(tracer, labels) if labels else tracer


def warn_of_trouble(tracer: Tracer, span: Span) -> bool:
    """Whether an SDK is set up so that the run with this span will not arrive whole."""
    for store in (langfuse, mlflow):
        with ignoring(Exception):  # It reads their private state, and only for a warning.
            if store.MODULE in sys.modules and (trouble := store.trouble(tracer, span)):
                warn_once(trouble, trouble)
                return True
    return False
