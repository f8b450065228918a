"""MLflow, which by default traces on a provider of its own, and replaces it as settings change."""

import sys
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import Tracer

from otel_replay._boundaries.off_tape import nothing
from otel_replay._integrations.neighbours.otel_sdk import processors_of
from otel_replay._integrations.neighbours.reporting import reports
from otel_replay._integrations.stores.prompts import fetches_prompt
from otel_replay._patch.declaration import Integration, Target

MODULE = "mlflow.tracing.provider"
_EXPORT = "mlflow.tracing.export.mlflow_v3"
_REGISTRY = "mlflow.tracking._model_registry.fluent"
_SET_UP = (
    "Set MLFLOW_USE_DEFAULT_TRACER_PROVIDER=false, and after MLflow's own set-up call "
    "mlflow.tracing.get_bridged_tracer_provider().add_span_processor(ReplaySpanProcessor())."
)


def trouble(tracer: Tracer, span: Any) -> str:
    theirs = sys.modules[MODULE]
    processors = processors_of(tracer)
    modules = {type(each).__module__.partition(".")[0] for each in processors}
    if modules <= {"otel_replay"}:
        return f"cannot get tapes to MLflow: nothing exports the spans of a run. {_SET_UP}"
    if "mlflow" not in modules:
        return ""
    if theirs.MLFLOW_USE_DEFAULT_TRACER_PROVIDER.get():
        return (
            f"puts each tape in a trace apart from the one that MLflow shows for the run. {_SET_UP}"
        )
    now = trace.get_tracer_provider()
    if isinstance(now, TracerProvider | trace.ProxyTracerProvider) and (
        processors_of(now.get_tracer(__name__)) != processors
    ):
        return (
            f"cannot get tapes to MLflow, which has since replaced its tracer provider. {_SET_UP}"
        )
    if span.is_recording() and "mlflow.traceRequestId" not in span.attributes:
        return (
            "cannot get a tape to MLflow: its SDK drops the spans of a trace that another service "
            "began. Run under mlflow.tracing.set_tracing_context_from_http_request_headers(), or "
            "export to MLflow's /v1/traces with OpenTelemetry's own exporter."
        )
    return ""


def _set_experiment(
    real: Any, /, experiment_name: Any = None, experiment_id: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """It asks the server, and most applications call it as they are imported."""
    entities = sys.modules["mlflow.entities"]
    return entities.Experiment(experiment_id or "0", experiment_name, "", "active")


def _active_span(real: Any, /) -> Any:
    """A replay traces nothing, but the code may count on the span that it had."""
    return real() or sys.modules["mlflow.entities.span"].NoOpSpan()


INTEGRATIONS = [
    Integration(
        "mlflow",
        [
            Target(f"mlflow.{path}", hook, "kept off the tape", always=True, optional=True)
            for path, hook in {
                "tracking.fluent:set_experiment": _set_experiment,
                "tracing.fluent:get_current_active_span": _active_span,
                "tracing.fluent:update_current_trace": nothing,
            }.items()
        ],
        needs=["replay"],
        common_name=True,
    ),
    Integration(
        _EXPORT,
        [reports(f"{_EXPORT}:MlflowV3SpanExporter.export")],
        versions="mlflow>=3,<4",
    ),
    Integration(
        _REGISTRY,
        [
            fetches_prompt(
                f"{_REGISTRY}:load_prompt", "mlflow.entities.model_registry:PromptVersion"
            )
        ],
    ),
]
