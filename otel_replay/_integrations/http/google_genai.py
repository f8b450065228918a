"""google-genai. Its requests pass through httpx or aiohttp; this sees to Vertex AI's credentials.

Only some runs of a warm process fetch a token, and a replay has none to fetch it with.
"""

from importlib import import_module
from typing import Any

from otel_replay._boundaries.off_tape import awaited_housekeeping, housekeeping
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import raise_as_it_is

_CLIENT = "google.genai._api_client"


def _no_credentials(*args: Any, project: str | None = None, **kwargs: Any) -> tuple[Any, str]:
    if not project:
        advice = "Set GOOGLE_CLOUD_PROJECT: a replay looks up no credentials to find it."
        raise_as_it_is(ValueError(advice))
    return import_module("google.auth.credentials").AnonymousCredentials(), project


def _token(*args: Any, **kwargs: Any) -> str:
    return "placeholder"


_HOOKS = {
    "load_auth": housekeeping(_no_credentials),
    "get_token_from_credentials": housekeeping(_token),
    "async_get_token_from_credentials": awaited_housekeeping(_token),
}

INTEGRATIONS = [
    Integration(
        _CLIENT,
        [Target(f"{_CLIENT}:{name}", hook, "kept off the tape") for name, hook in _HOOKS.items()],
        versions="google-genai>=3,<4",
    )
]
