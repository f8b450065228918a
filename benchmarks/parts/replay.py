"""Loading and replaying a long conversation, in another process than the one that recorded it."""

from pathlib import Path
from statistics import median

from benchmarks.bench import Bench, Target, size, spread
from benchmarks.contenders import NO_PROCESSOR, NO_TRACING, OURS, REWIND

SAVE, REPLAY = "workloads.conversation:save", "workloads.conversation:replay"
_REWIND_MODES = ("strict", "ordered", "parallel")


def run(bench: Bench) -> None:
    steps = 50 if bench.quick else 200
    times: dict[str, list[float]] = {}
    walks: dict[str, list[float]] = {}
    stored, plans = {}, []
    for name in (OURS, *bench.peers):
        folder = bench.folder()
        result = bench.start(name).call(SAVE, folder, steps)
        worker = bench.start(NO_PROCESSOR if name == OURS else name)
        modes = {f"{name}, {mode}": {"match": mode} for mode in _REWIND_MODES}
        for label, options in (modes if name == REWIND else {name: {}}).items():
            plans.append((label, worker, (folder, steps, options), result))
            stored[label] = sum(f.stat().st_size for f in Path(folder).rglob("*") if f.is_file())
    calls = bench.served()["calls"]
    for turn in range(1 + bench.rounds(5, 2)):
        for label, worker, arguments, result in plans:
            if turn > 2 and not label.startswith((OURS, REWIND)):
                continue
            replayed = worker.call(REPLAY, *arguments)
            assert replayed["result"] == result, f"{label} replayed to another result"
            if turn:  # The first pays for imports.
                times.setdefault(label, []).append(replayed["cpu"])
                walks.setdefault(label, []).append(replayed["walk"])
    assert bench.served()["calls"] == calls, "a replay called the model"
    canned = bench.start(NO_TRACING)
    alone = [canned.call("workloads.conversation:without_server", steps) for _ in range(3)]
    bench.table(
        f"Load and replay, {steps} steps, in CPU seconds",
        ["", "Median (quartiles)", "Of that, the SDK's walk", "On disk"],
        [
            *(
                (label, spread(times[label]), f"{median(walks[label]):.2f}", size(stored[label]))
                for label in times
            ),
            ("the SDK alone, on canned answers", spread(alone), "", ""),
        ],
    )
    what, ours = f"Load and replay, {steps} steps", median(times[OURS])
    if REWIND in bench.peers:
        best = min(median(times[label]) for label in times if label.startswith(REWIND))
        detail = f"{ours:.2f} s against {best:.2f} s"
        bench.at_most(f"{what}, over agent-rewind's best", ours / best, 1, "x", detail)
    else:
        bench.targets.append(Target(what, f"{ours:.2f} s", "under agent-rewind's best", None))
    _, worker, arguments, _ = plans[0]
    baseline = ("workloads.conversation:without_server", steps)
    bench.profile_share("step", steps, (worker, REPLAY, *arguments), (canned, *baseline))
