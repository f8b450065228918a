"""A value's way to a tape and back."""

import json

from otel_replay._core.values import Codec, canonical


def stored(value):
    data, unstorable = Codec().encode(value)
    assert unstorable == []
    return json.loads(json.dumps(data, allow_nan=False, ensure_ascii=False).encode())


def round_trip(value):
    data = stored(value)
    back = Codec().decode(data)
    assert type(back) is type(value)
    assert canonical(stored(back)) == canonical(data)
    return back
