"""Cookies that the code sets. A tape has only their names, and sessions are credentials."""

import re
from collections.abc import Iterator

from otel_replay._core import http
from otel_replay._replay.verdict import Verdict

_COOKIE = re.compile(r"([^=;\s]+)=([^;]*)")
_SESSION_OR_CREDENTIAL = re.compile(r"^_|sess|sid$|token|auth|key|[cx]srf|jwt|^aws|affinity", re.I)


def check(recorded: http.Request, given: http.Request, name: str, verdict: Verdict) -> None:
    """`given` is not yet redacted, so a cookie that came from the tape shows as a placeholder."""
    old, new = dict(_cookies(recorded)), dict(_cookies(given))
    for cookie in old | new:
        if cookie not in new:  # The recorded process may have had it from an earlier run.
            verdict.cannot_compare(f"The recorded {name} had a cookie {cookie}, and now has none.")
        elif "REDACTED" in new[cookie]:
            continue
        elif cookie in old:
            verdict.cannot_compare(
                f"The cookie {cookie} of {name} is redacted, so was not compared."
            )
        else:
            verdict.defer_change(
                f"{name} has a cookie {cookie}, which the recorded one did not have"
            )


def _cookies(request: http.Request) -> Iterator[tuple[str, str]]:
    found = _COOKIE.findall(http.header(request.headers, "cookie"))
    return (pair for pair in found if not _SESSION_OR_CREDENTIAL.search(pair[0]))
