"""Writes docs/patches.md from the declarations: `python -m tests.patch.page`."""

import sys
from itertools import groupby
from pathlib import Path

from otel_replay._integrations import built_in

PAGE = Path(__file__).parents[2] / "docs/patches.md"

_TOP = """\
# Patches

This page lists everything that otel-replay can patch. To see what is patched in your environment,
and with which versions, run:

```sh
otel-replay doctor --patches         # Add --json for a program to read.
```

It imports each of these libraries that is installed, sends no spans, and exits with 1 if a library
cannot be hooked.

- A module is patched once it is imported, while a processor, a run or a replay needs it. After the
  last processor's `shutdown()` the patches are taken off.
- A module is patched whole or not at all. If a target or a private name is missing, you get one
  warning and each tape is marked `unhooked`. A name that ends in `?` may be missing.
- A version outside the declared ones is tried, with one warning.
- If a hook fails while recording, the tape ends and says why. Your call is still made, once.

| Treatment | Meaning |
|---|---|
| recorded | What the call gives is on the tape, and a replay answers from there. |
| forbidden on replay | The call is a leak while recording, and a replay stops it. |
| copied on replay | A replay hands the call a scratch copy. A database statement is also a leak. |
| kept off the tape | The library's own housekeeping, which is no part of a run. |
| ordered | The call tells the run about its tasks, threads and waits. |

The rest of this page is generated from the declarations. After changing one, run
`python -m tests.patch.page`.
"""


def _section(integration):
    facts = [f"Versions: `{integration.versions}`."] if integration.versions else []
    if integration.needs:
        facts.append(f"Patched only for: {', '.join(integration.needs)}.")
    if integration.acts_past_the_seal:
        facts.append("If it cannot be hooked, replay is refused.")
    if facts:
        yield " ".join(facts)
    rows = (
        f"| `{each.path}`{' (where it exists)' * getattr(each, 'optional', False)} "
        f"| {each.treatment} |"
        for each in integration.targets
    )
    yield "\n".join(["| Target | Treatment |", "|---|---|", *rows])
    if integration.private:
        yield f"Private names that it reads: {', '.join(f'`{n}`' for n in integration.private)}."


def _place(integration):
    return integration.library not in sys.stdlib_module_names, integration.module.lstrip("_")


def page():
    parts = [_TOP.rstrip()]
    for outside, group in groupby(sorted(built_in(), key=_place), lambda each: _place(each)[0]):
        parts.append("## Other libraries" if outside else "## The standard library")
        for module, declared in groupby(group, lambda each: each.module):
            parts.append(f"### `{module}`")
            parts += [part for integration in declared for part in _section(integration)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
