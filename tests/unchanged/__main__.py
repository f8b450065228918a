"""Runs CPython's and AnyIO's own tests with recording on, and reports what only then fails.

python -m tests.unchanged [test_threading anyio/test_to_thread ...]

It needs Linux: the tests run in a network namespace that has loopback and nothing else.
"""

import argparse
import importlib.metadata
import json
import os
import signal
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = HERE.parents[1] / ".cache" / "unchanged"
MODES = ("without", "outside", "inside")
CPYTHON = (
    *("asyncio", "threading", "queue", "concurrent_futures", "random", "time", "datetime"),
    *("fileio", "file", "glob", "os", "pathlib", "posixpath", "shutil", "subprocess", "tempfile"),
)
ANYIO_NEEDS = ("psutil", "pytest-mock", "pytest-timeout")
# These look up or contact other hosts. CPython marks such tests as needing the "network" resource.
ONLY_THIS_HOST = ("-m", "not network", "-k", "not getaddrinfo_context and not trio")
LOOPBACK_ONLY = ("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
BAD = ("failed", "hung")


def cpython_modules(folder):
    for name in (f"test_{each}" for each in CPYTHON):
        if (folder / name).is_dir():
            for file in sorted((folder / name).glob("test_*.py")):
                if "windows" not in file.stem:
                    yield f"{name}/{file.stem}", "cpython", [f"test.{name}.{file.stem}"]
        elif (folder / f"{name}.py").exists():
            yield name, "cpython", [f"test.{name}"]
        else:
            print(f"NOT RUN: {name} is missing from {folder}.")


def anyio_source():
    """The source distribution of the installed version, with what its tests need beside it."""
    version = importlib.metadata.version("anyio")
    source = CACHE / f"anyio-{version}"
    if not source.exists():
        pip, name = [sys.executable, "-m", "pip", "-q"], f"anyio=={version}"
        subprocess.check_call([*pip, "install", "--no-deps", "-t", CACHE / "needs", *ANYIO_NEEDS])
        download = ["download", "--no-deps", "--no-binary", "anyio", "-d", CACHE, name]
        subprocess.check_call([*pip, *download])
        with tarfile.open(CACHE / f"{source.name}.tar.gz") as archive:
            archive.extractall(CACHE, filter="data")
    return source


def anyio_modules(source):
    for file in sorted(source.glob("tests/**/test_*.py")):
        yield f"anyio/{file.stem}", "anyio", [*ONLY_THIS_HOST, str(file)]


def run(project, arguments, mode, only=()):
    """By test, its outcome and a text. After a hang or a crash, a new process takes the rest."""
    found = {}
    environment = {name: value for name, value in os.environ.items() if "OTEL_" not in name}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    paths = filter(None, [os.environ.get("PYTHONPATH"), str(CACHE / "needs")])
    environment["PYTHONPATH"] = os.pathsep.join(paths)
    with tempfile.TemporaryDirectory() as folder:
        results, errors = Path(folder, "results"), Path(folder, "errors")
        while True:
            order = {"project": project, "arguments": arguments, "mode": mode, "only": list(only)}
            results.write_text("")
            with errors.open("w") as output:
                process = subprocess.Popen(
                    [*LOOPBACK_ONLY, sys.executable, HERE / "worker.py"],
                    stdin=subprocess.PIPE,
                    text=True,
                    cwd=folder,
                    env=environment,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            process.communicate(json.dumps(order | {"results": str(results), "done": list(found)}))
            with suppress(ProcessLookupError):  # The children of a test that hung.
                os.killpg(process.pid, signal.SIGKILL)
            lines = [json.loads(line) for line in results.read_text().splitlines()]
            found |= {name: (outcome, text) for name, outcome, text in lines}
            said = errors.read_text(errors="replace")[-4000:]
            if not (lines and lines[-1][1] == "hung"):
                return found | ({"the process": ("failed", said)} if process.returncode else {})
            found[lines[-1][0]] = "hung", said


def compare(module, modes):
    """Counts by mode, and the new failures. Many tests are timed, so each is tried twice."""
    name, project, arguments = module
    found = {mode: run(project, arguments, mode) for mode in modes}
    counts = Counter((mode, outcome) for mode in modes for outcome, _ in found[mode].values())
    expected = {test for test, (outcome, _) in found.get("without", {}).items() if outcome in BAD}
    new = []
    for mode in (each for each in modes if each != "without"):
        bad = {test for test, (outcome, _) in found[mode].items() if outcome in BAD} - expected
        if not bad:
            continue
        again, without = (run(project, arguments, each, bad) for each in (mode, "without"))
        for test in sorted(bad):
            if without.get(test, [""])[0] in BAD:
                continue
            outcome, text = found[mode][test]
            repeats = test not in again or again[test][0] in BAD
            counts[mode, "new" if repeats else "new once"] += 1
            label = "NEW" if repeats else "ONLY ONCE"
            new.append(f"{label}, {mode} a run: {test} {outcome}\n{text[-1500:]}")
    print(f"{name}: {len(found[modes[-1]])} tests", *new, sep="\n", flush=True)
    return project, counts


def main():
    parser = argparse.ArgumentParser("python -m tests.unchanged", description=__doc__)
    parser.add_argument("names", nargs="*", help="only the modules whose names begin so")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--jobs", type=int, default=4, help="modules side by side")
    options = parser.parse_args()
    names = tuple(options.names) or ("",)
    modules = list(cpython_modules(Path(sysconfig.get_path("stdlib"), "test")))
    if any(not name.startswith("test_") for name in names):
        modules += anyio_modules(anyio_source())
    if not (modules := [each for each in modules if each[0].startswith(names)]):
        parser.error(f"no module's name begins with {' or '.join(names)}")
    totals = {"cpython": Counter(), "anyio": Counter()}
    with ThreadPoolExecutor(options.jobs) as pool:
        for project, counts in pool.map(lambda each: compare(each, options.modes), modules):
            totals[project] += counts
    for project, counts in totals.items():
        for mode in options.modes if counts else ():
            print(project, mode, {what: n for (each, what), n in counts.items() if each == mode})
    return any(counts[mode, "new"] for counts in totals.values() for mode in MODES)


if __name__ == "__main__":
    sys.exit(main())
