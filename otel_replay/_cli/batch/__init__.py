"""Replays many runs with one command.

`gathering` finds the runs. `workers` hands each to a `worker` process, which imports the
application once and forks for every run. `results` and `junit` report how they went.
"""
