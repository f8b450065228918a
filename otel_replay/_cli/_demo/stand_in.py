"""A stand-in for a language model: a script with some chance in it, behind OpenAI's chat API."""

import contextlib
import json
import random
import re
import threading
from collections.abc import Iterator
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

MODEL = "stand-in"


@contextlib.contextmanager
def serving() -> Iterator[str]:
    """Gives the base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        message = _next_message(json.loads(request)["messages"])
        finish = "tool_calls" if "tool_calls" in message else "stop"
        read, written = len(request) // 4, len(json.dumps(message)) // 4
        completion = {
            "id": f"chatcmpl-{random.getrandbits(32):08x}",
            "object": "chat.completion",
            "model": MODEL,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            },
        }
        body = json.dumps(completion).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _next_message(messages: list[dict[str, Any]]) -> dict[str, Any]:
    answers = [json.loads(each["content"]) for each in messages if each["role"] == "tool"]

    def call(name: str, **arguments: str) -> dict[str, Any]:
        function = {"name": name, "arguments": json.dumps(arguments)}
        calls = [{"id": f"call_{len(answers) + 1}", "type": "function", "function": function}]
        return {"role": "assistant", "content": None, "tool_calls": calls}

    if not answers:
        return call("find_meeting", title="Design review")
    if len(answers) == 1:
        today = date.fromisoformat(re.findall(r"\d{4}-\d\d-\d\d", messages[0]["content"])[0])
        day = random.choice(["tomorrow", str(today + timedelta(days=1))])
        return call("move_meeting", meeting_id=answers[0]["id"], day=day)
    chair, day = answers[1]["chair"], f"{date.fromisoformat(answers[1]['start'][:10]):%A %Y-%m-%d}"
    if len(answers) == 2:
        return call("send_email", to=chair, text=f"You chair the design review on {day}.")
    return {"role": "assistant", "content": f"Moved it to {day} and emailed {chair}."}
