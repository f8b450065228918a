from otel_replay._sources.store import TraceStore

__all__ = ["TraceStore"]
