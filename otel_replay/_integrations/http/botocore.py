"""botocore, and so boto3. Its requests pass through urllib3; this sees to the rest.

Only some runs of a warm process fetch credentials, and a replay has none, so the fetch stays
off the tape and a replay signs with stand-ins.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from otel_replay._boundaries.off_tape import housekeeping
from otel_replay._integrations import require
from otel_replay._integrations.http.http_client import TapedResponse
from otel_replay._patch.rebinding import replace_function, replace_method
from otel_replay._run import PROCESS

_STAND_IN = "placeholder"


def hook(session: Any) -> None:
    credentials, signers, response, checksums, legacy, special = (
        import_module(f"botocore.{name}")
        for name in (
            *("credentials", "signers", "response"),
            *("httpchecksum", "retryhandler", "retries.special"),
        )
    )
    require(session.Session, "get_credentials")
    require(credentials.RefreshableCredentials, "_refresh", "get_frozen_credentials")
    require(signers.RequestSigner, "get_auth_instance")
    require(response.StreamingBody, "_verify_content_length")
    stand_in = credentials.Credentials(_STAND_IN, _STAND_IN)

    def get_auth_instance(real: Any) -> Any:
        def with_stand_in(signer: Any, *args: Any, **kwargs: Any) -> Any:
            if signer._credentials is None:  # The client was made with none.
                kwargs["request_credentials"] = stand_in
            return real(signer, *args, **kwargs)

        return housekeeping(with_stand_in)(real)

    def get_credentials(real: Any) -> Any:
        look_up = housekeeping(lambda own: own._credentials or stand_in)(real)
        return lambda own: _Deferred(lambda: look_up(own)) if PROCESS.for_replay else look_up(own)

    replace_method(session.Session, "get_credentials", get_credentials)
    for cls in vars(credentials).values():
        if isinstance(cls, type) and "_refresh" in vars(cls):
            replace_method(cls, "_refresh", housekeeping())
    frozen = housekeeping(lambda own: stand_in.get_frozen_credentials())
    replace_method(credentials.RefreshableCredentials, "get_frozen_credentials", frozen)
    replace_method(signers.RequestSigner, "get_auth_instance", get_auth_instance)

    # Redaction makes a body's length and checksums stale. The recorded run has checked them.
    replace_method(response.StreamingBody, "_verify_content_length", _unless_whole)
    replace_method(checksums.StreamingChecksumBody, "_validate_checksum", housekeeping())
    replace_function(
        checksums, "_handle_bytes_response", housekeeping(lambda reply, *rest: reply.content)
    )
    replace_method(legacy.CRC32Checker, "_check_response", housekeeping())
    replace_method(special.RetryDDBChecksumError, "is_retryable", housekeeping())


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


def _unless_whole(real: Any) -> Any:
    def _verify_content_length(body: Any) -> None:
        source = getattr(body._raw_stream, "_fp", None)
        if not (isinstance(source, TapedResponse) and source.body.whole):
            real(body)

    return _verify_content_length
