"""The shape of a tape's first record, which says what was called and where."""

import re
from typing import Any

SECRET_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]{0,60}_(KEY|TOKEN|SECRET|PASSWORD|KEY_ID)")
"""The environment variables whose names, never values, go on a tape."""

TOOL_NAME = re.compile(r"\w[\w.]{0,200}:\w+(\.\w+){0,10}")
"""A function that `tools=` names."""

_MODULE = re.compile(r"\w[\w.-]{0,200}")
_FIELDS: dict[str, type] = {
    "entry": str,
    "span": str,
    "shape": str,
    "started": int,
    "arguments": dict,
    "handles": list,
    "state": dict,
    "app": list,
    "captures": list,
    "redaction": dict,
    "zone": str,
    "offset": int,
    "hash_seed": str,
    "eager": bool,
    "variables": list,
    "environment": dict,
}


def _are_texts(found: Any) -> bool:
    """A map of texts, each of which could be a path or a variable's value."""
    return isinstance(found, dict) and all(
        isinstance(each, str) and "\0" not in each for pair in found.items() for each in pair
    )


def check_header(header: dict[str, Any]) -> dict[str, Any]:
    if not all(isinstance(header.get(name), kind) for name, kind in _FIELDS.items()):
        raise ValueError("a malformed header")
    texts = [
        *header["app"],
        *header["handles"],
        *header["captures"],
        *header["environment"].values(),
        header.get("files", ""),
    ]
    if not (
        all(isinstance(text, str) for text in texts)
        and all(SECRET_VARIABLE.fullmatch(name) for name in header["variables"])
        and isinstance(plug_ins := header.get("plug_ins", []), list)
        and all(isinstance(name, str) and _MODULE.fullmatch(name) for name in plug_ins)
        and isinstance(tools := header.get("tools", []), list)
        and all(isinstance(name, str) and TOOL_NAME.fullmatch(name) for name in tools)
        and isinstance(job := header.get("job", ["", None]), list)
        and len(job) == 2
        and all(_are_texts(header.get(name, {})) for name in ("places", "at_import"))
        and _are_texts(same := header.get("same_values", {}))
        and all(map(SECRET_VARIABLE.fullmatch, same.values()))
        and re.fullmatch(r"[0-9a-f]{16}", header["span"])
        and re.fullmatch(r"(?!.*\.\.)(?!/)[\w+<>:,./-]{0,100}", header["zone"], re.ASCII)
        and re.fullmatch(r"[0-9]{0,10}", header["hash_seed"])
        and int(header["hash_seed"] or 0) < 2**32
        and abs(header["offset"]) < 86_400
        and 0 <= header["started"] < 2**63
    ):
        raise ValueError("a malformed header")
    return header
