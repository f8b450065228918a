"""What a replay and the commands change in their own process, so that it touches nothing.

Nothing here records. `machine/` puts a run's files, subprocesses and variables on the tape.
"""
