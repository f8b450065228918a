"""A server's URL, with any password taken out so that it can be printed."""

import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from otel_replay._core.errors import TapeError

_DEFAULT_PORTS = {"http": 80, "https": 443}
# People paste the page they are on, or the API's own address.
_PAGE = re.compile(r"(/search|/trace/[^/]+|/api/(v\d/)?traces(/[^/]+)?|/api/v3)?/*$")


@dataclass(frozen=True)
class Address:
    origin: str
    base_path: str
    login: tuple[str, str] | None = field(repr=False)

    def __str__(self) -> str:
        return self.origin + self.base_path

    @classmethod
    def parse(cls, url: str) -> Self:
        url = url.strip().strip("\"'")
        # The URL is not repeated: in one that does not parse, the password could be anywhere.
        malformed = TapeError(
            "The server's address must look like http://localhost:16686 or "
            "https://user:password@host/base-path. Percent-encode any / ? # in a password."
        )
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            port = parts.port
        except ValueError:
            raise malformed from None
        garbled = "@" in parts.path or not url.isprintable()
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or garbled:
            raise malformed
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        if port not in (None, _DEFAULT_PORTS[parts.scheme]):
            host += f":{port}"
        login = None
        if parts.username is not None:
            login = unquote(parts.username), unquote(parts.password or "")
        return cls(f"{parts.scheme}://{host}", _PAGE.sub("", parts.path, count=1), login)
