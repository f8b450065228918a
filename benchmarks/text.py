"""English from the documentation inside the Python that runs this."""

import functools
import os
import platform
import re
from pathlib import Path

from benchmarks import CACHE

PASSAGE = 1000
_NOT_PROSE = {"site-packages", "test", "tests", "idle_test", "encodings", "pydoc_data"}


@functools.cache
def passages() -> list[str]:
    """No sentence stands twice in these."""
    path = CACHE / f"english-{platform.python_version()}.txt"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(_english(), encoding="utf-8")
        draft.replace(path)
    return _cut(path.read_text(encoding="utf-8"))


@functools.cache
def manual() -> list[str]:
    """The help topics as they are. Whole sections come again, which favours zstd of the whole."""
    from pydoc_data.topics import topics

    return _cut(" ".join(" ".join(topics[name] for name in sorted(topics)).split()))


def _cut(text: str) -> list[str]:
    return [text[at : at + PASSAGE] for at in range(0, len(text) - PASSAGE, PASSAGE)]


def _english() -> str:
    from pydoc_data.topics import topics

    documents = [topics[name] for name in sorted(topics)]
    for folder, children, files in os.walk(Path(os.__file__).parent):
        children[:] = sorted(set(children) - _NOT_PROSE)
        for name in sorted(name for name in files if name.endswith(".py")):
            source = Path(folder, name).read_text(encoding="utf-8", errors="ignore")
            documents += re.findall(r'"""(.*?)"""', source, re.DOTALL)
    paragraphs = (" ".join(p.split()) for text in documents for p in re.split(r"\n\s*\n", text))
    sentences = (s for p in paragraphs if _is_prose(p) for s in re.split(r"(?<=[.:]) ", p))
    return " ".join(dict.fromkeys(sentences))


def _is_prose(paragraph: str) -> bool:
    plain = len(re.findall(r"[A-Za-z ]", paragraph))
    return len(paragraph) > 40 and plain > 0.9 * len(paragraph)
