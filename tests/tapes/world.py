"""The server that the sample agents talk to while they are recorded. No answer comes twice."""

import gzip
import json
import os
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def word():
    return os.urandom(4).hex()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        match self.path:
            case "/word":
                self.reply(word().encode())
            case "/gzip":
                body = gzip.compress(json.dumps({"word": word()}).encode())
                self.reply(body, ("Content-Type", "application/json"), ("Content-Encoding", "gzip"))
            case "/binary":  # More than one span holds.
                self.reply(os.urandom(6000), ("Content-Type", "application/octet-stream"))
            case "/moved":
                self.reply(b"", ("Location", "/word"), status=302)
            case "/busy":
                self.reply(b"", ("X-Hint", word()), ("X-Hint", word()), status=503)
            case "/stream" | "/broken":
                with suppress(ConnectionError):
                    self.stream(ends=self.path == "/stream")
            case "/v1/chat/completions":
                message = {"role": "assistant", "content": f"Answer {word()}."}
                body = json.dumps({"model": "stand-in", "choices": [{"message": message}]})
                self.reply(body.encode(), ("Content-Type", "application/json"))

    def do_POST(self):
        if length := self.headers["Content-Length"]:
            self.rfile.read(int(length))
        else:
            while size := int(self.rfile.readline() or b"0", 16):
                self.rfile.read(size + 2)
            if not self.rfile.readline():  # The upload broke off.
                return
        self.do_GET()

    def head(self, status, *headers):
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()

    def reply(self, body, *headers, status=200):
        self.head(status, *headers, ("Content-Length", len(body)))
        self.wfile.write(body)

    def stream(self, ends):
        self.close_connection = True
        self.head(
            200,
            ("Content-Type", "text/event-stream"),
            ("Transfer-Encoding", "chunked"),
            ("Connection", "close"),
        )
        for _ in range(3):
            event = f"data: {word()}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
            time.sleep(0.1)
        if ends:
            self.wfile.write(b"0\r\n\r\n")


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
