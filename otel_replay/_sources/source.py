"""Which store to read from, and how to be let in."""

import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import unquote

from otel_replay._core.errors import TapeError
from otel_replay._sources.address import Address, same_origin

_KIND_AND_URL = re.compile(r"\s*([\w.-]{1,64})\s*=\s*(\S.*?)\s*", re.ASCII | re.DOTALL)
_PASSWORD = re.compile(r"(?:[^/]*//)?[^/:]*:(.*)@", re.DOTALL)
ONLY_ONE = "Give only one of --source, --jaeger, --tempo and --file."


@dataclass(frozen=True)
class Location:
    """A kind of store, and where it is."""

    kind: str
    url: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        # The text is not repeated, since it may hold a password.
        if not (found := _KIND_AND_URL.fullmatch(str(text))):
            raise TapeError(
                "A source (--source, source= or OTEL_REPLAY_SOURCE) must be KIND=URL, such as "
                "jaeger=http://localhost:16686."
            )
        return cls(found[1].lower(), found[2])


@dataclass(frozen=True)
class Source:
    """One of `jaeger`, `tempo`, `file` and `store`. The repr leaves out any credential."""

    jaeger: str | None = field(default=None, repr=False)
    tempo: str | None = field(default=None, repr=False)
    file: str | os.PathLike[str] | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    ca_file: str | None = None
    wait: float = 5.0
    store: Location | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.jaeger, self.tempo, self.file, self.store))) > 1:
            raise TapeError(ONLY_ONE)

    @property
    def location(self) -> Location | None:
        """The store, however it was named. None for a file."""
        if url := self.jaeger or self.tempo:
            return Location("jaeger" if self.jaeger else "tempo", url)
        return self.store

    @property
    def is_given(self) -> bool:
        return bool(self.location or self.file)

    @classmethod
    def configured(
        cls,
        jaeger: str | None = None,
        tempo: str | None = None,
        file: str | os.PathLike[str] | None = None,
        source: str | None = None,
    ) -> Self:
        """The OTEL_REPLAY_* variables give the rest, and the store if none is named."""
        if not (jaeger or tempo or file or source):
            source = _variable("SOURCE")
            jaeger = None if source else _variable("JAEGER")
            tempo = None if source or jaeger else _variable("TEMPO")
        named = cls(jaeger, tempo, file or None, store=Location.parse(source) if source else None)
        headers = {}
        if named.location and _headers_belong_to(named.location.url):
            headers = _headers(_variable("SOURCE_HEADERS") or "")
        wait = _seconds(text) if (text := _variable("WAIT")) else cls.wait
        return replace(named, headers=headers, ca_file=_variable("CA_FILE"), wait=wait)

    def with_login(self, url: str, home: str, authorization: str) -> Self:
        """For the store at `url`. A login that was set for `home` goes to that origin alone."""
        if not (authorization and same_origin(url, home)):
            return self
        login = {"Authorization": authorization.strip()}
        if self.location and same_origin(url, self.location.url):
            return replace(self, headers={**login, **self.headers})
        return type(self)(headers=login, ca_file=self.ca_file, store=Location("", url))

    def quote(self, text: str, url: str) -> str:
        """Words about the store at `url`, safe to print even if they echo what it was sent."""
        secrets = [value.split()[-1] for value in self.headers.values() if value.strip()]
        for each in (url, self.location.url if self.location else ""):
            if found := _PASSWORD.match(each):
                secrets += found[1], unquote(found[1])
            with suppress(TapeError):
                secrets += Address.parse(each).basic_login.split()[-1:]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        return ascii(text.strip()[:300])


def _variable(name: str) -> str | None:
    return os.environ.get(f"OTEL_REPLAY_{name}", "").strip() or None


def _headers_belong_to(url: str) -> bool:
    """Headers set beside a server's address in the environment are for that server alone."""
    usual = [each for each in (_variable("JAEGER"), _variable("TEMPO")) if each]
    if named := _variable("SOURCE"):
        found = _KIND_AND_URL.fullmatch(named)
        usual.append(found[2] if found else named)
    return not usual or url in usual or any(same_origin(url, each) for each in usual)


def _headers(text: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in text.split(",") if item.strip()]
    if not all(equals and name.strip() and ":" not in name for name, equals, _ in pairs):
        raise TapeError(
            "OTEL_REPLAY_SOURCE_HEADERS must be name=value pairs with commas between them, "
            "such as Authorization=Bearer%20TOKEN,X-Scope-OrgID=team."
        )
    return {unquote(name).strip(): unquote(value).strip() for name, _, value in pairs}


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise TapeError(f"OTEL_REPLAY_WAIT must be a number of seconds, such as 10, not {text!r}.")
    return seconds
