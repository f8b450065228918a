from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_replay import FileSpanExporter, ReplaySpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(FileSpanExporter("tape.jsonl")))
provider.add_span_processor(ReplaySpanProcessor())
trace.set_tracer_provider(provider)
