"""Langfuse, whose SDK exports only the spans that a filter accepts."""

from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import Tracer

from otel_replay._core import spans as names
from otel_replay._integrations.neighbours.otel_sdk import processors_of
from otel_replay._integrations.neighbours.reporting import report, reports
from otel_replay._integrations.stores.prompts import fetches_prompt
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import PROCESS

MODULE = "langfuse"
_CLIENT = "langfuse._client.client:Langfuse"
_RESOURCES = "langfuse._client.resource_manager:LangfuseResourceManager"


def labels(agent: str) -> dict[str, Any]:
    """The default filter accepts a span that has any `gen_ai.` attribute."""
    return {"gen_ai.agent.name": agent}


def trouble(tracer: Tracer, span: Any) -> str:
    theirs = [each for each in processors_of(tracer) if hasattr(each, "_should_export_span")]
    if not theirs or any(_keeps_parts(each, span) for each in theirs):
        return ""
    return (
        "cannot get whole tapes to Langfuse: its filter drops the spans that carry them. Have "
        "should_export_span return True where span.instrumentation_scope.name is 'otel_replay'."
    )


def _keeps_parts(processor: Any, run: Any) -> bool:
    scope = run.instrumentation_scope
    attributes = labels(run.attributes["gen_ai.agent.name"]) | {names.PART: ""}
    part = ReadableSpan(
        names.PART_SPAN_NAME,
        run.context,
        run.context,
        run.resource,
        attributes,
        instrumentation_scope=scope,
    )
    return bool(processor._should_export_span(part))


def _auth_check(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    return True if PROCESS.for_replay else report(real, *args, **kwargs)


INTEGRATIONS = [
    Integration(
        MODULE,
        [reports(f"{_RESOURCES}.{name}", optional=True) for name in ("add_score_task", "flush")],
        versions="langfuse>=3,<6",
        private=["langfuse._client.span_processor:LangfuseSpanProcessor._should_export_span?"],
        common_name=True,
    ),
    Integration(
        "langfuse._client.client",
        [
            fetches_prompt(
                f"{_CLIENT}.get_prompt",
                "langfuse.model:TextPromptClient",
                "langfuse.model:ChatPromptClient",
            ),
            Target(f"{_CLIENT}.auth_check", _auth_check, "kept off the tape", always=True),
        ],
        in_format_1=False,
    ),
]
