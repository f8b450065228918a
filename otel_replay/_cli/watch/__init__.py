"""`--watch`: log lines that are added after the run, with no edit to the code."""
