"""Seeded random concurrent programs, as trees of steps, and one-step changes to them."""

import random
from dataclasses import dataclass, field, replace
from itertools import count

SHARED_LEAVES = ["call"] * 4 + ["http", "stream", "sleep", "clock", "random", "uuid", "failing"]
LEAVES = {
    "async": [*SHARED_LEAVES, "tick", "blocking_call", "generator", "slow_cleanup"],
    "sync": [*SHARED_LEAVES, "generator", "blocking_work"],
}
# For each kind of code: its combinators, and the kind of code in their branches.
COMBINATORS = {
    "async": {
        **dict.fromkeys(["gather", "task_group", "as_completed", "wait", "wait_first"], "async"),
        **dict.fromkeys(["wait_for", "timeout", "cancel", "shield", "poll"], "async"),
        **dict.fromkeys(["queue", "lock", "semaphore", "event"], "async"),
        **dict.fromkeys(["anyio_group", "anyio_deadline", "anyio_race"], "async"),
        **dict.fromkeys(["to_thread", "executor", "anyio_thread"], "sync"),
    },
    "sync": {
        **dict.fromkeys(["pool_map", "pool_as_completed", "pool_wait", "shared_pool"], "sync"),
        **dict.fromkeys(["threads", "result_timeout", "thread_queue", "thread_semaphore"], "sync"),
        **dict.fromkeys(["thread_lock", "thread_rlock", "simple_queue"], "sync"),
        "own_loop": "async",
    },
}
THREADED = {kind for each in COMBINATORS.values() for kind in each if each[kind] == "sync"}
TIMED = {"sleep", "wait_for", "timeout", "anyio_deadline"}
CALLS = {"call", "blocking_call", "http", "failing", "slow_cleanup"}
READS = {"clock", "random", "uuid"}


@dataclass(frozen=True)
class Step:
    id: int
    kind: str
    seconds: float = 0.0
    branches: tuple = field(default=())
    argument: int = 0

    def walk(self):
        yield self
        for branch in self.branches:
            for step in branch:
                yield from step.walk()


def program(seed, threads):
    """A root step whose kind is "async" or "sync". With `threads` it starts one, else none."""
    rng, ids = random.Random(seed), count(1)

    def block(mode, depth):
        return tuple(step(mode, depth) for _ in range(rng.randint(1, 2)))

    def step(mode, depth):
        seconds = round(rng.uniform(0.0005, 0.006), 4)
        if rng.random() >= (1.0, 0.4, 0.15, 0.0)[depth]:
            return Step(next(ids), rng.choice(LEAVES[mode]), seconds)
        choices = [each for each in COMBINATORS[mode].items() if threads or each[1] == "async"]
        kind, inner = rng.choice(choices)
        branches = tuple(block(inner, depth + 1) for _ in range(rng.randint(2, 3)))
        return Step(next(ids), kind, seconds, branches)

    while True:
        mode = rng.choice(["async", "sync"]) if threads else "async"
        root = Step(0, mode, branches=((*block(mode, 0), Step(next(ids), "call")),))
        if not threads or any(each.kind in THREADED for each in root.walk()):
            return root


def changed(root, seed, finished):
    """The program with one of the steps that ran changed, and a word for the change."""
    rng = random.Random(seed)
    targets = [s for s in root.walk() if s.id in finished and s.kind in TIMED | CALLS | READS]
    target = rng.choice(targets)
    if target.kind in TIMED:
        how, new = "delay", [replace(target, seconds=target.seconds + 60)]
    else:
        # As one step: in a lock's branch a second would wait for the lock, and might never run.
        twice = Step(-target.id, "in_a_row", branches=((target, target),))
        edits = {"removed": [], "repeated": [twice]}
        if target.kind in CALLS:
            edits["argument"] = [replace(target, argument=1)]
        else:
            edits["source"] = [replace(target, kind=min(READS - {target.kind}))]
        how, new = rng.choice(list(edits.items()))

    def rebuilt(step):
        branches = tuple(
            tuple(each for old in branch for each in (new if old is target else [rebuilt(old)]))
            for branch in step.branches
        )
        return replace(step, branches=branches)

    return rebuilt(root), f"{how} {target.kind} {target.id}"
