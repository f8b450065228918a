"""Keeps off the tape a secret that is a variable's whole value, or a file's whole content.

Redaction goes by the names beside a value, and such a value has none but its variable's or file's.
"""

import os
import re
from typing import Any

from otel_replay._core.text import words
from otel_replay._core.values import Codec
from otel_replay._wire.header import SECRET_VARIABLE
from otel_replay._wire.redact import Redactor
from otel_replay._wire.redact.looks import looks_like_password, looks_secret
from otel_replay._wire.redact.names import is_strong, label

_ONE_WORD = re.compile(r"\ufeff?\s*([^\s{}<>=]+=*)\s*")
_SHORTEST_KEY, _LONGEST_KEY = 20, 4096
# These are random too, but open nothing, and code computes with them.
_PUBLIC = re.compile(
    r"(?i)(.*_)?(ID|IDS|UUID|SHA|COMMIT|REVISION|VERSION|RELEASE|BUILD|TAG|NAME|ARN|BUCKET|MODEL"
    r"|HOST|HOSTNAME|URL|URI|PATH|DIR|FILE|FOLDER|ROOT|HOME|TENANT|PROJECT|DEPLOYMENT|TRACEPARENT)"
)
_PASSWORD = re.compile(r"(?i)(.*_)?(PW|PASS|PIN|SALT|PEPPER)")
_DOTENV = re.compile(r"(.*\.)?env(rc)?|\.env\..*")
_SETTING = re.compile(r"""(?m)^\ufeff?(?:export )?(?P<name>\w++) ?= ?["']?(?P<value>[^\s"']++)""")
_VALUE = re.compile(r"""(?<![\w\\])(?P<value>[^\s"'\\=:,{}<>\[\]]{7,}+=*+)(?!["']?[ \t]*+[=:])""")
_OF_SETTINGS = ("", *(f".{each}" for each in words("cfg conf ini json key toml txt yaml yml")))
_LONGEST_SETTINGS = 100_000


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
    if not isinstance(content, str | bytes) or not 0 < len(content) <= _LONGEST_SETTINGS:
        return content
    name, is_short = _name_of(path), len(content) <= _LONGEST_KEY

    def variable(found: re.Match[str]) -> str:
        redacted: str = redacted_variable(redactor, found["name"], found["value"], series)
        return found[0].removesuffix(found["value"]) + redacted

    def value(found: re.Match[str]) -> str:
        is_secret = may_be_secret(found[0])
        return str(_under(redactor, "secret", found[0], series)) if is_secret else found[0]

    if isinstance(content, str) and _DOTENV.fullmatch(os.path.basename(path)):
        return _SETTING.sub(variable, redactor.text(content, series))
    if not redactor.is_telling(name):
        return content
    if isinstance(content, bytes):
        return _under(redactor, name, content, series) if is_short else content
    if is_short and (word := _ONE_WORD.fullmatch(content)):
        return content.replace(word[1], _under(redactor, name, word[1], series))
    # In secrets.toml a value is named after its service, and the file has to stay readable.
    if is_strong(label(name)) and os.path.splitext(path)[1] in _OF_SETTINGS:
        return _VALUE.sub(value, redactor.text(content, series))
    return content


def named_if_secret(path: str, content: str | bytes) -> Any:
    """What is written, as a field with the file's name if that is all that marks it as secret."""
    name = _name_of(path)
    if len(content) > _LONGEST_KEY or not label(name):
        return content
    is_key = isinstance(content, bytes) or _ONE_WORD.fullmatch(content)
    return {"secret" if is_strong(label(name)) else "token": content} if is_key else content


def _name_of(path: str) -> str:
    *folders, name = path.split(os.sep)
    stem, ending = os.path.splitext(name)
    is_secret = ending in (".key", ".p12", ".pfx") or "secrets" in folders or stem == "pw"
    return "secret" if is_secret else stem.lstrip(".")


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
