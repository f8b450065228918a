"""Writing a page, and using it in the browser."""

import re

from click.testing import CliRunner

from otel_replay._cli import main
from otel_replay._sources import iter_traces, to_otlp_json


def save_by_entry(app):
    """Gives each entry's trace a file: `trip.json` and so on."""
    for trace in iter_traces(app.tape):
        entries = (span.attributes.get("otel_replay.entry") for span in trace)
        entry = next(filter(None, entries), ":unfinished")
        (app.folder / f"{entry.partition(':')[2]}.json").write_text(to_otlp_json(trace))


def view(*arguments):
    return CliRunner().invoke(main, ["view", *map(str, arguments)], catch_exceptions=False)


def detail(page, row, nth=0):
    page.locator(".row", has=page.locator("b", has_text=re.compile(f"^{row}$"))).nth(nth).click()
    return page.inner_text("#detail")


def copied(page, title):
    """Presses the first Copy button under that title, and pastes into a field."""
    page.locator("#detail h3, #detail .card", has_text=title).locator(".copy").first.click()
    return pasted(page)


def pasted(page):
    page.evaluate("""() => {
        const keep = (paste) => (window.pasted = paste.clipboardData.getData("text/plain"));
        document.onpaste = (paste) => (keep(paste), false);
    }""")
    page.focus("#search")
    page.keyboard.press("ControlOrMeta+v")
    return page.evaluate("window.pasted")
