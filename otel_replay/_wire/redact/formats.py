"""Credentials that show by their shape. All of it reads ASCII, one byte to a character."""

from collections.abc import Iterable, Iterator

from otel_replay._wire.redact.edits import Lazy

_IN_A_WORD = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
_IN_A_HASH, _BACKSLASH = b"0123456789abcdef-", ord("\\")
KEY_CHARACTERS = _IN_A_WORD + b"+/.~"
_MASK = bytes(ord("a") if byte in KEY_CHARACTERS else ord(" ") for byte in range(256))
_RUN = b"a" * 20
# Past this, a run is an encoded file, in which a prefix would turn up by chance.
_RUN_START, _LONGEST_TRIED = 400, 4096
_SHAPES = (
    rb"sk-(?=[\w-]{0,200}[0-9A-Z]|(?:proj|ant)-|[a-z]{20})[\w-]{17,}+",
    rb"[sr]k_(?:live|test|prod)_\w{10,}+|sk_[0-9a-f]{32,}+|SK[0-9a-fA-F]{32}\b",
    rb"(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16}(?![A-Za-z0-9])",
    rb"AIza[\w-]{30,45}+(?![\w+-])|(?:ya29|AQ)\.(?=[\w.-]{0,40}[0-9A-Z])[\w-][\w.-]{18,}[\w-]",
    rb"(?:xox[abeoprs]|xapp)(?:\.xox[bp])?-[\w-]{15,}+",
    rb"eyJ[\w-]{8,}+\.(?:eyJ|(?=[\w-]*+\.))[\w-]*+(?:\.[\w-]++){0,3}",
    # A prefix, then letters and digits.
    rb"(?:hf|gsk|r8|npm|shp(?:at|ss|ca|pa)|do[opr]_v1|lin_api|ntn|api_org|pnu|rdme|rubygems|sbp"
    rb"|sntryu|shippo_(?:live|test)|CLOJARS|secret(?=_\w{43}\b))_[A-Za-z0-9]{24,}+",
    rb"(?:p8e|ico|pul|csk|s-s4t2(?:ud|af))-[A-Za-z0-9]{32,}+|sm_[aps]at_[A-Za-z0-9]{16,}+",
    rb"(?:AKCp|cmVmd|EZ[AT]K|EAA[MC])[A-Za-z0-9]{50,}+(?![+/])|LTAI[A-Za-z0-9]{16,20}\b",
    # A prefix, then dashes and underscores too. A name in lower case is no key.
    rb"(?:gh[pousr]_|github_pat_|gl(?:pat|cbt|dt|ffct|ft|imt|agent|oas|ptt|rt|soat)-|GR1348941"
    rb"|GOCSPX-|sq0(?:atp|csp)-|FLWSECK(?:_TEST)?-)(?=[\w-]{0,60}[0-9A-Z]|[a-z]{16})[\w-]{12,}+"
    rb"(?:\.[0-9a-z]{9}\b)?",
    rb"(?:(?:xai|pplx|nvapi|tvly|pypi|PMAK|HRKU|xkeysib|fio-u|tk-us)-|hv[sbr]\.|sha256~"
    rb"|dp\.(?:pt|sa|ct|st(?:\.[\w-]{2,35})?)\.|(?:lsv2_(?:pt|sk)|pcsk|sb_secret|glsa|sgp|fo1"
    rb"|duffel_(?:live|test)|pscale_(?:tkn|oauth|pw))_)(?=[\w-]{0,60}[0-9A-Z])[\w-]{24,}+",
    rb"(?:AGE-SECRET-KEY-1|OTEL-REPLAY-PRIVATE-)\w{40,}+|(?:EAAA[\w-]{60}|API-[A-Z0-9]{26,32})\b",
    # A prefix, then base64.
    rb"(?:whsec_|glc_|fm(?:1[ar]|2)_|sntrys_|ops_eyJ|eyJrIjoi|ZXlK(?=aGJHY2lPaU|MGVYQWlPaU|cmFXUWlP)|ABSK(?=[\w+/]{60})"
    rb"|bedrock-api-key-|ATATT3)(?=[\w+/-]{0,60}[0-9A-Z])[\w+/-]{20,}+(?:=++[\w+/]*+)?",
    # Several parts.
    rb"SG\.[\w-]{16,}+(?:\.[\w-]{16,}+|(?<=[\w-]{66}))",
    rb"dt0[cs]\d\d\.\w{24}\.\w{64}|pat\w{14}\.[0-9a-f]{64}",
    rb"[ps]at\.[\w-]{22}\.\w{24}\.\w{20}|\w{14}\.atlasv1\.[\w-]{60,}+|\w{6}_\w{29}_mmk",
    rb"dapi[0-9a-f]{32}(?:-\d)?|v1\.0-[0-9a-f]{24}-[0-9a-f]{100,}+|A3(?:-[A-Z0-9]{5,11}+){5,6}",
    rb"(?:sc|ext|scauth|authress)_\w{5,30}+\.\w{4,6}+\.acc[\w-]{11,33}+\.[\w+/=-]{30,}+",
    rb"4b1d(?![0-9a-f]{38})[A-Za-z0-9]{38}\b|[\w~.]{3}\dQ~[\w~.-]{31,34}",
)


