"""Each part has a `run(bench)` that adds its tables and targets."""
