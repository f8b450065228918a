"""Events, tapes, values and matching: no I/O and no OpenTelemetry."""
