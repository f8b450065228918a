"""An otel-replay plug-in for acme. docs/extending.md goes through it."""
