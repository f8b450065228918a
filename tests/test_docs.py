"""The manual's links lead somewhere, its quoted messages are real, and it lists every name."""

import ast
import inspect
import re
from pathlib import Path

import click

import otel_replay
from otel_replay import extend
from otel_replay._cli import main
from otel_replay._core.divergence import Divergence

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_every_page_that_a_message_or_a_comment_names_is_there():
    folders = ("otel_replay", "benchmarks", "examples", "collector-config", "dashboards")
    files = [file for name in folders for file in (ROOT / name).rglob("*.*")]
    named = {
        pointer
        for file in files
        if file.suffix in (".py", ".yaml", ".json", ".toml")
        for pointer in re.findall(r"(docs/[\w/-]+\.md)#?([\w-]*)", file.read_text(encoding="utf-8"))
    }
    assert ("docs/diverged.md", "") in named
    assert not [path for path, _ in named if not (ROOT / path).exists()]
    assert not [anchor for path, anchor in named if anchor not in {"", *anchors(ROOT / path)}]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / path for path in re.findall(r"\]\(([^)#]+)", prose(index))}
    assert not set(ROOT.glob("docs/**/*.md")) - listed - {index}


def test_one_page_has_every_public_name_argument_option_and_variable():
    public = {*otel_replay.__all__, *extend.__all__}
    for name in set(otel_replay.__all__) - {"Tape", "TapeError", "ReplayDivergence"}:
        public |= set(inspect.signature(getattr(otel_replay, name)).parameters) - {"function"}
    for name in main.list_commands(click.Context(main)):
        options = main.get_command(click.Context(main), name).params
        public |= {name, *(flag for each in options for flag in each.opts if flag[0] == "-")}
    for file in (ROOT / "otel_replay").rglob("*.py"):
        source = file.read_text(encoding="utf-8")
        public |= set(re.findall(r"OTEL_REPLAY_[A-Z_]+[A-Z](?![\w*])|--replay-[a-z-]+", source))
    # The command sets the first two for its own restarts, and the last is only a prefix.
    public -= {"OTEL_REPLAY_AS_RECORDED", "OTEL_REPLAY_RESTARTED", "OTEL_REPLAY_ATTRIBUTE"}
    page = prose(ROOT / "docs/reference/api.md")
    listed = re.findall(r"[\w-]+", " ".join(re.findall(r"`(.*?)`", page)))
    missing = public.difference(listed)
    assert not missing


def test_a_report_points_to_the_page_that_explains_it():
    page = re.search(r"docs/[^#\s]+", str(Divergence("stall", "nothing can move.")))[0]
    assert prose(ROOT / page).startswith("# Why did my replay diverge?")


def test_the_symptoms_are_quoted_from_real_messages():
    messages = "\n".join(
        node.value
        for file in (ROOT / "otel_replay").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    _, sections = prose(ROOT / "docs/diverged.md").split("\n## ", 1)
    tables = re.findall(r"(?m)^\| The report says .*\n(?:\|.*\n)+", sections)
    cells = re.findall(r"(?m)^\| (.*?) \|", "".join(tables))
    quoted = re.findall(r"`(.*?)`", "".join(cells))
    assert len(quoted) > 30
    assert not [words for words in quoted if words not in messages]
