import asyncio

import pytest

from otel_replay._patch.guard import around


@pytest.mark.parametrize("ending", [asyncio.CancelledError, SystemExit, ValueError])
def test_a_hook_that_fails_as_the_call_raises_does_not_repeat_the_call(ending):
    calls = []

    def call():
        calls.append(1)
        raise ending

    def hook(real):
        try:
            return real()
        finally:
            raise KeyError("the hook's own fault")

    with pytest.raises(ending):
        around(call, hook, "a call")()
    assert calls == [1]
