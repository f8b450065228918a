"""The standard library, and the libraries that stand in for parts of it."""

import asyncio
import copy
import datetime
import dbm
import json
import multiprocessing
import multiprocessing.pool
import os
import platform
import queue
import random
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import time
import urllib.request
import uuid
from concurrent import futures
from urllib.parse import urlsplit

import anyio
import freezegun
import gevent
import trustme
import uvloop
from opentelemetry import trace

from tests.patch.scenarios.world import URL, act

ADDRESS = urlsplit(URL).hostname, urlsplit(URL).port
REQUEST = b"GET /word HTTP/1.0\r\n\r\n"
authority = trustme.CA()
serving, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
authority.issue_cert("localhost").configure_cert(serving)
authority.configure_trust(trusting)


def use_time():
    clocks = time.monotonic, time.monotonic_ns, time.perf_counter, time.perf_counter_ns, time.time
    time.sleep(0.001)
    return [clock() > 0 for clock in clocks], len(time.ctime()), len(time.asctime())


def use_datetime():
    return datetime.datetime.now().year > 2000


def use_random():
    random.seed(7)
    own = random.Random(7)
    shared = random.random() < 1, random.getrandbits(8) < 256, type(random.gauss())
    return shared, own.random(), own.getrandbits(8), own.gauss(), own.randrange(100)


def use_uuid():
    return uuid.uuid1().version, uuid.uuid4().version


def use_tempfile():
    with tempfile.TemporaryDirectory(dir=".") as folder:
        return os.listdir(folder)


def use_os():
    noise = os.urandom(4)
    if not (child := os.fork()):
        act("forked")
        os._exit(3)
    ended = os.system("echo system >> effects"), os.waitpid(child, 0)[1]
    os.mkdir("made")
    os.write(descriptor := os.open("made/a", os.O_WRONLY | os.O_CREAT | os.O_EXCL), b"once")
    os.close(descriptor)
    os.rename("made/a", "made/b")
    sizes = [each.stat().st_size for each in os.scandir("made")], os.stat("made/b").st_size
    os.remove("made/b")
    os.rmdir("made")
    os.environ["SCENARIO"] = "set"
    return len(noise), ended, sizes, os.environ.pop("SCENARIO"), "SERVER" in list(os.environ)


def use_platform():
    return platform.uname().machine


def use_io():
    with open("effects", "a+") as file:
        file.write("written\n")
        file.seek(0)
        return file.read()


def use_dbm():
    with dbm.open("store", "n") as store:
        store["a"] = "1"
        return store["a"]


def use_shutil():
    shutil.copytree(os.path.dirname(json.__file__), "copied", ignore=lambda *_: ["__pycache__"])
    moved = shutil.move(shutil.copy("copied/tool.py", "copied/a"), "copied/b")
    shutil.rmtree("copied")
    return moved, shutil.which("sh")


def use_subprocess():
    how = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["tee", "-a", "effects"], **how) as tee:
        fed = tee.poll(), tee.communicate(b"fed\n")
    with subprocess.Popen(["cat"], **how) as cat:
        cat.kill()
    ran = subprocess.run(["sh", "-c", "echo ran | tee -a effects"], capture_output=True)
    return fed, cat.returncode, ran.stdout


def use_socket():
    with socket.create_connection(ADDRESS) as connection:
        connection.sendall(REQUEST[:4])
        connection.send(REQUEST[4:])
        return connection.makefile("rb").read()[-4:]


def use_ssl():
    near, far = socket.socketpair()

    def listen():
        with serving.wrap_socket(far, server_side=True) as secure:
            secure.sendall(b"go")
            return secure.makefile("rb").read(2)  # At an abrupt end, newer OpenSSL answers.

    with futures.ThreadPoolExecutor() as pool:
        heard = pool.submit(listen)
        with trusting.wrap_socket(near, server_hostname="localhost") as secure:
            secure.recv(2)
            secure.send(b"a")
            secure.write(b"b")
        return heard.result()


def use_urllib():
    with urllib.request.urlopen(f"{URL}/word", b"sent") as response:
        return response.length, response.read()


async def use_asyncio():
    reader, writer = await asyncio.open_connection(*ADDRESS)
    writer.write(REQUEST)
    answer = await asyncio.wait_for(reader.read(), 60)
    writer.close()
    await (await asyncio.create_subprocess_shell("echo spawned >> effects")).wait()

    async def later(name):
        await asyncio.sleep(0.001)
        return act(name)

    loop = asyncio.get_running_loop()
    done = loop.create_future()
    loop.call_later(0.001, done.set_result, "timer")
    sent = await asyncio.to_thread(
        lambda: asyncio.run_coroutine_threadsafe(later("sent"), loop).result()
    )
    await asyncio.wait([task := asyncio.create_task(later("task"))])
    each = [await one for one in asyncio.as_completed([later("completed")])]
    both = await asyncio.gather(later("a"), later("b"))
    return answer[-4:], await done, sent, task.result(), each, both, loop.time() > 0


def use_uvloop():
    return uvloop.run(use_asyncio())


async def use_anyio():
    async with anyio.create_task_group() as group:
        group.start_soon(anyio.to_thread.run_sync, act)
    with anyio.move_on_after(0.001) as scope:
        await anyio.sleep(60)
    return scope.cancelled_caught


def use_threading():
    done, handed, condition = threading.Event(), queue.Queue(), threading.Condition()
    thread = threading.Thread(target=lambda: (handed.put(act()), done.set()))
    thread.start()
    thread.join()
    with threading.Lock(), threading.RLock(), threading.Semaphore(), condition:
        condition.wait(0.001)
    return done.wait(60), handed.get(), thread.is_alive()


use_queue = use_thread = use_gc = use_threading


def use_concurrent():
    with futures.ThreadPoolExecutor(2) as threads:
        jobs = [threads.submit(act, name) for name in "ab"]
        futures.wait(jobs)
        names = sorted(job.result() for job in futures.as_completed(jobs))
        jobs[0].add_done_callback(lambda job: act("called back"))
    with futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as processes:
        return names, jobs[0].done(), jobs[0].exception(), processes.submit(act).result()


def use_multiprocessing():
    context = multiprocessing.get_context("fork")
    messages, (near, far) = context.Queue(), context.Pipe()
    process = context.Process(target=act)
    process.start()
    process.join()
    messages.put("put")
    near.send("sent")
    with multiprocessing.pool.ThreadPool(1) as pool:
        mapped = pool.map(act, "a"), pool.apply(act, "b"), list(pool.imap(act, "c"))
    return messages.get(), messages.empty(), far.recv(), far.poll(), mapped


def use_copyreg():
    return copy.deepcopy({"a": [act()]})


def use_freezegun():
    with freezegun.freeze_time("2020-05-05"):
        return time.time(), str(datetime.datetime.now()), str(datetime.date.today())


def use_gevent():
    gevent.spawn_raw(act, "raw")
    return gevent.spawn(act).get(), gevent.get_hub().threadpool.spawn(act, "pooled").get()


def use_opentelemetry():
    with trace.get_tracer("scenario").start_as_current_span("work") as span:
        return span.is_recording()
