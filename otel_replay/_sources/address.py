"""A server's URL, with any password taken out so that it can be printed."""

import base64
import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from otel_replay._core.errors import TapeError

_DEFAULT_PORTS = {"http": 80, "https": 443}
# People paste the page they are on, or the API's own address.
PAGE = r"/search|/trace/[^/]+|/api/(v\d/)?traces(/[^/]+)?|/api/v3"


@dataclass(frozen=True)
class Address:
    origin: str
    base_path: str
    login: tuple[str, str] | None = field(repr=False)

    def __str__(self) -> str:
        return self.origin + self.base_path

    @property
    def basic_login(self) -> str:
        """The value of an Authorization header, if the URL had a user's name."""
        return basic_login(*self.login) if self.login else ""

    @classmethod
    def parse(cls, url: str, page: str = "") -> Self:
        """`page` matches an end of the path that is to be left off."""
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
        return cls(
            f"{parts.scheme}://{host}", re.sub(f"({page})?/*$", "", parts.path, count=1), login
        )


def basic_login(name: str, password: str) -> str:
    pair = f"{name}:{password}".encode(errors="replace")
    return f"Basic {base64.b64encode(pair).decode()}"


def same_origin(one: str, other: str) -> bool:
    """Never true of a store that is not reached by HTTP."""
    try:
        return Address.parse(one).origin == Address.parse(other).origin
    except TapeError:
        return False
