"""The places where nondeterminism enters a run. None of them knows which mode it is in."""
