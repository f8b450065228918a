"""Runs one module of another project's tests in one mode, and notes how each test ends.

It is started by its path, since AnyIO's tests are a package called `tests` too.
"""

import faulthandler
import json
import signal
import sys
import unittest
from pathlib import Path

HUNG_AFTER = 90


class Session:
    def __init__(self, mode, results, done, only):
        self.done, self.only = set(done), set(only)
        self._file = Path(results).open("a", buffering=1)  # noqa: SIM115
        self.wrap = _call if mode == "without" else _turn_on(inside=mode == "inside")

    def wants(self, name):
        return name not in self.done and (not self.only or name in self.only)

    def run(self, name, test):
        """`test` gives an outcome and a text. If it never returns, "hung" stays its last word."""
        self._note(name, "hung", "")
        faulthandler.dump_traceback_later(HUNG_AFTER, exit=True, file=sys.__stderr__)
        outcome, text = self.wrap(test)
        faulthandler.cancel_dump_traceback_later()
        self._note(name, outcome, text)

    def _note(self, *fields):
        self._file.write(json.dumps(fields) + "\n")


def _call(test):
    return test()


def _turn_on(inside):
    from opentelemetry import trace
    from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

    from otel_replay import ReplaySpanProcessor, replayable

    ended = []

    class Runs(SpanProcessor):
        def on_end(self, span):
            if span.name.startswith("invoke_agent"):
                ended.append(span.name)

    provider = TracerProvider()
    provider.add_span_processor(Runs())
    trace.set_tracer_provider(provider)
    provider.add_span_processor(ReplaySpanProcessor(app_packages=["test", "tests"]))
    entry = replayable(_call, skip=["test"])

    def in_a_run(test):
        ended.clear()
        result = entry(test)
        return result if ended else ("failed", "The test did not run inside a run.")

    return in_a_run if inside else _call


def _cases(suite):
    for each in suite:
        yield from _cases(each) if isinstance(each, unittest.TestSuite) else [each]


def run_cpython(session, module):
    from test import support

    support.use_resources = []  # Above all, not "network".

    def watch(case):
        def test(run=case.run):
            result = unittest.TestResult()
            run(result)
            if problems := result.errors + result.failures:
                return "failed", problems[0][1]
            return "skipped" if result.skipped else "passed", ""

        case.run = lambda _: session.run(case.id(), test)
        return case

    cases = {each.id(): each for each in _cases(unittest.TestLoader().loadTestsFromName(module))}
    suite = unittest.TestSuite(watch(case) for name, case in cases.items() if session.wants(name))
    result = suite.run(unittest.TestResult())
    for fixture, text in result.errors:
        session.run(fixture.id(), lambda text=text: ("failed", text))


def run_anyio(session, *arguments):
    import pytest
    from _pytest.runner import runtestprotocol

    class Plugin:
        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(self, items):
            items[:] = [each for each in items if session.wants(each.nodeid)]

        def pytest_collectreport(self, report):
            if report.failed:
                session.run(report.nodeid, lambda: ("failed", report.longreprtext))

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_protocol(self, item, nextitem):
            def test():
                reports = runtestprotocol(item, log=False, nextitem=nextitem)
                if failed := [each for each in reports if each.failed]:
                    return "failed", failed[0].longreprtext
                return "skipped" if any(each.skipped for each in reports) else "passed", ""

            session.run(item.nodeid, test)
            return True

    quiet = ["-q", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
    if pytest.main([*quiet, *arguments], [Plugin()]) in (3, 4):  # It could not run at all.
        sys.exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    order = json.load(sys.stdin)
    run = {"cpython": run_cpython, "anyio": run_anyio}[order.pop("project")]
    arguments = order.pop("arguments")
    run(Session(**order), *arguments)
