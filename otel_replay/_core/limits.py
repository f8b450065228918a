"""What a reader accepts from a tape, which is untrusted input. All are far above real use."""

MAX_SPANS = 200_000
"""Spans in one trace."""

MAX_JOURNAL_BYTES = 256 * 2**20
"""A run's journal after decompression, and so also any one body."""

MAX_EXPANDED_BYTES = 32 * 2**30
"""All of a run's inputs with their shared parts written out. They are never held together."""

MAX_EVENTS = 1_000_000
"""Calls, reads and stream chunks in one run."""

MAX_NESTING = 100
"""Levels of containers in one value."""

MAX_VALUES = 8_000_000
"""JSON values in a run's journal, counted by their separators."""
