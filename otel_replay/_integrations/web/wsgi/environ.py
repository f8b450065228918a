"""A request's environ as the tape holds it, and back."""

import os
import sys
from typing import Any
from urllib.parse import quote, unquote
from wsgiref.util import FileWrapper

from otel_replay._core.tape import Tape
from otel_replay._core.text import words
from otel_replay._integrations.web.messages import SCALARS, describe_headers, rebuild_headers
from otel_replay._integrations.web.wsgi.body import RecordedInput

Environ = dict[str, Any]

# Some servers put the whole process's environment in with these, so no other in capitals is kept.
_KEPT = words("""
    AUTH_TYPE HTTPS REMOTE_ADDR REMOTE_HOST REMOTE_PORT REMOTE_USER SERVER_NAME SERVER_PORT
    SERVER_PROTOCOL SERVER_SOFTWARE
""")
_UNPREFIXED = ("CONTENT_TYPE", "CONTENT_LENGTH")
_UNQUOTED = "/:@!$&'()*+,;="


def text(value: str) -> str:
    """WSGI passes a path's bytes as Latin-1."""
    return value.encode("latin-1", "replace").decode(errors="replace")


def describe_request(environ: Environ) -> dict[str, Any]:
    root, query = environ.get("SCRIPT_NAME", ""), environ.get("QUERY_STRING", "")
    path = quote(root + environ.get("PATH_INFO", ""), _UNQUOTED, "latin-1", "replace")
    headers, others = [], {}
    for key, value in environ.items():
        if type(value) not in SCALARS:
            continue
        if key.startswith("HTTP_") or key in _UNPREFIXED:
            if key not in os.environ or os.environ[key] != value:
                headers.append((key.removeprefix("HTTP_").lower().replace("_", "-"), str(value)))
        elif key in _KEPT or not (key.isupper() or key in os.environ):
            others[key] = value
    return {
        "method": environ["REQUEST_METHOD"],
        "root_path": root,
        "target": f"{path}?{query}" if query else path,
        **describe_headers(headers),
        "environ": others,
        "file_wrapper": "wsgi.file_wrapper" in environ,
    }


def rebuild_environ(request: dict[str, Any], tape: Tape) -> Environ:
    path, _, query = request["target"].partition("?")
    environ = {
        **request["environ"],
        "REQUEST_METHOD": request["method"],
        "SCRIPT_NAME": request["root_path"],
        "PATH_INFO": unquote(path, "latin-1").removeprefix(request["root_path"]),
        "QUERY_STRING": query,
        "RAW_URI": request["target"],
        "REQUEST_URI": request["target"],
        "wsgi.version": (1, 0),
        "wsgi.errors": sys.stderr,
        **({"wsgi.file_wrapper": FileWrapper} if request["file_wrapper"] else {}),
    }
    for name, value in rebuild_headers(request):
        key = name.upper().replace("-", "_")
        environ[key if key in _UNPREFIXED else f"HTTP_{key}"] = value
    environ["wsgi.input"] = body = RecordedInput(environ, tape)
    if body.whole_size is not None and environ.get("CONTENT_LENGTH"):
        environ["CONTENT_LENGTH"] = str(body.whole_size)  # Redaction may have changed it.
    return environ
