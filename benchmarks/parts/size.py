"""The attribute text of a run, against the compressed size of what was said in it."""

from typing import Any

from benchmarks.bench import Bench, size
from benchmarks.contenders import ENCRYPTED, NO_PROCESSOR, OURS

_SHAPES = {
    "trimmed": "history trimmed from the front",
    "time": "the time in the system prompt",
    "interleaved": "two conversations interleaved",
    "tool": "each question from a tool",
}


def run(bench: Bench) -> None:
    recorders = {name: bench.start(name) for name in (OURS, ENCRYPTED)}
    replayer = bench.start(NO_PROCESSOR)
    weights: dict[str, Any] = {}

    def weigh(what: str, steps: int, shape: str = "growing", contender: str = OURS) -> Any:
        folder, recorder = bench.folder(), recorders[contender]
        result = recorder.call("workloads.conversation:save", folder, steps, shape, False)
        if contender == OURS:  # A small tape counts only if it is whole.
            replayed = replayer.call("workloads.conversation:replay", folder, steps, {})
            assert replayed["result"] == result, f"{what} did not replay"
        weight = weights[what] = recorder.call("workloads.conversation:weigh")
        weight["total"] = sum(weight["text"].values())
        weight["ratio"] = weight["total"] / weight["zstd"]
        return weight

    def check(what: str, limit: float, weight: Any) -> None:
        detail = f"{size(weight['total'])} against {size(weight['zstd'])}"
        bench.at_most(f"Attribute text over zstd, {what}", weight["ratio"], limit, "x", detail)

    for steps in (50, 200):
        check(f"{steps} steps", 2.5, weigh(f"{steps} steps", steps))
    repeats = "200 steps, sections that come again"
    check(repeats, 3, weigh(repeats, 200, "manual"))
    weigh("50 steps, encrypted", 50, contender=ENCRYPTED)
    steps = 50 if bench.quick else 200
    for shape, description in _SHAPES.items():
        weight = weigh(f"{steps} steps, {description}", steps, shape)
        if shape != "tool":
            check(description, 4, weight)
    few, many = (20, 200) if bench.quick else (50, 500)
    small, large = (weights.get(f"{n} steps") or weigh(f"{n} steps", n) for n in (few, many))
    growth = large["total"] / small["total"]
    bench.at_most(f"Attribute text, {many} steps over {few}", growth, 12, "x")
    bench.table(
        "Size of a run",
        ["Conversation", "Attribute text", "Spans", "zstd of the distinct text", "Ratio"],
        [
            (what, size(each["total"]), each["spans"], size(each["zstd"]), f"{each['ratio']:.2f}")
            for what, each in weights.items()
        ],
    )
    if bench.profile:
        text = sorted(weights["200 steps"]["text"].items(), key=lambda item: -item[1])
        rows = [(f"`{key}`", f"{count / 200:.0f}") for key, count in text if count >= 200]
        bench.table("Attribute text per step, at 200 steps", ["Attribute", "Bytes"], rows)
