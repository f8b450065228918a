"""A model and a service that answer differently, and after a different delay, each time."""

import json
import random
import secrets
import time
from typing import Any

from benchmarks.server import Model, Server, completion


class World(Model):
    def answer(self, request: dict[str, Any]) -> None:
        if self.path == "/service":
            time.sleep(random.uniform(*request["delay"]))
            self.send_json(random.randrange(10**9))
        elif not request.get("stream"):
            self.send_json(completion(secrets.token_hex(8), prompt_tokens=1))
        elif password := request.get("user"):
            # It is sent backwards, so that only the response holds it.
            arguments = json.dumps({"user": "ordinary", "password": password[::-1]})
            pieces = [arguments[at : at + 20] for at in range(0, len(arguments), 20)]
            calls = [{"index": 0, "function": {"arguments": piece}} for piece in pieces]
            calls[0] |= {"id": "call_1", "type": "function"}
            calls[0]["function"]["name"] = "log_in"
            self.send_stream([{"tool_calls": [call]} for call in calls])
        else:
            self.send_stream([{"content": secrets.token_hex(4)} for _ in range(10)])


def start() -> str:
    return Server(World).start()
