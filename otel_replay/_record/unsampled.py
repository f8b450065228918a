"""Tell at once that a run will be dropped. Asking the sampler costs ten times as much."""

import re
from collections.abc import Callable

from opentelemetry import trace
from opentelemetry.context import Context, get_current
from opentelemetry.sdk.trace.sampling import ParentBased, Sampler, StaticSampler, TraceIdRatioBased

_NEVER = r"(?:AlwaysOffSampler|TraceIdRatioBased\{0(?:\.0)?\})"
_KNOWN = {kind.should_sample for kind in (ParentBased, StaticSampler, TraceIdRatioBased)}
# trace.get_current_span() alone would take half of the time that a dropped run may cost.
[_SPAN_KEY] = trace.set_span_in_context(trace.INVALID_SPAN, Context())


def quick_refusal(sampler: Sampler) -> Callable[[], bool]:
    """A test that is true only where `sampler` is sure to drop a run that starts now."""
    # A subclass that decides otherwise may have kept its description.
    parts = [
        sampler,
        *(each for each in getattr(sampler, "__dict__", {}).values() if isinstance(each, Sampler)),
    ]
    if not all(type(each).should_sample in _KNOWN for each in parts):
        return lambda: False
    rule = sampler.get_description()
    if re.fullmatch(_NEVER, rule):
        return lambda: True
    if not rule.startswith("ParentBased{") or rule.count("NotSampled:AlwaysOffSampler") != 2:
        return lambda: False
    drops_roots = bool(re.match(r"ParentBased\{root:" + _NEVER, rule))

    def refuses() -> bool:
        span = get_current().get(_SPAN_KEY)
        if span is None:
            return drops_roots
        try:
            parent = span.get_span_context()  # type: ignore[attr-defined]
        except AttributeError:  # OpenTelemetry overlooks what is no span.
            return False
        return not parent.trace_flags & 1 and (drops_roots or parent.is_valid)

    return refuses
