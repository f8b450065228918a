"""python -m benchmarks: prints its findings as Markdown. docs/performance.md gives the method."""

import argparse
import importlib
import sys
import time

from benchmarks.bench import Bench, machine, targets_table

PARTS = (
    "short",
    "calls",
    "size",
    "replay",
    "streams",
    "statements",
    "reads",
    "threads",
    "large",
    "decorators",
    "imports",
    "memory",
)
ON_REQUEST = ("load", "correctness")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help=f"{', '.join(PARTS)} (the default is all of those); {', '.join(ON_REQUEST)}",
    )
    parser.add_argument("--quick", action="store_true", help="fewer rounds and smaller runs")
    parser.add_argument("--rounds", type=int, help="how often to repeat each timing")
    parser.add_argument("--no-peers", action="store_true", help="only otel-replay and baselines")
    parser.add_argument("--profile", action="store_true", help="also show where our share goes")
    parser.add_argument("--runs", type=int, default=10_000, help="for load (default: 10000)")
    parser.add_argument("--in-flight", type=int, default=200, help="for load (default: 200)")
    parser.add_argument("--no-database", action="store_true", help="for load: no PostgreSQL")
    options = parser.parse_args()
    if unknown := set(options.names) - {*PARTS, *ON_REQUEST}:
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
    if options.runs < 10 or options.in_flight < 3 or (options.rounds or 1) < 1:
        parser.error("--runs takes at least 10, --in-flight at least 3, and --rounds at least 1")
    print(machine(), end="\n\n", flush=True)
    targets = []
    for name in options.names or PARTS:
        start = time.monotonic()
        with Bench(
            quick=options.quick,
            with_peers=not options.no_peers,
            profile=options.profile,
            rounds=options.rounds,
        ) as bench:
            load = options.runs, options.in_flight, not options.no_database
            part = importlib.import_module(f"benchmarks.parts.{name}")
            part.run(bench, *(load if name == "load" else ()))
        print(*bench.sections, sep="\n\n", end="\n\n", flush=True)
        print(f"{name} took {time.monotonic() - start:.0f} s\n", file=sys.stderr)
        targets += bench.targets
    if targets:
        print(targets_table(targets))


if __name__ == "__main__":
    main()
