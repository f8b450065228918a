"""An answer as it is written on a command line."""

import builtins
import json
import pkgutil
import re
from dataclasses import dataclass
from typing import Any

from otel_replay._replay.options import BadOption

_RAISE = re.compile(r"raise ([A-Za-z_][\w.]*)(?:: ?(.*)|\(['\"]?(.*?)['\"]?\))?\s*", re.DOTALL)
_FENCED = re.compile(r"\s*(`+|~{3,})(?:json\w*|js|javascript)?(.*?)\1\s*", re.DOTALL | re.I)
_MEANT_AS_JSON = re.compile(r"""^\s*(?:['`]?[{\[]|```|~~~)|\{\s*"[^"\n]*"\s*:""", re.MULTILINE)
_STATUS = re.compile(r"status ([1-5]\d\d)(?:: ?(.*))?\s*", re.DOTALL)


@dataclass(frozen=True)
class Written:
    """Text that may be JSON. Which it is depends on the call that it answers."""

    text: str

    def unfenced(self) -> "Written":
        """Less the Markdown fence in which JSON comes out of a chat or a page."""
        found = _FENCED.fullmatch(self.text)
        return Written(found[2]) if found else self

    def data(self) -> Any:
        text = self.unfenced().text
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            if text != self.text or _MEANT_AS_JSON.search(text):
                raise BadOption(
                    f"it is not JSON ({error}). Check the shell's quoting, and take away any text "
                    "around it. If it is meant as text, put it in double quotes."
                ) from None
            return text

    def as_text(self) -> Any:
        """Where text is expected, only a quoted string and null are JSON."""
        quoted = re.fullmatch(r'\s*("(\\.|[^"\\])*"|null)\s*', self.text)
        return self.data() if quoted else self.text


@dataclass(frozen=True)
class Response:
    """Named like the responses of httpx and requests, which serve as answers too."""

    status_code: int
    content: bytes | None


def understood(answer: Any) -> Any:
    """`raise NAME: message` as an exception, and `status 503: body` as a response."""
    if isinstance(answer, type) and issubclass(answer, BaseException):
        return _made(answer, "")
    if not isinstance(answer, Written):
        return answer
    if found := _RAISE.fullmatch(answer.text):
        return _made(_exception_class(found[1]), found[2] or found[3] or "")
    if found := _STATUS.fullmatch(answer.text):
        return Response(int(found[1]), None if found[2] is None else encoded(found[2]))
    return answer


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _exception_class(name: str) -> type[BaseException]:
    try:
        found = pkgutil.resolve_name(name) if "." in name else getattr(builtins, name, None)
    except (ImportError, AttributeError, ValueError):
        found = None
    if isinstance(found, type) and issubclass(found, BaseException):
        return found
    classes: list[type[BaseException]] = [BaseException]
    for cls in classes:
        classes += cls.__subclasses__()
    named = {f"{cls.__module__}.{name}": cls for cls in classes if cls.__name__ == name}
    if len(named) != 1:
        examples = " or ".join(sorted(named)) or "myapp.errors.NotFound"
        raise BadOption(f"Which exception is {name}? Give its full name, such as {examples}.")
    return named.popitem()[1]


def _made(cls: type[BaseException], message: str) -> BaseException:
    try:
        return cls(message)
    except TypeError:  # It wants more than a message.
        return cls.__new__(cls, message)
