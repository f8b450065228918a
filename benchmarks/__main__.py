"""python -m benchmarks: prints its findings as Markdown. docs/performance.md gives the method."""

import argparse
import importlib
import sys
import time

from benchmarks.bench import Bench, machine, targets_table

PARTS = ("calls", "size", "replay", "streams", "reads", "decorators", "imports")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="fewer rounds and smaller runs")
    parser.add_argument("--rounds", type=int, help="how often to repeat each timing")
    parser.add_argument("--no-peers", action="store_true", help="only otel-replay and baselines")
    parser.add_argument("--profile", action="store_true", help="also show where our share goes")
    options = parser.parse_args()
    if unknown := set(options.names) - {*PARTS}:
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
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
            importlib.import_module(f"benchmarks.parts.{name}").run(bench)
        print(*bench.sections, sep="\n\n", end="\n\n", flush=True)
        print(f"{name} took {time.monotonic() - start:.0f} s\n", file=sys.stderr)
        targets += bench.targets
    if targets:
        print(targets_table(targets))


if __name__ == "__main__":
    main()
