"""Runs that use their machine. Each `# edit: OLD -> NEW` marks a change that must diverge there."""

import asyncio
import csv
import glob
import gzip
import io
import json
import logging
import os
import platform
import shelve
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from os import listdir
from pathlib import Path

import anyio
import jinja2

from otel_replay import replayable, tool

DATA = Path(os.environ.get("DATA", "/srv/shop/data"))
TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"))
FIRST = "PATH"  # The first of the recorded environment.
LOG = logging.getLogger("shop")
LOG.addHandler(logging.FileHandler("shop.log", delay=True))


def attempt(action, *args, **kwargs):
    try:
        return action(*args, **kwargs)
    except (OSError, TypeError, ValueError, KeyError, subprocess.SubprocessError) as error:
        return [type(error).__name__, str(error), getattr(error, "errno", None)]


@replayable
def reads():
    with open("work/policy.txt") as file:
        first, place, rest = file.readline(), file.tell(), list(file)
    with open("work/orders.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with open("work/logo.bin", "rb") as file:
        file.seek(-3, os.SEEK_END)
        tail = file.read().hex()
    descriptor = os.open("work/policy.txt", os.O_RDONLY)
    raw = os.read(descriptor, 4).decode()
    os.close(descriptor)
    old = Path("work/latin.txt").read_text("latin-1")
    return first, place, rest, rows, tail, raw, old, file.name, type(file).__name__


@replayable
def absolute_paths():
    (DATA / "out").mkdir(exist_ok=True)
    (DATA / "out" / "copy.txt").write_text(text := (DATA / "rates.json").read_text())
    return json.loads(text), os.getcwd(), str(Path("work").resolve())


@replayable
def failures():
    return [
        attempt(open, "work/missing.txt"),
        attempt(open, "work"),
        attempt(open, "work/none/new.txt", "w"),
        attempt(open, "work/policy.txt", "x"),
        attempt(os.remove, "work/missing.txt"),
        attempt(os.mkdir, "work"),
        attempt(os.listdir, "work/policy.txt"),
        attempt(shutil.copy, "work/missing.txt", "work/copy.txt"),
    ]


@replayable
def listings():
    policy = Path("work/policy.txt")
    with os.scandir("work/notes") as entries:
        kinds = [(each.name, each.is_dir(), each.stat().st_mtime) for each in entries]
    assert all(isinstance(each, os.DirEntry) for each in list(os.scandir("work/notes")))
    return [
        listdir("work/notes"),
        list(os.walk("work/notes")),
        glob.glob("work/notes/**/*.md", recursive=True),
        [str(each) for each in Path("work/notes").rglob("*")],
        kinds,
        [policy.exists(), policy.is_dir(), Path("work/gone").exists(), os.access(policy, os.R_OK)],
        [policy.stat().st_size, policy.stat().st_mtime_ns, os.path.getmtime(policy)],
        [os.path.islink("work/latest"), os.readlink("work/latest")],
    ]


@replayable
def writes():
    os.makedirs("work/out/daily", exist_ok=True)
    with open("work/out/daily/report.txt", "w") as file:  # edit: "total" -> "sum"
        print("total", 3, file=file)
    return Path("work/out/daily/report.txt").read_text()


@replayable
def writes_to_a_path():
    Path("work/answer.json").write_text("{}")  # edit: answer.json -> reply.json


@replayable
def appends():
    with open("work/ledger.csv", "a", newline="") as file:  # edit: "refund" -> "charge"
        writer = csv.writer(file)
        if file.tell() == 0:
            writer.writerow(["kind", "amount"])
        writer.writerow(["refund", 12])


@replayable
def updates_in_place():
    with open("work/counter.json", "r+") as file:  # edit: count + 1 -> count + 2
        count = json.load(file)
        file.seek(0)
        json.dump(count + 1, file)
        file.truncate()
    return count


@replayable
def replaces_atomically():
    with tempfile.NamedTemporaryFile("w", dir="work", delete=False) as file:
        file.write("state")
    os.replace(file.name, "work/state.txt")  # edit: state.txt -> status.txt


@replayable
def names_a_file_after_its_process():
    (draft := Path(f"work/lock.{os.getpid()}.tmp")).write_text("taken")
    size = draft.stat().st_size
    draft.rename("work/lock")
    return size


@replayable
def copies_and_removes():
    shutil.copytree("work/notes", "work/backup")
    copied = shutil.copy("work/policy.txt", "work/backup")
    moved = shutil.move(copied, "work/backup/rules.txt")
    names = sorted(os.listdir("work/backup"))
    shutil.rmtree("work/backup")  # edit: rmtree("work/backup") -> rmtree("work/notes")
    return copied, moved, names, os.path.exists("work/backup")


@replayable
def archives():
    with gzip.open("work/log.gz", "wt") as file:
        file.write("line\n")
    with zipfile.ZipFile("work/notes.zip", "w") as archive:
        archive.write("work/policy.txt")
    with zipfile.ZipFile("work/notes.zip") as archive, gzip.open("work/log.gz", "rt") as file:
        return archive.namelist(), file.read()


@replayable
def temporary_files():
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as spare:
        script = Path(folder, "job.py")
        script.write_text("print(6 * 7)")
        subprocess.run([sys.executable, "-S", script], stdout=spare, cwd=folder)
        spare.seek(0)
        return spare.read()


@cache
def greeting():
    return Path(__file__).with_name("templates").joinpath("greeting.txt").read_text()


@replayable
def caches():
    """A warm process reads neither file, and a cold one reads both."""
    import colorsys

    LOG.warning("a line that differs: %s", os.getpid())
    return TEMPLATES.get_template("mail.txt").render(name="Ada"), greeting(), colorsys.__name__


@replayable
async def in_threads():
    def count(name):
        Path(f"work/{name}.count").write_text(str(len(Path(f"work/{name}").read_bytes())))
        return Path(f"work/{name}.count").read_text()

    with ThreadPoolExecutor(2) as pool:
        counts = list(pool.map(count, ["policy.txt", "logo.bin", "orders.csv"]))
    async with await anyio.open_file("work/async.txt", "w") as file:
        await file.write(await anyio.Path("work/policy.txt").read_text())
    return counts, await asyncio.to_thread(Path("work/async.txt").read_text)


@tool
def archive_policy():
    text = Path("work/policy.txt").read_text()
    Path("work/archived.txt").write_text(text.upper())
    return subprocess.check_output(["wc", "-c", "work/archived.txt"], text=True), os.getenv("TIER")


@replayable
def inside_a_tool():
    return archive_policy()


@replayable
def commands():
    sort = subprocess.run(["sort"], input=b"b\na\n", capture_output=True)  # edit: b\na -> c\na
    failed = subprocess.run("echo oops >&2; exit 3", shell=True, capture_output=True, text=True)
    return [
        [sort.stdout.hex(), sort.stderr.hex(), sort.returncode, sort.args],
        [failed.stdout, failed.stderr, failed.returncode],
        subprocess.getstatusoutput("cat work/policy.txt"),
        subprocess.call(["touch", "work/touched"]),
        os.system("exit 2"),
        os.popen("echo piped").read(),
    ]


@replayable
def a_command():
    return subprocess.check_output(["ls", "-1"], cwd="work/notes", text=True)  # edit: -1 -> -a


@replayable
def a_command_with_variables():
    variables = {**os.environ, "MODE": "dry"}
    return subprocess.call("test $MODE = dry", shell=True, env=variables)  # edit: "dry" -> "wet"


@replayable
def a_command_that_inherits_a_variable():
    os.environ["DRY_RUN"] = "yes"
    return subprocess.check_output("echo $DRY_RUN", shell=True, text=True)  # edit: "yes" -> "no"


@replayable
def a_command_that_inherits_none():
    return subprocess.call(["true"], env={})  # edit: env={} -> env=None


@replayable
def a_command_with_an_encoding():
    return subprocess.check_output(["echo", "é"], encoding="utf-8")  # edit: utf-8 -> cp437


@replayable
def a_command_that_reads_a_temporary_file():
    with tempfile.TemporaryFile() as file:
        file.write(b"first")
        file.seek(0)
        return subprocess.check_output(["rev"], stdin=file, text=True)  # edit: first -> other


@replayable
def a_private_file():
    os.close(os.open("work/private", os.O_WRONLY | os.O_CREAT, 0o600))  # edit: 0o600 -> 0o644


@replayable
def a_file_that_must_be_new():
    with open("work/once", "x") as file:  # edit: "x" -> "w"
        file.write("1")


@replayable
def a_shelf():
    with shelve.open("shelf") as shelf:
        shelf["seen"] = True


@replayable
def secrets_that_a_file_or_a_command_names():
    Path("work/api_token.txt").write_text("Lm38vQx7Rt52\n")
    subprocess.run(["true", "login", "--password-stdin"], input=b"opensesame")
    token = subprocess.check_output(["sh", "work/gh", "auth", "token"], text=True)
    settings = tomllib.loads(Path("work/secrets.toml").read_text())
    lines = Path("work/.env.local").read_text().splitlines()
    return len(token.split()), list(settings), settings["db"], lines[-1]


@replayable
def failing_commands():
    return [
        attempt(subprocess.run, ["no-such-program"]),
        attempt(subprocess.run, ["true"], env={"PORT": 80}),
        attempt(subprocess.check_output, "echo no; exit 4", shell=True),
        attempt(subprocess.run, ["sleep", "60"], timeout=0.05)[0],
    ]


@replayable
def pipes():
    how = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["cat"], **how) as cat:
        print("hello", file=cat.stdin, flush=True)  # edit: "hello" -> "howdy"
        echoed = cat.stdout.readline()
    first = subprocess.Popen(["printf", "b\\na\\n"], stdout=subprocess.PIPE)
    second = subprocess.Popen(["sort"], stdin=first.stdout, stdout=subprocess.PIPE, text=True)
    first.stdout.close()
    sleeper = subprocess.Popen(["sleep", "60"], start_new_session=True)
    running = sleeper.poll()
    os.killpg(os.getpgid(sleeper.pid), signal.SIGTERM)
    return echoed, cat.returncode, second.communicate(), first.wait(), running, sleeper.wait()


