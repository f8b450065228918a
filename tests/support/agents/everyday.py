"""Ordinary programs that lean on the standard library. Each must replay as it was recorded."""

import contextlib
import multiprocessing
import os
import sys
import tempfile
import threading
import time
import traceback
import types
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool

import requests

from otel_replay import replayable, tool

CHANGED = "CHANGED" in os.environ
PROCESSES = multiprocessing.get_context("fork").Pool(1)
JOBS = multiprocessing.Queue()
NEAR, FAR = multiprocessing.Pipe()
SHARED = threading.RLock()


@tool
def ask(question):
    time.sleep(os.urandom(1)[0] / 50_000)
    return os.urandom(4).hex()


@tool
def fail():
    raise ValueError("no such order")


@dataclass
class Ledger:
    lock: object = field(default_factory=threading.Lock)


def enclosing(lock):
    return lambda: lock


limiter = enclosing(threading.Lock())


def answers_under(lock):
    answers = []

    def work(worker):
        for _ in range(3):
            with lock:
                answers.append(ask(worker))
            ask("between")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(4)))
    return answers


@replayable
def local_lock():
    return answers_under(threading.Lock())


@replayable
def module_lock():
    return answers_under(SHARED)


@replayable
def field_lock():
    return answers_under(Ledger().lock)


@replayable
def closure_lock():
    return answers_under(limiter())


@replayable
def condition_lock():
    return answers_under(threading.Condition())


@replayable
def lock_held_by_a_stranger():
    lock = threading.Lock()
    if not CHANGED:
        lock.acquire(blocking=False)
        Context().run(threading.Timer(0.02, lock.release).start)
    return answers_under(lock)


@replayable
def lock_timeout():
    lock = threading.Lock()
    with lock, ThreadPoolExecutor(1) as pool:
        return pool.submit(lock.acquire, timeout=0.01).result(), lock.locked()


@replayable
def lock_types():
    lock, condition = threading.Lock(), threading.Condition(threading.RLock())
    with condition, condition:
        waited = condition.wait(0.001)
    native = type(threading.Event()._cond._lock)
    return waited, isinstance(lock, native), native.__name__


@replayable
def thread_pool():
    with ThreadPool(3) as pool:
        return pool.map(ask, range(5)), pool.apply(ask, ["one"]), list(pool.imap(ask, "ab"))


@replayable
def process_pool():
    return PROCESSES.apply(os.getppid)


@replayable
def process_queue():
    JOBS.put("job")


@replayable
def process_pipe():
    NEAR.send("job")


@replayable
def temporary_names():
    with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
        return ask([folder, file.name])


@replayable
def taken_name():
    return os.path.isdir(tempfile.mkdtemp(dir="."))


def report(advice):
    try:
        fail()
    except ValueError:
        return ask(f"{traceback.format_exc()}{advice}")


@replayable
def traceback_in_a_prompt():
    return report("Try again.")


@replayable
def changed_beside_a_traceback():
    return report("Give up." if CHANGED else "Try again.")


@replayable
def elapsed():
    return requests.get(os.environ["SERVER"], timeout=5).elapsed.total_seconds()


@tool
def with_progress(callback):
    callback("halfway")


@replayable
def callback():
    seen = []
    with_progress(lambda text: seen.append(text))
    return seen


def module(name):
    made = types.ModuleType(name)
    exec("def delete(item): return item", vars(made))
    return tool(made.delete)


calendar, mailbox = module("diary"), module("inbox")


@replayable
def namesakes():
    return calendar(1), mailbox(1)


@replayable
def swapped_namesake():
    return (mailbox if CHANGED else calendar)(1)


@replayable
def namesake_loaded_in_one_process():
    def archive():
        return os.urandom(4).hex()

    first = tool(archive)
    if not CHANGED:
        archive.__module__ = "elsewhere"
        tool(archive)
    return first()


def tracer(*_):
    return None


@replayable
def stubborn_under_a_tracer():
    sys.settrace(tracer)
    while True:
        with contextlib.suppress(BaseException):
            return ask(CHANGED)


@replayable
def tracer_afterwards():
    found = sys.gettrace()
    sys.settrace(None)
    return found is tracer
