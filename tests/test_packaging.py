"""The package as others get it."""

import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import otel_replay

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ("otel_replay", "pyproject.toml", "README.md", ".gitignore")


def run(*command, cwd):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_public_names():
    assert otel_replay.__all__ == [
        "FileSpanExporter",
        "ReplayDivergence",
        "ReplayMiddleware",
        "ReplaySampler",
        "ReplaySpanProcessor",
        "ReplayWSGIMiddleware",
        "Tape",
        "TapeError",
        "aintercept",
        "flag",
        "intercept",
        "load",
        "now",
        "random_id",
        "register_type",
        "replay",
        "replayable",
        "tool",
    ]
    assert all(getattr(otel_replay, name).__name__ == name for name in otel_replay.__all__)


@pytest.mark.parametrize("module", ["otel_replay", "otel_replay.extend"])
def test_importing_it_loads_no_heavy_library(tmp_path, module):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", script, cwd=tmp_path).split())
    assert module in loaded
    assert not loaded & {"httpx", "pydantic", "google.protobuf", "click", "jinja2"}


@pytest.mark.slow
def test_the_demo_works_from_a_wheel_and_from_a_git_url(tmp_path):
    """One test, so that parallel workers do not each fill an environment."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    project, elsewhere = tmp_path / "project", tmp_path / "elsewhere"
    elsewhere.mkdir()
    shutil.copytree(ROOT, project, ignore=lambda at, names: _not_sources(Path(at), names))
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com")
    run(*git, "init", "--quiet", cwd=project)
    run(*git, "add", ".", cwd=project)
    run(*git, "commit", "--quiet", "--no-gpg-sign", "--message=Sources", cwd=project)

    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    python, command = (tmp_path / "venv" / "bin" / name for name in ("python", "otel-replay"))
    pip = (python, "-m", "pip", "--quiet", "--disable-pip-version-check")
    (site,) = (tmp_path / "venv").glob("lib/*/site-packages")
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())
    _link(declared["project"]["dependencies"], site)
    run(*pip, "install", "--no-compile", *declared["build-system"]["requires"], cwd=tmp_path)
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", project, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")

    version = declared["project"]["version"]
    for source in (wheel, f"git+{project.as_uri()}"):
        shutil.rmtree(site / "otel_replay", ignore_errors=True)
        shutil.rmtree(site / f"otel_replay-{version}.dist-info", ignore_errors=True)
        run(*pip, "install", "--no-compile", "--no-build-isolation", source, cwd=elsewhere)
        assert "to the same wrong result" in run(command, "demo", cwd=elsewhere)
        assert run(command, "--version", cwd=elsewhere) == f"otel-replay {version}\n"
        assert "doctor" in run(command, "--help", cwd=elsewhere)
        assert _files(site / "otel_replay") == _files(project / "otel_replay")


def _link(requirements, site, extras=("",)):
    """Lend these distributions and what they require, and no others: installing takes minutes."""
    for requirement in map(Requirement, requirements):
        marker = requirement.marker
        if marker and not any(marker.evaluate({"extra": extra}) for extra in extras):
            continue
        found = distribution(requirement.name)
        new = [
            file
            for file in found.files
            if file.parts[0] != ".." and file.suffix != ".pyc" and not (site / file).exists()
        ]
        for file in new:
            (site / file).parent.mkdir(parents=True, exist_ok=True)
            (site / file).symlink_to(file.locate())
        if new or requirement.extras:
            _link(found.requires or (), site, ("", *requirement.extras))


def _not_sources(folder, names):
    return set(names) - set(SOURCES) if folder == ROOT else {"__pycache__"}


def _files(package):
    paths = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package) for path in paths}
