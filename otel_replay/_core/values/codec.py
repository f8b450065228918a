"""Encoding, decoding and restoring values under one set of handles and module names."""

from collections.abc import Callable, Mapping
from typing import Any

from otel_replay._core.errors import ours
from otel_replay._core.values.decoder import Decoder
from otel_replay._core.values.encoder import Encoder
from otel_replay._core.values.plain import NOT_PLAIN, plain_copy
from otel_replay._core.values.restore import restore


class Codec:
    """`handles` names objects by id, and may change later. `modules` renames modules.

    Without `natural` a DataFrame or the like is only its type, as it was in format 1.
    """

    def __init__(
        self, handles: Mapping[int, str] = {}, modules: Mapping[str, str] = {}, natural: bool = True
    ) -> None:
        self._natural = natural
        self._handles = handles
        self._modules = modules

    def encode(self, value: Any) -> tuple[Any, list[str]]:
        """A snapshot of the value, and the types of the parts that will stop `decode`.

        Never raises. The data is a unit: a part of it may refer to an earlier part.
        """
        try:
            if (data := plain_copy(value, self._handles)) is not NOT_PLAIN:
                return data, []
            encoder = self._encoder()
            return encoder.encode(value), list(encoder.unstorable)
        except ours(Exception):  # No stack is left, or the class will not even give its name.
            return {"$": "opaque", "type": "builtins:object"}, ["builtins:object"]

    def describe(self, value: Any, room: int) -> tuple[Any, int]:
        """Data only to compare, and its size in items. Past `room`, its tag is "large"."""
        return self._encoder().describe(value, room)

    def in_part(self, value: Any) -> list[str]:
        """The types in a value whose data does not tell all their instances apart."""
        (encoder := self._encoder()).encode(value)
        return list(dict.fromkeys(encoder.in_part))

    def _encoder(self) -> Encoder:
        return Encoder(self._handles, self._modules, self._natural)

    def decode(self, data: Any, handle: Callable[[str], Any] | None = None) -> Any:
        """The value, or `TapeError`. `handle` gives the object for a handle's name."""
        return Decoder(data, self._modules, handle).value(data)

    def restore(self, target: Any, after_data: Any) -> bool:
        """Changes `target` in place so that it encodes to `after_data`, if it can."""
        return restore(target, after_data, self._handles, self._modules, self._natural)
