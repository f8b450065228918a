"""A sampler that keeps runs. Head sampling would drop a tape before anyone knows it matters."""

from collections.abc import Sequence

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace.sampling import Decision, Sampler, SamplingResult
from opentelemetry.util.types import Attributes

from otel_replay._core.spans import ENTRY
from otel_replay._run import FLOW


class ReplaySampler(Sampler):
    """Keeps every run and the spans inside it, and leaves all other traffic to `others`."""

    def __init__(self, others: Sampler) -> None:
        self._others = others

    def should_sample(
        self,
        parent_context: Context | None,
        trace_id: int,
        name: str,
        kind: trace.SpanKind | None = None,
        attributes: Attributes = None,
        links: Sequence[trace.Link] | None = None,
        trace_state: trace.TraceState | None = None,
    ) -> SamplingResult:
        flow = FLOW.get()
        if (flow is not None and flow.run.active) or (attributes and ENTRY in attributes):
            parent = trace.get_current_span(parent_context).get_span_context()
            state = parent.trace_state if parent.is_valid else None
            return SamplingResult(Decision.RECORD_AND_SAMPLE, attributes, state)
        return self._others.should_sample(
            parent_context, trace_id, name, kind, attributes, links, trace_state
        )

    def get_description(self) -> str:
        return f"ReplaySampler{{{self._others.get_description()}}}"
