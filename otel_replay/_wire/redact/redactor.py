"""The redactor of one run."""

import base64
import json
from collections.abc import Callable, Mapping
from itertools import filterfalse
from typing import Any
from urllib.parse import unquote

from otel_replay._core.errors import ignoring
from otel_replay._core.http import Headers
from otel_replay._wire.redact import names
from otel_replay._wire.redact.assignments import COOKIE, without_scheme
from otel_replay._wire.redact.binding import Binder
from otel_replay._wire.redact.bodies import RecentBodies, body_edits
from otel_replay._wire.redact.drawn import Drawn
from otel_replay._wire.redact.edits import Edit, Lazy, edited, edited_bytes, to_bytes, to_text
from otel_replay._wire.redact.ledger import ANSWERS, CREDENTIAL, NUMBERED, REDACTED, is_stand_in
from otel_replay._wire.redact.pieces import Joiner
from otel_replay._wire.redact.rules import Rules
from otel_replay._wire.redact.scanner import Scanner
from otel_replay._wire.redact.stream import StreamRedactor, is_event_stream, open_stream
from otel_replay._wire.redact.supplied import Supplied
from otel_replay._wire.redact.tagged import TaggedWalk

_USERINFO = Lazy(r"[A-Za-z][\w+.-]*+://([^/?#]+)@")
_MOST_HEADERS_KEPT = 100
_SHORTEST_SESSION = 16
_FETCHES = Lazy(
    r"_*(?:get|fetch|read|load|look_?up|retrieve|refresh|create|generate|issue|mint|new)_?(\w{3,80})"
)
_ONE_WORD = Lazy(r"(?=\D*+\d|.{20})\S{8,}+")


