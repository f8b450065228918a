"""Processors come and go, others replace our patches, and the process is left as it was."""

AGENT = """
    import copyreg, datetime, os, random, socket, subprocess, tempfile, time, uuid
    from random import gauss
    from time import monotonic

    import httpx, time_machine
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from otel_replay import FileSpanExporter, ReplaySpanProcessor, load, replayable, tool

    def wait(clock=time.perf_counter): ...

    def state():
        holders = [time, random, os, uuid, socket, time_machine, datetime.datetime, datetime.date]
        holders += [random.Random, socket.socket, subprocess.Popen, httpx.HTTPTransport]
        found = {f"{each.__name__}.{k}": v for each in holders for k, v in vars(each).items()}
        return found | {"gauss": gauss, "monotonic": monotonic, "default": wait.__defaults__[0]}

    def changed(before):
        now = state()
        return sorted(k for k in {*now, *before} if now.get(k, state) is not before.get(k, state))

    def start(file, **options):
        provider = TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter(file)))
        processor = ReplaySpanProcessor(tracer_provider=provider, **options)
        provider.add_span_processor(processor)
        return processor

    def runs(file):
        return os.path.exists(file) and open(file).read().count('"invoke_agent run"')

    during = lambda: None

    @replayable
    def run():
        during()
        return time.time(), monotonic(), random.random(), gauss()
"""


def python(app, script):
    done = app.write(AGENT).python(f"\n        import agent, json; from agent import *{script}")
    assert done.code == 0, done.err
    return done


def test_the_last_shutdown_undoes_everything_each_time(app):
    done = python(app, """
        before, table = state(), dict(copyreg.dispatch_table)
        for _ in range(2):
            processor = start("tape.jsonl", instrument_httpx=True)
            patched = changed(before)
            run()
            processor.shutdown()
            processor.shutdown()
            assert changed(before) == [], changed(before)
        assert copyreg.dispatch_table == table
        # These two tell whether the C functions are time-machine's.
        try:
            time_machine.escape_hatch.time.time()
        except ValueError:
            time_machine.traveller_stack.append(time_machine.Traveller(0, None, False))
            print(json.dumps([patched, time.time() > 0, runs("tape.jsonl")]))
    """)  # fmt: skip
    patched, *rest = done.json
    assert {"gauss", "monotonic", "default", "HTTPTransport.handle_request"} <= set(patched)
    assert rest == [True, 2]


def test_processors_may_be_shut_down_in_any_order(app):
    python(app, """
        before = state()
        for order in ("ab", "ba"):
            both = {name: start(order + name) for name in "ab"}
            both[order[0]].shutdown()
            run()
            both[order[1]].shutdown()
            run()
            assert [runs(order + name) for name in order] == [0, 1], order
            assert len(load(order + order[1]).reads) == 4
            assert changed(before) == []
    """)  # fmt: skip


def test_a_processor_that_hides_less_does_not_take_over(app):
    python(app, """
        start("plain")
        start("strict", redact_fields=["salary"]).shutdown()
        run()
        assert not runs("plain") and not runs("strict")
    """)  # fmt: skip


def test_a_run_that_is_open_at_shutdown_is_recorded_to_its_end(app):
    done = python(app, """
        before = state()
        agent.during = start("tape.jsonl").shutdown
        print(json.dumps(run()))
        assert changed(before) == []
    """)  # fmt: skip
    assert app.replay().reproduced == done.json


def test_the_processor_starts_among_mocks(app):
    done = python(app, """
        from contextlib import ExitStack
        from unittest import mock
        with ExitStack() as mocks:
            for name in ("time.gmtime", "time.monotonic", "random.random", "socket.socket"):
                mocks.enter_context(mock.patch(name, return_value=1))
            start("tape.jsonl")
        print(json.dumps(run()))
        assert [read.name for read in load("tape.jsonl").reads][1:3] == ["monotonic", "random"]
    """)  # fmt: skip
    assert app.replay().reproduced == done.json


def test_a_patch_that_was_taken_off_is_put_back_and_one_replaced_is_named(app):
    python(app, """
        original = time.monotonic
        start("restored")
        time.monotonic = agent.monotonic = original
        run()
        assert len(load("restored").reads) == 4 and not load("restored").notes

        start("wrapped")
        wrap = lambda inner: lambda: inner()
        random.random = wrap(random.random)
        run()
        assert not load("wrapped").notes

        start("replaced")
        random.random = lambda: 0.5
        assert run()[2] == 0.5
        assert "random.random was replaced" in load("replaced").notes[0]
    """)  # fmt: skip


def test_the_applications_random_numbers_and_state_are_untouched(app):
    done = python(app, """
        def draws():
            random.seed(7)
            found = [random.randrange(10**6), gauss(), uuid.uuid4().version, random.gauss(2, 3)]
            tempfile.TemporaryFile().close()
            found += [random.sample(range(997), 3), random.getrandbits(99)]
            found += [random.randint(-10**30, 10**30), random.choice("abc"), random.random()]
            return found, random.getstate()

        without = draws()
        start("tape.jsonl")
        assert draws() == without
        assert replayable(draws)() == without
    """)  # fmt: skip
    assert not done.err
