"""Each library on the same small agents: what comes back, what is noticed, what gets out."""

import sys
from collections import Counter
from typing import Any

from benchmarks.bench import Bench
from benchmarks.contenders import NO_PROCESSOR, OURS, REWIND
from benchmarks.worker import Worker

_TITLES = {
    "same": "Does the replay give the recorded result?",
    "noticed": "Does the replay fail when the code has changed?",
    "live": "Is the world left alone during the replay?",
    "hidden": "Is the secret kept out of what is stored, with default settings?",
}
# A library is tried in each of these ways, and the best counts.
_MODES: dict[str, list[dict[str, Any]]] = {
    REWIND: [{"match": "strict"}, {"match": "parallel"}],
    "vcrpy": [{"match_on": ["method", "uri", "body"]}, {}],
    "agenttape": [{"snapshot": True}, {}],
}
_BEST_FIRST = ["yes", "no, raises", "no, warns", "no, silently"]


def run(bench: Bench) -> None:
    bench.url = bench.enter_context(Worker()).call("correctness.world:start")
    names = [OURS, *bench.peers]
    columns = []
    for name in names:
        recorder, replayer = (
            bench.start(each, first="correctness.guard:install")
            for each in (name, NO_PROCESSOR if name == OURS else name)
        )
        cases = recorder.call("correctness.trial:describe")
        cells = []
        for number, (title, expect, trials) in enumerate(cases):
            label = f"{name}: {title}"
            count = min(trials, 2) if bench.quick else trials
            tapes = [_record(bench, recorder, number) for _ in range(count)]
            if expect == "hidden":
                cells.append(replayer.call("correctness.trial:secrecy", tapes[0][0]))
                continue
            by_mode = [
                [_judge(bench, replayer, label, number, expect, mode, *tape) for tape in tapes]
                for mode in _MODES.get(name, [{}])
            ]
            cells.append(_cell(min(by_mode, key=lambda found: sum(map(_BEST_FIRST.index, found)))))
        columns.append(cells)
        for worker in (recorder, replayer):
            assert not (hosts := worker.call("correctness.guard:refused")), f"{name} tried {hosts}"
    for expect, title in _TITLES.items():
        rows = zip(cases, *columns, strict=True)
        found = [(case[0], *cells) for case, *cells in rows if case[1] == expect]
        bench.table(title, ["", *names], found)


def _record(bench: Bench, recorder: Worker, number: int) -> tuple[str, Any]:
    folder = bench.folder()
    return folder, recorder.call("correctness.trial:record", number, folder)


def _judge(
    bench: Bench,
    replayer: Worker,
    label: str,
    number: int,
    expect: str,
    mode: dict[str, Any],
    folder: str,
    recorded: Any,
) -> str:
    calls = bench.served()["calls"]
    replayed = replayer.call("correctness.trial:replay", number, folder, mode)
    live = bench.served()["calls"] > calls or replayed["effects"]
    same = replayed["outcome"] == recorded["outcome"]
    if bench.profile:
        print(f"{label} {mode}\n  {recorded}\n  {replayed}", file=sys.stderr)
    if {"same": same and not live, "noticed": replayed["raised"], "live": not live}[expect]:
        return "yes"
    if replayed["raised"] and not same:
        return "no, raises"
    return "no, warns" if replayed["warned"] or recorded["warned"] else "no, silently"


def _cell(verdicts: list[str]) -> str:
    counts = Counter(verdicts)
    if len(verdicts) == 1:
        return verdicts[0]
    return "; ".join(f"{each} ({counts[each]})" for each in _BEST_FIRST if counts[each])