@replayable
async def async_commands():
    async def shell(command):
        how = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = await asyncio.create_subprocess_shell(command, **how)  # edit: exit 5 -> exit 6
        return (await process.communicate(b"abc\n"))[0].decode(), process.returncode

    both = await asyncio.gather(shell("rev"), shell("cat; exit 5"))
    lines = await asyncio.create_subprocess_exec("seq", "3", stdout=subprocess.PIPE)
    counted = [line.decode() async for line in lines.stdout], await lines.wait()
    slow = await asyncio.create_subprocess_exec("sleep", "60")
    try:
        await asyncio.wait_for(slow.wait(), 0.05)
    except TimeoutError:
        slow.kill()
    return both, counted, await slow.wait(), (await anyio.run_process(["echo", "a"])).stdout.hex()


@replayable
def variables():
    copies = dict(os.environ), os.environ.copy(), [*os.environ.items()], sorted(os.environ)
    return [
        len(copies),
        os.environ[FIRST],
        os.environ["TIER"],
        os.getenv("ONLY_ON_THE_LAPTOP", "unset"),
        "TIER" in os.environ,
        attempt(lambda: os.environ["ONLY_ON_THE_LAPTOP"]),
        os.path.expandvars("$TIER"),
        os.environ["TENANT_ID"].split("-"),
        platform.release(),
    ]