# A mere mention of the first line is no key, and must not take the code after it along.
_PRIVATE_KEY = (
    rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,6}-----"
    rb"(?=(?:\s|\\++[nr])*+(?:[\w+/]{16}|[\w+/]*+(?:\Z|[\r\n\\])|[A-Z][\w-]++: ))"
    rb"(?:[\w+/=\s\\:,.]|-(?!----))*+(?:-----END [A-Z0-9 ]{0,50}-----)?"
)
_BASIC = Lazy(
    rb"Basic ++((?=[A-Za-z0-9+/]{1,40}[0-9=]|(?:[a-z]{0,9}[A-Z]){4})"
    rb"(?:[A-Za-z0-9+/]{4}){2,}+(?:[A-Za-z0-9+/]{2,3}=++)?(?![\w-]))"
)


class Keys:
    def __init__(self, shapes: Iterable[bytes], private_key: bytes) -> None:
        # At the start of a word, or after an escape.
        start = rb"(?:(?<![\w-])|(?<=\\[bfnrt])|(?<=\\u\w{4})|(?<=\\x\w\w))"
        self.shapes = Lazy(start + b"(?:" + b"|".join(shapes) + b")")
        self.in_words = ((b"VATE KEY", Lazy(b"(%b)" % private_key)), (b"Basic ", _BASIC))
        """Those with a space in them, each with a part that is looked for first."""


KEYS = Keys(_SHAPES, _PRIVATE_KEY)

_BEARER = Lazy(rb"[Bb](?:earer|EARER) ++((?=[\w.~+/-]{0,40}[0-9_]|[\w.~+/-]{20})[\w.~+/-]{8,}+=*+)")
_IN_URL = (
    Lazy(rb"""://[^\s/:"'?#]{0,200}+:([^\s/"?]{1,2000})@"""),
    Lazy(rb"://hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{12,}+)"),
    Lazy(rb"/api/webhooks/\d++/([\w-]{20,}+)"),
    Lazy(rb"/bot(\d{5,}+(?::|%3[Aa])[\w-]{20,}+)"),
    Lazy(rb"://api\.telegram\.org/(?:file/)?bot([^\s/\"']++)"),
)
_TELEGRAM = Lazy(rb"\d{8,12}:AA[\w-]{30,}+")


def key_spans(data: bytes, keys: Keys) -> list[tuple[int, int]]:
    """Where credentials stand. Only long runs of key characters meet a regular expression."""
    spans: list[tuple[int, int]] = []
    ordinary = set()
    mask = data.translate(_MASK) + b" "
    end = 0
    while (start := mask.find(_RUN, end)) >= 0:
        end = mask.find(b" ", start)
        run = data[start - 1 if start else 0 : end]
        # No key is just a hash or a UUID.
        if run in ordinary or not (rest := data[start:end].translate(None, _IN_A_HASH)):
            continue
        # Most other runs are ids of one word, in which a key could only begin at the start.
        has_words = run[0] == _BACKSLASH or rest.translate(None, _IN_A_WORD)
        shapes = keys.shapes.re
        stop = min(end + 2, start + _LONGEST_TRIED)
        if (shapes.search if has_words else shapes.match)(data, start, stop):
            for key in shapes.finditer(data, start, end + 2):
                if key.start() - start >= _RUN_START:
                    break
                spans.append(key.span())
        elif not data.startswith(b"AA", start):
            ordinary.add(run)
        elif bot := _TELEGRAM.re.search(data, max(start - 13, 0), start + 64):
            spans.append(bot.span())
    for needle, shape in keys.in_words:
        if needle[0] in data and data.find(needle) >= 0:  # One byte is found many times faster.
            spans += (found.span(1) for found in shape.re.finditer(data))
    return spans


def context_spans(data: bytes) -> Iterator[tuple[int, int]]:
    """Credentials that show by what stands before them: a scheme, or a place in a URL."""
    for shape in (_BEARER, *_IN_URL) if b"/" in data else (_BEARER,):
        for found in shape.re.finditer(data):
            yield found.start(1), found.end(1) - found[1].endswith(b".")
