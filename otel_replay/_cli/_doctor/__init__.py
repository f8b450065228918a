"""The parts of `otel-replay doctor`."""
