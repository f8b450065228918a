"""`--as-recorded`, with real git and uv. The index is a folder of wheels."""

import io
import re
import subprocess
import zipfile

import pytest

import otel_replay
from otel_replay._cli.as_recorded import Preparer
from tests.support.app import App

AGENT = """
import random
from otel_replay import replayable, tool

@tool
def say(text):
    return random.random()

@replayable
def run():
    import greeter
    text = f"{greeter.WORD}, old code"
    return text, say(text)
"""


def git(app, *arguments):
    settings = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    command = ["git", *settings, "-c", "commit.gpgsign=false", *arguments]
    return subprocess.check_output(command, cwd=app.folder, env=app.env, text=True).strip()


def commit(app):
    git(app, "add", "--all")
    git(app, "commit", "--quiet", "--message=Change")
    return git(app, "rev-parse", "HEAD")


def publish(home, name, version, word):
    """Puts a wheel in the index, and gives a site-packages folder that has it installed."""
    info = f"{name}-{version}.dist-info"
    files = {
        "greeter.py": f"WORD = {word!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(home / f"index/{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
        wheel.extractall(site := home / f"{name}-{version}/site-packages")
    return {"PYTHONPATH": str(site)}


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    """Since the recordings, the code and its library have changed, and work is under way."""
    home = tmp_path_factory.mktemp("as-recorded")
    (home / "index").mkdir()
    (home / "uv.toml").write_text(f'no-index = true\nfind-links = ["{home}/index"]\n')
    app = App(home / "repo").write(AGENT).write("py-greeter>=1\n", "requirements.txt")
    app.write("*.jsonl\n*.html\n__pycache__\n.env\n", ".gitignore").write("A=1\n", ".env")
    app.env |= {"XDG_CACHE_HOME": str(home / "cache"), "UV_CONFIG_FILE": str(home / "uv.toml")}
    app.env |= {"UV_OFFLINE": "1", "HOME": str(home)}
    git(app, "init", "--quiet")
    app.old = commit(app)
    first = publish(home, "py_greeter", "1.0", "Hello")

    def record(name, env, installed=False):
        app.record(env=env, installed=installed)
        app.tape.rename(app.folder / f"{name}.jsonl")

    record("old", first | {"OTEL_REPLAY_COMMIT": app.old}, installed=True)
    record("stranger", publish(home, "stranger", "3.0", "Psst"))
    record("ancient", publish(home, "py_greeter", "0.9", "Hail"))
    app.edit("old code", "new code")
    record("dirty", first)
    app.new = commit(app)
    app.env |= publish(home, "py_greeter", "2.0", "Howdy")
    record("new", {})
    app.edit("new code", "unsaved code")
    return app


def replay(repo, name, *more, **how):
    return repo.replay("--as-recorded", *more, trace=f"{name}.jsonl", **how)


def test_a_divergence_on_another_commit_suggests_it(repo):
    assert f"commit {repo.old[:12]}, Python 3." in repo.cli("show", "old.jsonl").out
    divergence = repo.replay(trace="old.jsonl").divergence
    assert "--as-recorded" in divergence["causes"][-1]
    assert {"path": "py-greeter", "recorded": "1.0", "replayed": "2.0"} in divergence["environment"]


def test_the_old_code_runs_with_its_old_library_and_the_checkout_is_untouched(repo):
    def checkout():
        return [git(repo, *each.split()) for each in ("status --short", "diff", "rev-parse HEAD")]

    before = checkout()
    watch = f"{repo.folder}/agent.py:{repo.line_of('return text')}=text"
    done = replay(repo, "old", "--watch", watch, app=repo.folder / "agent.py")
    assert done.reproduced[0] == "Hello, old code"
    assert done.json["watches"][0]["value"] == "'Hello, old code'"
    assert checkout() == before

    stop = ("replay", "old.jsonl", "--app", "agent", "--as-recorded", "--break-at", "say")
    typed = "p text, __import__('os').path.isfile('.env')\ncontinue\n"
    again = repo.cli(*stop, stdin=typed, env={"GIT_WORK_TREE": str(repo.folder)})
    assert checkout() == before
    assert re.search(r"(?s)\(Pdb\) \('Hello, old code', True\).*Reproduced", again.out), again.err
    assert "Installing" not in again.err


@pytest.mark.slow
def test_a_batch_and_a_page_use_each_run_s_own_commit(repo):
    done = repo.replay("new.jsonl", "dirty.jsonl", "--as-recorded", trace="old.jsonl")
    assert [run["status"] for run in done.json["runs"]] == ["reproduced"] * 2 + ["unusable"]
    assert "never committed: agent.py differed" in done.json["runs"][2]["reason"]
    page = repo.cli("view", "old.jsonl", "--app", "agent", "--as-recorded", "-o", "old.html")
    assert "Replay: reproduced" in page.err
    assert "Hello, old code" in (repo.folder / "old.html").read_text()


def test_a_package_that_the_commit_does_not_name_needs_a_yes(repo):
    for answer in ("", "n\n"):
        refused = replay(repo, "stranger", stdin=answer)
        assert (refused.code, "stranger==3.0" in refused.err) == (3, True)
        assert refused.json["reason"].startswith("Nothing was installed")
        assert not list(repo.folder.parent.glob("cache/**/stranger*"))
    assert replay(repo, "stranger", stdin="y\n").reproduced[0] == "Psst, old code"


def test_a_source_archive_is_never_built(repo):
    index = repo.folder.parent / "index"
    (index / "py_greeter-0.9-py3-none-any.whl").unlink()
    with zipfile.ZipFile(index / "py_greeter-0.9.zip", "w") as archive:
        archive.writestr("py_greeter-0.9/setup.py", f"open({str(index / 'ran')!r}, 'w')")
    assert "only wheels are used" in replay(repo, "ancient").json["reason"]
    assert not (index / "ran").exists()


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"commit": ""}, "set OTEL_REPLAY_COMMIT"),
        ({"commit": "0123456789ab"}, "does not have. `git fetch`"),
        ({"commit": "0123456789ab-dirty"}, "never committed"),
        ({"commit": "--orphan=x"}, "is no hash"),
        ({"commit": "HEAD"}, "is no hash"),
        ({"python": "/bin/sh"}, "is no version"),
        ({"py-greeter": "1.0 --index-url http://localhost"}, "no proper package"),
        ({"-e ./x": "1.0"}, "no proper package"),
        ({"click": "0.1"}, "Nothing was installed. The run had click==0.1"),
    ],
)
def test_what_cannot_be_done_is_named(repo, monkeypatch, environment, message):
    monkeypatch.chdir(repo.folder)
    for name in ("XDG_CACHE_HOME", "UV_CONFIG_FILE", "UV_OFFLINE"):
        monkeypatch.setenv(name, repo.env[name])
    monkeypatch.setattr("sys.stdin", io.StringIO())
    tape = otel_replay.load("old.jsonl")
    tape.header["environment"].update(environment)
    with pytest.raises(otel_replay.TapeError, match=message):
        Preparer().prepare(tape)
