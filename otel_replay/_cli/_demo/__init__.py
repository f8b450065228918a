"""The parts of `otel-replay demo`."""
