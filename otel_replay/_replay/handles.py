"""What a skipped argument is on replay when the caller supplies none."""

from typing import Any, NoReturn

from otel_replay._core.divergence import Divergence
from otel_replay._replay.verdict import Verdict


class Handle:
    """It can be passed around, to a tool say. Any other use ends the replay and names it."""

    def __init__(self, name: str, verdict: Verdict) -> None:
        vars(self).update(_name=name, _verdict=verdict)

    def __repr__(self) -> str:
        return f"<skipped argument {self._name!r}>"

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # Libraries probe for these.
            raise AttributeError(attribute)
        self._used()

    def _used(self, *args: Any, **kwargs: Any) -> NoReturn:
        name = self._name
        cure = (
            f"Supply one: --argument {name}=module:object, or replay(tape, entry, "
            f"arguments={{{name!r}: ...}}). It makes no live call. Or use it only inside a @tool."
        )
        message = f"the code used the skipped argument {name!r}, which is not on the tape."
        verdict: Verdict = self._verdict
        verdict.diverge(Divergence("unrecorded", message, causes=[cure]))

    __call__ = __getitem__ = __setitem__ = __setattr__ = __iter__ = __len__ = _used
    __enter__ = __exit__ = __aenter__ = __aexit__ = __aiter__ = __contains__ = _used
    __await__ = __next__ = __delitem__ = __int__ = __float__ = __fspath__ = __lt__ = __gt__ = _used
    __add__ = __radd__ = __truediv__ = _used

    def __bool__(self) -> bool:
        return True
