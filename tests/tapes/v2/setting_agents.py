"""The agent of the sample whose tool and setting are named in the processor's options."""

import os
import uuid

from otel_replay import replayable

ZONE = os.environ.get("TZ", "none")


def unmarked(city):
    return f"{city} {uuid.uuid4().hex[:8]}"


@replayable
def configured():
    return [ZONE, unmarked("Oslo")]
