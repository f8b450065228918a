"""botocore, and so boto3. Its requests pass through urllib3; this sees to the rest.

Only some runs of a warm process fetch credentials, and a replay has none, so the fetch stays
off the tape and a replay signs with stand-ins.
"""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Any

from otel_replay._boundaries.off_tape import housekeeping
from otel_replay._integrations.http.http_client import TapedResponse
from otel_replay._patch.declaration import Integration, Target


@cache
def _stand_in() -> Any:
    return import_module("botocore.credentials").Credentials("placeholder", "placeholder")


def _get_auth_instance(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    def with_stand_in(signer: Any, *args: Any, **kwargs: Any) -> Any:
        if signer._credentials is None:  # The client was made with none.
            kwargs["request_credentials"] = _stand_in()
        return real(signer, *args, **kwargs)

    return housekeeping(with_stand_in)(real, *args, **kwargs)


def _deferred(real: Any, /, *args: Any, **kwargs: Any) -> "_Deferred":
    return _Deferred(partial(real, *args, **kwargs))


class _Deferred:
    """Credentials for a client that is made while the replay command imports the application."""

    method = "deferred"

    def __init__(self, look_up: Callable[[], Any]) -> None:
        self._look_up = look_up

    def get_deferred_property(self, name: str) -> Callable[[], Any]:
        return lambda: getattr(self._look_up(), name, None)

    def __getattr__(self, name: str) -> Any:
        if (found := self._look_up()) is None:
            raise import_module("botocore.exceptions").NoCredentialsError()
        return getattr(found, name)


def _unless_whole(real: Any, /, body: Any, *args: Any, **kwargs: Any) -> Any:
    source = getattr(body._raw_stream, "_fp", None)
    whole = isinstance(source, TapedResponse) and source.body.whole
    return None if whole else real(body, *args, **kwargs)


_NEWER = "credentials:_ResilientRefreshableCredentials._refresh"
_HOOKS = {
    "session:Session.get_credentials": housekeeping(
        lambda session, *a, **k: session._credentials or _stand_in()
    ),
    "credentials:RefreshableCredentials._refresh": housekeeping(),
    _NEWER: housekeeping(),
    "credentials:RefreshableCredentials.get_frozen_credentials": housekeeping(
        lambda *a, **k: _stand_in().get_frozen_credentials()
    ),
    "signers:RequestSigner.get_auth_instance": _get_auth_instance,
    # Redaction makes a body's length and checksums stale. The recorded run has checked them.
    "response:StreamingBody._verify_content_length": _unless_whole,
    "httpchecksum:StreamingChecksumBody._validate_checksum": housekeeping(),
    "httpchecksum:_handle_bytes_response": housekeeping(lambda reply, *a, **k: reply.content),
    "retryhandler:CRC32Checker._check_response": housekeeping(),
    "retries.special:RetryDDBChecksumError.is_retryable": housekeeping(),
}
_VERSIONS = "botocore>=1.36,<2"

INTEGRATIONS = [
    Integration(
        "botocore.session",
        [
            Target(f"botocore.{path}", hook, "kept off the tape", optional=path == _NEWER)
            for path, hook in _HOOKS.items()
        ],
        versions=_VERSIONS,
        private=[
            "botocore.session:Session._credentials",
            "botocore.signers:RequestSigner._credentials",
            "botocore.response:StreamingBody._raw_stream",
        ],
    ),
    Integration(
        "botocore.session",
        [
            Target(
                "botocore.session:Session.get_credentials",
                _deferred,
                "kept off the tape",
                always=True,
            )
        ],
        versions=_VERSIONS,
        needs=["the replay command"],
    ),
]
