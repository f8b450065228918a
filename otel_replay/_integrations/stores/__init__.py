"""The SDKs of trace stores, each of which does something of its own to spans.

`_sources` reads from those stores. These files see that a tape gets there whole.
"""

import sys
from collections import deque
from typing import Any
from weakref import ref

from opentelemetry.trace import Span, Tracer

from otel_replay._core.errors import ignoring
from otel_replay._integrations.stores import langfuse, logfire, mlflow, phoenix
from otel_replay._run.log import warn_once
from otel_replay._run.signals import PerRun

_MODULES = frozenset(store.MODULE for store in (langfuse, logfire, mlflow, phoenix))
# How their instrumentations mark the span of a model call. MLflow's values are JSON.
_TYPE_KEYS = ("langfuse.observation.type", "mlflow.spanType", "openinference.span.kind")
_MODEL_TYPES = ("generation", "embedding", "llm", "chat_model")
_latest: PerRun[deque[ref[Any]]] = PerRun()
"""For each run, the last spans that others have started in it."""


class _Labelling:
    """A tracer that gives each span these attributes from its start."""

    def __init__(self, tracer: Tracer, labels: dict[str, Any]) -> None:
        self._tracer, self._labels = tracer, labels

    def start_span(self, *args: Any, **kwargs: Any) -> Span:
        kwargs["attributes"] = {**self._labels, **(kwargs.get("attributes") or {})}
        return self._tracer.start_span(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tracer, name)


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


def see(run: object, span: Any) -> None:
    if not sys.modules.keys().isdisjoint(_MODULES) and (
        getattr(span.instrumentation_scope, "name", "") != "otel_replay"
    ):
        _latest.setdefault(run, deque(maxlen=32)).append(ref(span))


def counts_tokens(run: object) -> bool:
    """Whether a store's own span for a model call is open. The store would add our counts to it."""
    spans: Any = (each() for each in tuple(_latest.get(run, ())))
    return any(span and span.is_recording() and _is_of_a_model(span.attributes) for span in spans)


def _is_of_a_model(attributes: Any) -> bool:
    types = (str(attributes.get(key)).strip('"').lower() for key in _TYPE_KEYS)
    return "gen_ai.request.model" in attributes or any(each in _MODEL_TYPES for each in types)
