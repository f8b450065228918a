"""What a boundary tells a run about a call, and what comes back from one."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from otel_replay._core.http import Request

Shape = Literal["function", "coroutine", "generator", "async generator"]

MODULE = "(module)"
"""In a tool's input: where it is defined, if another module has a tool of the same name."""


@dataclass(slots=True)
class Upload:
    """A request body that is produced while it is sent. Iterating it notes what passed."""

    source: Any
    chunks: list[bytes] = field(default_factory=list)
    whole: bool = False

    def __iter__(self) -> Iterator[bytes]:
        self.chunks = []
        for chunk in self.source:
            self.chunks.append(bytes(chunk))
            yield chunk
        self.whole = True

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self.chunks = []
        async for chunk in self.source:
            self.chunks.append(bytes(chunk))
            yield chunk
        self.whole = True


@dataclass(slots=True)
class Label:
    """How a call's span follows OpenTelemetry's conventions. None of it is on the tape."""

    operation: str
    """The span's name, or its first word. Like `attributes`, it is always in the clear."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    target: str = ""
    """The rest of the name. Like `content`, it is redacted, and left out under encryption."""
    content: Mapping[str, str] = field(default_factory=dict)
    kind: Literal["client", "producer", "internal"] = "client"
    libraries: tuple[str, ...] = ()
    """Words in the scope names of other instrumentations that describe the same call."""
    frequent: bool = False
    """A run may make hundreds of such calls, and each is brief. Not every one gets a span."""


@dataclass(slots=True)
class Call:
    kind: str
    name: str
    input: Any = None
    """Any value; for HTTP, the body as bytes or an `Upload`."""
    request: Request | None = None
    call_id: str = ""
    watch: Mapping[str, Any] = field(default_factory=dict)
    """Objects that the call may change. Replay puts the change back, or names the call."""
    function: Callable[..., Any] | None = None
    """A tool's own code, to say where it is when no frame of the application is on the stack."""
    receiver: Any = None
    """A tool's `self`, whose attributes are compared, as the variables of its closure are."""
    skip: frozenset[str] = frozenset()
    """Those of them to leave out, such as `self` or `self.cache`."""
    label: Label | None = None
    opaque: bool = False
    """Nothing that happens inside it is recorded, as below an HTTP client's hook."""
    expendable: bool = False
    """It is recorded unasked. Inside a tool it is left out when the budget is short."""
    only_reads: bool = False
    """Off the tape, it may get the answer that it had inside a skipped tool, as a cache would."""
    if_missing: Any = None
    """For set-up, which only a cold process may do: its answer off the tape, as tagged data."""
    called: Any = None
    """The name of its result, such as a key, or a list with one for each item. It may be secret."""
    has_paths: bool = False
    """Its input may name folders that are others on the machine that replays."""
    may_be_new: bool = False
    """A library's write, which may be filling a cache. Off the tape it is listed, and goes on."""
    look: int = 0
    """For a `Look`: how many times it has been made, this one included."""
    ends_at_once: bool = False
    """Its first step is its last, unless that gives `Later`."""


UNKNOWN: Any = object()


class Look(NamedTuple):
    """A question to the machine, such as a file's content. It takes no turn, and changes nothing.

    Its `live` gives `UNKNOWN` for an answer that is nothing for the tape.
    """

    kind: str
    name: str
    input: dict[str, Any] | None = None
    usual: Any = UNKNOWN
    """The answer that is not stored, since a replay assumes it."""
    called: str = ""
    """The name of the variable or the file, which may show its content to be a secret."""
    spare: bool = False
    """A replay can work it out. It is stored only while there is room, and if it has no secret."""


class Bulk(NamedTuple):
    """An expendable call's result that is made only if the budget has room for it."""

    make: Callable[[], Any]
    sample: Any
    times: float
    """How many times the sample's size it will have."""

    @classmethod
    def of(cls, size: int, make: Callable[[], Any]) -> "Bulk":
        return cls(make, " " * 1000, size / 1000)


class Later(NamedTuple):
    """The call gave a coroutine or generator, whose results are further steps."""

    shape: Shape


class End(NamedTuple):
    """A stream or generator has no more to give."""

    value: Any = None
