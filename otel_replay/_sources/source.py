"""Which store to read from, and how to be let in."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote

from otel_replay._core.errors import TapeError
from otel_replay._sources.address import Address


@dataclass(frozen=True)
class Source:
    """One of `jaeger`, `tempo` and `file`. The repr leaves out what may hold a credential."""

    jaeger: str | None = field(default=None, repr=False)
    tempo: str | None = field(default=None, repr=False)
    file: str | os.PathLike[str] | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    ca_file: str | None = None
    wait: float = 5.0

    def __post_init__(self) -> None:
        if sum(map(bool, (self.jaeger, self.tempo, self.file))) > 1:
            raise TapeError("Give only one of --jaeger, --tempo and --file.")

    @classmethod
    def configured(
        cls,
        jaeger: str | None = None,
        tempo: str | None = None,
        file: str | os.PathLike[str] | None = None,
    ) -> Self:
        """The OTEL_REPLAY_* variables give the rest, and the server if no store is named."""
        usual = list(filter(None, (_variable("JAEGER"), _variable("TEMPO"))))
        if not (jaeger or tempo or file):
            jaeger = _variable("JAEGER")
            tempo = None if jaeger else _variable("TEMPO")
        headers = {}
        if (server := jaeger or tempo) and _headers_belong_to(server, usual):
            headers = _headers(_variable("SOURCE_HEADERS") or "")
        wait = _seconds(text) if (text := _variable("WAIT")) else cls.wait
        return cls(jaeger, tempo, file or None, headers, _variable("CA_FILE"), wait)


def _variable(name: str) -> str | None:
    return os.environ.get(f"OTEL_REPLAY_{name}", "").strip() or None


def _headers_belong_to(server: str, usual: list[str]) -> bool:
    """Headers set beside a server's address in the environment are for that server alone."""
    return (
        not usual
        or server in usual
        or Address.parse(server).origin in (Address.parse(url).origin for url in usual)
    )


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
