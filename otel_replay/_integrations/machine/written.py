"""What has been written through one open file, in the form in which it is compared."""

import hashlib
from typing import Any

from otel_replay._integrations.machine.askers import readable

MOST_KEPT = 4 * 2**20
"""Past this size only a digest is kept."""


class Written:
    """The file as it stands after each write, however the buffers have cut them.

    With `appends`, others write to the file too, and only this handle's bytes are kept.
    """

    def __init__(self, content: bytes, appends: bool) -> None:
        self.appends, self.is_touched = appends, False
        self.has_gap = False
        """Something was written past us, as C code does through the descriptor."""
        self.size = len(content)
        self._content = bytearray(content)
        self._digest: Any = None

    def add(self, data: bytes | memoryview, at: int) -> None:
        self.is_touched = True
        at = self.size if self.appends else at
        self.has_gap |= at > self.size
        self.size = max(self.size, at + len(data))
        if self._digest is None and self.size > MOST_KEPT:
            self._digest, self._content = hashlib.sha256(self._content), bytearray()
        if self._digest is None:
            self._content[at : at + len(data)] = data
        else:
            self._digest.update(data)

    def truncate(self, size: int) -> None:
        self.is_touched = True
        if not self.appends or not size:
            self.has_gap |= size > self.size
            self.size = size
            del self._content[size:]

    def described(self) -> dict[str, Any]:
        if self._digest is None:
            return {"content": readable(bytes(self._content))}
        return {"size": self.size, "sha256": self._digest.hexdigest()}
