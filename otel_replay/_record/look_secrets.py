"""Keeps off the tape a secret that is a variable's whole value, or a file's whole content.

Redaction goes by the names beside a value, and such a value has none but its variable's or file's.
"""

import os
import re
from typing import Any

from otel_replay._core.values import Codec
from otel_replay._wire.header import SECRET_VARIABLE
from otel_replay._wire.redact import Redactor
from otel_replay._wire.redact.looks import looks_like_password, looks_secret

_ONE_WORD = re.compile(r"\ufeff?\s*([^\s{}<>=]+=*)\s*")
_SHORTEST_KEY, _LONGEST_KEY = 20, 4096
# These are random too, but open nothing, and code computes with them.
_PUBLIC = re.compile(
    r"(?i)(.*_)?(ID|IDS|UUID|SHA|COMMIT|REVISION|VERSION|RELEASE|BUILD|TAG|NAME|ARN|BUCKET|MODEL"
    r"|HOST|HOSTNAME|URL|URI|PATH|DIR|FILE|FOLDER|ROOT|HOME|TENANT|PROJECT|DEPLOYMENT|TRACEPARENT)"
)
_PASSWORD = re.compile(r"(?i)(.*_)?(PW|PASS|PIN|SALT|PEPPER)")


def redacted_variable(redactor: Redactor, name: str, value: Any, series: str) -> Any:
    """A name such as STRIPE_KEY is enough, and so is a long random value under most names."""
    if not value:
        return value
    is_named = SECRET_VARIABLE.fullmatch(name) and redactor.is_telling(name)
    is_random = len(value) >= _SHORTEST_KEY and not _PUBLIC.fullmatch(name) and looks_secret(value)
    is_random = is_random and not value.startswith(("/", "{", "["))
    is_key = is_named or is_random or _PASSWORD.fullmatch(name)
    return _under(redactor, "secret" if is_key else name, value, series)


def redacted_file(redactor: Redactor, path: str, content: Any, series: str) -> Any:
    if not isinstance(content, str | bytes) or not 0 < len(content) <= _LONGEST_KEY:
        return content
    *folders, name = path.split(os.sep)
    stem, ending = os.path.splitext(name)
    name = "secret" if ending == ".key" or "secrets" in folders else stem.lstrip(".")
    if not redactor.is_telling(name):
        return content
    if isinstance(content, bytes):
        return _under(redactor, name, content, series)
    if word := _ONE_WORD.fullmatch(content):
        return content.replace(word[1], _under(redactor, name, word[1], series))
    return content


def may_be_secret(value: Any) -> bool:
    """Whether only the use that the run makes of it will tell."""
    word = isinstance(value, str) and len(value) <= _LONGEST_KEY and _ONE_WORD.fullmatch(value)
    if not word or word[1].startswith("/"):
        return False
    return looks_secret(word[1]) or (looks_like_password(word[1]) and not set("-.") & set(word[1]))


def _under(redactor: Redactor, name: str, value: Any, series: str) -> Any:
    codec = Codec()
    (redacted,) = redactor.data({name: codec.encode(value)[0]}, series).values()
    return codec.decode(redacted)
