"""Credentials that show by their shape. All of it reads ASCII, one byte to a character."""

from collections.abc import Iterator

from otel_replay._wire.redact.edits import Lazy

KEY_CHARACTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+/."
_MASK = bytes(ord("a") if byte in KEY_CHARACTERS else ord(" ") for byte in range(256))
_RUN = b"a" * 20
# Past this, a run is an encoded file, in which a prefix would turn up by chance.
_RUN_START = 400

_SHAPES = (
    rb"sk-(?=[\w-]{0,200}[0-9A-Z]|(?:proj|ant)-|[a-z]{20})[\w-]{17,}+",
    rb"[sr]k_(?:live|test)_\w{12,}+|sk_[0-9a-f]{32,}+|whsec_[\w+/]{20,}+=*+",
    rb"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])|ABSK[\w+/]{60,}+=*+",
    rb"gh[pousr]_\w{20,}+|github_pat_\w{20,}+|glpat-[\w-]{16,}+",
    rb"AIza[\w-]{30,45}+(?![\w+-])|ya29\.[\w-][\w.-]{18,}[\w-]|GOCSPX-[\w-]{20,}+",
    rb"(?:xox[abeprs]|xapp)-[\w-]{15,}+",
    rb"(?:hf|gsk|r8|npm|shpat|shpss|dop_v1|lin_api|ntn)_[A-Za-z0-9]{24,}+",
    rb"(?:xai|pplx|nvapi|tvly|pypi)-(?=[\w-]{0,60}[0-9A-Z])[\w-]{30,}+",
    rb"(?:lsv2_(?:pt|sk)|pcsk|sb_secret)_\w{24,}+|dapi[0-9a-f]{32}|hvs\.[\w-]{24,}+",
    rb"SG\.[\w-]{16,}+\.[\w-]{16,}+|AGE-SECRET-KEY-1\w{40,}+",
    rb"eyJ[\w-]{8,}+\.(?:eyJ|(?=[\w-]*+\.))[\w-]*+(?:\.[\w-]++){0,3}",
)
_KEY = Lazy(
    rb"(?:(?<![\w-])|(?<=\\[bfnrt])|(?<=\\u\w{4})|(?<=\\x\w\w))(?:" + b"|".join(_SHAPES) + rb")"
)
_PREFIX = Lazy(
    rb"sk[-_]|rk_|whsec_|A(?:[KSB]IA|CCA|BSK|Iza|GE-)|g(?:h._|ithub_|lpat|sk_)|ya29|GOCSPX|"
    rb"x(?:ox|app|ai-)|h(?:f_|vs\.)|r8_|n(?:pm_|tn_|vapi)|s(?:hp|b_)|d(?:op_|api)|l(?:in_|sv2)|"
    rb"p(?:plx|ypi|csk)|tvly|SG\.|eyJ"
)

_PRIVATE_KEY = Lazy(
    rb"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,6}-----"
    rb"(?:[\w+/=\s\\:,.]|-(?!----))*+(?:-----END [A-Z ]{0,50}-----)?)"
)
_BEARER = Lazy(rb"[Bb](?:earer|EARER) ++((?=[\w.~+/-]{0,40}[0-9_]|[\w.~+/-]{20})[\w.~+/-]{8,}+=*+)")
_BASIC = Lazy(
    rb"Basic ++((?=[A-Za-z0-9+/]{1,40}[0-9=]|(?:[a-z]{0,9}[A-Z]){4})"
    rb"(?:[A-Za-z0-9+/]{4}){2,}+(?:[A-Za-z0-9+/]{2,3}=++)?(?![\w-]))"
)
_IN_URL = (
    Lazy(rb"""://[^\s/:"'?#]{0,200}+:([^\s/"?]{1,2000})@"""),
    Lazy(rb"://hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{12,}+)"),
    Lazy(rb"/api/webhooks/\d++/([\w-]{20,}+)"),
    Lazy(rb"/bot(\d{5,}+(?::|%3[Aa])[\w-]{20,}+)"),
    Lazy(rb"://api\.telegram\.org/(?:file/)?bot([^\s/\"']++)"),
)
_TELEGRAM = Lazy(rb"\d{8,12}:AA[\w-]{30,}+")


def _telegram_span(data: bytes, run: int) -> Iterator[tuple[int, int]]:
    if bot := _TELEGRAM.re.search(data, max(run - 13, 0), run + 64):
        yield bot.span()


def key_spans(data: bytes) -> Iterator[tuple[int, int]]:
    """Where credentials stand. Only long runs of key characters meet a regular expression."""
    mask = data.translate(_MASK)
    ordinary = set()
    start = mask.find(_RUN)
    while start >= 0:
        end = mask.find(b" ", start)
        end = len(data) if end < 0 else end
        run = data[start : min(end, start + _RUN_START)]
        if run not in ordinary:
            if _PREFIX.re.search(run):
                for key in _KEY.re.finditer(data, start, end + 2):
                    if key.start() - start < _RUN_START:
                        yield key.span()
            elif run.startswith(b"AA"):
                yield from _telegram_span(data, start)
            else:
                ordinary.add(run)
        start = mask.find(_RUN, end)
    for needle, shape in ((b"PRIVATE KEY", _PRIVATE_KEY), (b"Basic ", _BASIC)):
        if needle in data:
            yield from (found.span(1) for found in shape.re.finditer(data))


def context_spans(data: bytes) -> Iterator[tuple[int, int]]:
    """Credentials that show by what stands before them: a scheme, or a place in a URL."""
    for shape in (_BEARER, *_IN_URL) if b"/" in data else (_BEARER,):
        for found in shape.re.finditer(data):
            yield found.start(1), found.end(1) - found[1].endswith(b".")
