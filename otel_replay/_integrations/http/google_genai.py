"""google-genai. Its requests pass through httpx or aiohttp; this sees to Vertex AI's credentials.

Only some runs of a warm process fetch a token, and a replay has none to fetch it with.
"""

from importlib import import_module
from typing import Any

from otel_replay._boundaries.off_tape import awaited_housekeeping, housekeeping
from otel_replay._integrations import require
from otel_replay._patch.rebinding import replace_function

_STAND_IN = "placeholder"


def hook(client: Any) -> None:
    require(client, "load_auth", "get_token_from_credentials", "async_get_token_from_credentials")
    replace_function(client, "load_auth", housekeeping(_no_credentials))
    replace_function(client, "get_token_from_credentials", housekeeping(_token))
    replace_function(client, "async_get_token_from_credentials", awaited_housekeeping(_token))


def _no_credentials(*, project: str | None) -> tuple[Any, str]:
    if not project:
        raise ValueError("Set GOOGLE_CLOUD_PROJECT: a replay looks up no credentials to find it.")
    return import_module("google.auth.credentials").AnonymousCredentials(), project


def _token(*args: Any, **kwargs: Any) -> str:
    return _STAND_IN
