"""Which store to read from, and how to be let in."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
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
    def configured(cls, **given: Any) -> Self:
        """Fill what is not given (or is None) from the OTEL_REPLAY_* variables."""
        values = {name: value for name, value in given.items() if value not in (None, "", {})}
        servers = {name: url for name in ("jaeger", "tempo") if (url := _variable(name.upper()))}
        if not values.keys() & {"jaeger", "tempo", "file"} and servers:
            preferred = next(iter(servers))
            values[preferred] = servers[preferred]
        server = values.get("jaeger") or values.get("tempo")
        if server and "headers" not in values and _headers_belong_to(server, servers):
            values["headers"] = _headers(_variable("SOURCE_HEADERS"))
        values.setdefault("ca_file", _variable("CA_FILE") or None)
        if "wait" not in values and (wait := _variable("WAIT")):
            values["wait"] = _seconds(wait)
        return cls(**values)


def _variable(name: str) -> str:
    return os.environ.get(f"OTEL_REPLAY_{name}", "").strip()


def _headers_belong_to(server: str, servers: dict[str, str]) -> bool:
    """Headers set beside a server's address in the environment are for that server alone."""
    return (
        not servers
        or server in servers.values()
        or any(
            Address.parse(url).origin == Address.parse(server).origin for url in servers.values()
        )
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