class Redactor:
    """Not safe for threads: the caller holds a lock, also around a stream's methods.

    `series` is "in" for what the code under replay produces (inputs of calls, the run's outcome),
    and "out" for what replay feeds it (arguments, results). Inside a tool they are "sub" and
    "sub-out". "request" is for a web request, whose credentials get no numbers, unless they are the
    value of a secret variable: see `know_variables`.
    `will_compare` keeps what `same_but_for_placeholders` and `assumed` need.
    """

    def __init__(self, rules: Rules, will_compare: bool = True) -> None:
        self._will_compare = will_compare
        self._scanner = Scanner(rules)
        self._ledger = self._scanner.ledger
        self._tagged = TaggedWalk(self._scanner)
        self._recent = RecentBodies(self._scanner)
        self._binder = Binder(self._ledger)
        self._headers: dict[str, dict[tuple[str, str], tuple[str, str]]] = {}
        self._headers_known = 0
        self._crossing: set[str] = set()
        self.supplied = Supplied()
        self.drawn = Drawn(self._ledger)

    @property
    def assumed(self) -> list[str]:
        """A sentence for each redacted value that the code supplied, and replay cannot compare."""
        return self.supplied.sentences()

    def text(self, text: str, series: str) -> str:
        self._begin("value", series)
        return self._scanner.settled(self._scanner.replaced, text)

    def data(self, tagged: Any, series: str, listed: bool = True) -> Any:
        """Without `listed`, what it redacts is the caller's to report, and not in `assumed`."""
        self._begin("value", series)
        redacted = self._scanner.settled(self._tagged.whole, tagged)
        if self._will_compare and listed:
            self.supplied.begin()
            self.supplied.in_data(tagged, redacted)
        return redacted

    def answer(self, call: str, value: Any, series: str) -> Any:
        """What a call such as `get_token()` returns has no name but the call's."""
        if type(value) is not str or not _ONE_WORD.re.fullmatch(value):
            return value
        fetched = _FETCHES.re.fullmatch(call)
        return self.data({fetched[1]: value}, series)[fetched[1]] if fetched else value

    def under(self, name: Any, value: Any, series: str) -> Any:
        """A result as it would be redacted in a field of this name. A list names each item."""
        cls: type = type(value)
        if type(name) is list and cls is list and len(name) == len(value):
            return [self.under(*named, series) for named in zip(name, value, strict=True)]
        if type(name) is not str or not self.is_telling(name):
            return value
        if cls in (list, set):
            return cls(self.under(name, each, series) for each in value)
        if cls is dict:
            return {key: self.under(f"{name}:field", each, series) for key, each in value.items()}
        if cls is bytes:
            return to_bytes(self.under(name, to_text(value), series))
        if cls is not str:
            return value
        if value.startswith(("{", "[")) and not is_stand_in(value):  # JSON must stay JSON.
            field = self.text(f"{{{json.dumps(name)}: {value}}}", series)
            return field.partition('": ')[2][:-1]
        return next(iter(self.data({name: value}, series).values()))

    def is_telling(self, name: str) -> bool:
        """Whether a value under this name may be redacted for the name alone."""
        return bool(self._scanner.rules.label(name))

    def has_hidden(self, text: str) -> bool:
        """Whether it is a part of some value that was redacted."""
        return any(text in value for value in self._ledger.placeholders)

    def url(self, url: str, series: str) -> str:
        self._begin("url", series)
        redacted = self._scanner.settled(self._each_header, [("", url)])[0][1]
        if self._will_compare:
            self.supplied.in_url(url, redacted)
        return redacted

    def headers(self, headers: Headers, series: str) -> list[tuple[str, str]]:
        self._begin("headers", series)
        self.supplied.begin()
        return self._scanner.settled(self._each_header, headers)

    def body(
        self, content: bytes, content_type: str, series: str, content_encoding: str | None = None
    ) -> bytes:
        self._begin("body", series)
        redacted = self._body(content, content_type, series, content_encoding)
        if self._will_compare and redacted != content:
            self.supplied.in_body(content, redacted, content_type, content_encoding or "")
        return redacted

    def _body(
        self, content: bytes, content_type: str, series: str, content_encoding: str | None
    ) -> bytes:
        if content_encoding or is_event_stream(content_type):
            stream = self.stream(content_type, content_encoding, series)
            return (stream.feed(content) + stream.finish())[0]
        if series == "in" and self._will_compare:
            self._binder.note_sent(content)
        if content.startswith((b'{"', b"[{", b"{\n")):
            return self._recent.redacted(content)
        edits = self._scanner.settled(body_edits, self._scanner, content, content_type)
        return edited_bytes(content, edits)

    def stream(
        self, content_type: str, content_encoding: str | None, series: str
    ) -> StreamRedactor:
        return open_stream(self._scanner, content_type, content_encoding, series)

    def know_variables(self, values: Mapping[str, str], request: str) -> dict[str, str]:
        """From now on, a credential that is one of these variables' values says whose it is.

        Gives the names whose value an earlier one has too, each with that earlier name.
        """
        holders, same = self._ledger.variables, {}
        for name, value in values.items():
            if (key := value.strip()) and holders.setdefault(key, name) != name:
                same[name] = holders[key]
        for value, name in [each for each in holders.items() if "," in each[0]]:
            for key in filter(None, map(str.strip, value.split(","))):  # An old key and a new one.
                holders.setdefault(key, name)
        self._ledger.series = "request"
        for key, name in holders.items():
            # The name of a header, or a place in the path, need not show that it holds a key.
            if key in request and self.is_telling(name):
                self._ledger.learn(key, CREDENTIAL, doubtful=True)
        return same

    def joiner(self, series: str, encode: Callable[[Any], Any]) -> Joiner:
        """For the items of one generator. `encode` gives an item's tagged form."""

        def redact(item: Any, searched: Any) -> Any:
            redacted = self.data(searched, series)
            if self._will_compare:
                self.supplied.in_data(item, redacted)
            return redacted

        return Joiner(self._scanner, series, encode, redact)

    def same_but_for_placeholders(self, recorded: bytes | str, replayed: bytes | str) -> bool:
        """Whether two redacted inputs differ only in values that replay could not know.

        Call it right after redacting the input. A true answer binds those values for the rest of
        the run, and is noted in `assumed`.
        """
        texts = (
            to_text(each) if isinstance(each, bytes) else each for each in (recorded, replayed)
        )
        if not self._binder.bind(*texts):
            return False
        self.supplied.taken_for(self._binder.taken_for)
        if self._binder.renamed:
            self._recent.forget()
            self._headers.clear()
        return True

    def _begin(self, part: str, series: str) -> None:
        self._ledger.series = series
        if not self._will_compare:
            return
        # A crossing is one value, or one URL with its headers and body, in any order.
        if part == "value" or not self._crossing.isdisjoint((part, "value")):
            self._crossing.clear()
            self._ledger.fresh.clear()
            self._binder.renamed.clear()
        self._crossing.add(part)

    def _url(self, url: str) -> str:
        if "@" in url and (userinfo := _USERINFO.re.match(url)):
            user, _, password = userinfo[1].partition(":")
            self._ledger.learn(unquote(password or user), CREDENTIAL, doubtful=True)
            # No brackets: parsers would take them for an IPv6 address.
            rest = self._url("//" + url[userinfo.end() :])[2:]
            return f"{url[: userinfo.start(1)]}{CREDENTIAL}@{rest}"
        if not self._may_hold_secret(url):
            return url
        return edited(url, self._scanner.prose(url, own_function=False))

    def _each_header(self, headers: Headers) -> list[tuple[str, str]]:
        """Most headers repeat. The others are mostly ids and counts, which one test clears."""
        known, series = len(self._ledger.anchors), self._ledger.series
        if self._headers_known != known:
            self._headers_known = known
            self._headers.clear()
        kept = self._headers.setdefault(series, {})
        if len(kept) > _MOST_HEADERS_KEPT:
            kept.clear()
        if new := list(filterfalse(kept.__contains__, headers)):
            label = self._scanner.rules.label
            unnamed = {pair: pair for pair in new if not label(pair[0])}
            text = "\n".join([value for _, value in unnamed])
            if "@" not in text and not self._may_hold_secret(text):
                kept |= unnamed
            for name, value in new:
                if (name, value) not in kept:
                    kept[name, value] = name, self._header(name, value)
        return list(map(kept.__getitem__, headers))

    def _may_hold_secret(self, url: str) -> bool:
        return "+" in url or self._scanner.suspects(url.encode("ascii", "replace"))

    def _header(self, name: str, value: str) -> str:
        redacted = self._header_value(name, value)
        if not name or self._ledger.series in ANSWERS or CREDENTIAL not in redacted:
            return redacted
        # A request's headers carry credentials for the transport, which are not compared.
        return NUMBERED.re.sub(REDACTED, redacted)

    def _header_value(self, name: str, value: str) -> str:
        lower = name.lower()
        if lower in ("cookie", "set-cookie"):
            return self._cookies(value, first_only=lower == "set-cookie")
        label = self._scanner.rules.label(name)
        if label and not names.is_strong(label):
            # A replay may have a stand-in here, and must drop the header as the recording did.
            bare = without_scheme(value)
            is_key = bare != value or is_stand_in(bare) or lower.endswith(("-token", "auth"))
            label = CREDENTIAL if is_key else self._scanner.verdict(label, value)
        if not label or not value:
            return self._url(value)
        if value[:6].lower() == "basic ":
            with ignoring(ValueError):
                pair = to_text(base64.b64decode(without_scheme(value)))
                self._ledger.learn(pair.partition(":")[2], CREDENTIAL, doubtful=True)
        return self._scanner.field(value, label, doubtful=True)

    def _cookies(self, header: str, first_only: bool) -> str:
        edits = []
        for cookie in COOKIE.re.finditer(header.partition(";")[0] if first_only else header):
            # Short cookies are preferences, whose values are ordinary words and numbers.
            name = REDACTED
            if len(cookie[1]) >= _SHORTEST_SESSION or self._is_session(cookie[0]):
                self._ledger.learn(cookie[1].strip('"'), CREDENTIAL, doubtful=True)
                name = self._ledger.placeholder(cookie[1].strip('"'), CREDENTIAL)
            edits.append(Edit(*cookie.span(1), name))
        return edited(header, edits)

    def _is_session(self, cookie: str) -> bool:
        name = cookie.partition("=")[0].lower()
        return "sess" in name or name.endswith("sid") or bool(self._scanner.rules.label(name))
