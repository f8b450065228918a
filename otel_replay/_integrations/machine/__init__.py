"""What a run does with its own machine: files, processes and environment variables.

Reading is a *look*: it is on the tape, but takes no turn, and either side may lack it. Writing
and starting a process are calls like any other. docs/reference/files.md has the rules.
"""
