"""Frameworks write spans of their own to the application's provider, and we do not touch those."""

from importlib.metadata import entry_points

from otel_replay._patch.installed import version_of

WARNING = (
    "Frameworks and instrumentations write spans of their own once a tracer provider is set. "
    "Those can hold prompts, tool arguments and keys in the clear: otel-replay redacts and "
    "encrypts only its own."
)
_ANY_OTHER = (
    "Look at one real trace in your store, and drop what it must not hold in the collector."
)
_SWITCHES = {
    "agent-framework-core": "leave ENABLE_SENSITIVE_DATA unset",
    "anthropic": "leave ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE unset",
    "autogen-core": "set AUTOGEN_DISABLE_RUNTIME_TRACING=true",
    "google-adk": "set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=false",
    "haystack-ai": "leave HAYSTACK_CONTENT_TRACING_ENABLED unset",
    "langsmith": "leave LANGSMITH_OTEL_ENABLED unset",
    "litellm": "with its otel callback, set litellm.turn_off_message_logging = True",
    "openinference-instrumentation": (
        "set OPENINFERENCE_HIDE_INPUTS=true and OPENINFERENCE_HIDE_OUTPUTS=true"
    ),
    "pydantic-ai-slim": "if you instrument it, pass InstrumentationSettings(include_content=False)",
    "strands-agents": "add gen_ai_unredacted_attributes= to OTEL_SEMCONV_STABILITY_OPT_IN",
}


def switches() -> dict[str, str]:
    """For each that is installed, how to keep content off its spans."""
    return {name: switch for name, switch in _SWITCHES.items() if version_of(name)}


def writers() -> list[str]:
    """The installed packages that are known to write spans: those above, and instrumentations."""
    found = entry_points(group="opentelemetry_instrumentor")
    return sorted({*switches(), *(each.dist.name for each in found if each.dist)} - {"otel-replay"})


def cure() -> str:
    return " ".join([*(f"{name}: {switch}." for name, switch in switches().items()), _ANY_OTHER])
