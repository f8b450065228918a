"""A stand-in model on loopback, which also swallows OTLP. It runs in a process of its own.

It answers a passage with the passage that follows, so a conversation never repeats itself.
"""

import itertools
import json
import secrets
import sys
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from benchmarks.text import manual, passages

_PATIENCE = 3


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler: type[BaseHTTPRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.following = dict([*itertools.pairwise(manual()), *itertools.pairwise(passages())])
        self.acknowledged = threading.Semaphore(0)
        self.calls = 0
        self.exported = 0

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A caller may give up.
            super().handle_error(request, client_address)

    def start(self) -> str:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{self.server_port}"


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_GET(self) -> None:
        if self.path == "/ack":
            self.server.acknowledged.release()
        self.send_json({"calls": self.server.calls, "exported": self.server.exported})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/traces":
            self.server.exported += len(body)
            self.send_body(b"", "application/x-protobuf")
        else:
            self.server.calls += 1
            self.answer(json.loads(body))

    def answer(self, request: dict[str, Any]) -> None:
        if request.get("stream"):
            words = " ".join(passages()[:30]).split()[: request["max_tokens"]]
            deltas = [{"content": f" {word}"} for word in words]
            self.send_stream(deltas, wait=request.get("user") == "acknowledges")
        else:
            reply = self.server.following[request["messages"][-1]["content"]]
            self.send_json(completion(reply, prompt_tokens=len(request["messages"]) * 231))

    def send_json(self, document: Any) -> None:
        self.send_body(json.dumps(document).encode(), "application/json")

    def send_body(self, body: bytes, content_type: str) -> None:
        self._send_head(content_type, "Content-Length", str(len(body)))
        self.wfile.write(body)

    def send_stream(self, deltas: list[dict[str, Any]], wait: bool = False) -> None:
        """With `wait`, a chunk goes out only once the client has acknowledged the one before."""
        self._send_head("text/event-stream", "Transfer-Encoding", "chunked")
        chunks = [b"%x\r\n%b\r\n" % (len(event), event) for event in _events(deltas)]
        for chunk in chunks if wait else [b"".join(chunks)]:
            self.wfile.write(chunk)
            if wait and not self.server.acknowledged.acquire(timeout=_PATIENCE):
                break
        self.wfile.write(b"0\r\n\r\n")

    def _send_head(self, content_type: str, framing: str, value: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("X-Request-Id", f"req_{secrets.token_hex(16)}")
        self.send_header(framing, value)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def completion(reply: str, prompt_tokens: int) -> dict[str, Any]:
    message = {"role": "assistant", "content": reply}
    tokens = len(reply.split())
    return {
        **_envelope("chat.completion"),
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": tokens,
            "total_tokens": prompt_tokens + tokens,
        },
    }


def _events(deltas: list[dict[str, Any]]) -> Iterator[bytes]:
    envelope = _envelope("chat.completion.chunk")
    for delta in deltas:
        chunk = {**envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield b"data: %b\n\n" % json.dumps(chunk, separators=(",", ":")).encode()
    yield b"data: [DONE]\n\n"


def _envelope(kind: str) -> dict[str, Any]:
    identifier = f"chatcmpl-{secrets.token_urlsafe(21)}"
    return {"id": identifier, "object": kind, "created": int(time.time()), "model": "stand-in"}


def start() -> str:
    return Server(Model).start()