@replayable
def variables_as_bytes():
    copy = dict(os.environb)
    os.environb[b"PHASE"] = b"old"
    Path("work/phase").write_text(os.environ["PHASE"])  # edit: "old" -> "new"
    return bool(copy), os.environb[b"TIER"].decode(), os.getenvb(b"ONLY_ON_THE_LAPTOP")


@replayable
def sets_a_variable():
    os.environ["STAGE"] = "two"
    Path("work/stage").write_text(os.environ["STAGE"])  # edit: "two" -> "six"


@tool
def log_in(password):
    return {"user": "shop"}


@replayable
def secrets_without_a_telling_name():
    mixed = len(os.environ["MIXER"]) > 0
    return mixed, log_in(Path("work/crm").read_text().strip()), log_in(os.environ["ERP"])


@replayable
def parts_of_a_large_file():
    with open("large.log", "rb") as file:
        first = file.readline()
        file.seek(-100, os.SEEK_END)
        return first.decode(), file.read().decode().splitlines()[-1], file.tell()


@replayable
def writes_through_a_library():
    with gzip.GzipFile("work/table.gz", "w", mtime=0) as file:  # edit: b"1,2" -> b"1,3"
        file.write(b"1,2")
    TEMPLATES.from_string("{{ 1 + 1 }}").stream().dump("work/two.txt")


@replayable
def secrets():
    key, stored = os.environ["STRIPE_KEY"], Path("work/secrets/db").read_text().strip()
    settings = io.StringIO(Path("work/.env").read_text()).readlines()
    Path("work/client.conf").write_text(f"user=shop\nremote={key}\n")
    said = subprocess.check_output(["echo", key, stored], text=True)
    return len(said.split()), len(settings), os.environ["DATABASE_URL"].rpartition("@")[2]
