"""The servers that the sample agents talk to while they are recorded. No answer comes twice."""

import gzip
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from google.protobuf.wrappers_pb2 import StringValue
from websockets.sync.server import serve

from tests.services.redis import redis_server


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
            case "/api/public/v2/prompts/greeting":
                prompt = {"name": "greeting", "type": "text", "prompt": f"{word()}, {{{{name}}}}"}
                more = {"version": 1, "config": {}, "labels": [], "tags": []}
                self.reply(json.dumps(prompt | more).encode(), ("Content-Type", "application/json"))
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


def _one(request, context):
    return StringValue(value=f"{request.value} {word()}")


def _many(request, context):
    return (_one(request, context) for _ in range(2))


def _start_grpc(stack):
    codec = StringValue.FromString, StringValue.SerializeToString
    methods = {
        "One": grpc.unary_unary_rpc_method_handler(_one, *codec),
        "Many": grpc.unary_stream_rpc_method_handler(_many, *codec),
    }
    server = grpc.server(
        ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("words", methods)]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    stack.callback(server.stop, None)
    return f"127.0.0.1:{port}"


def _converse(socket):
    for message in socket:
        socket.send(f"{message} {word()}")


@contextmanager
def serving():
    """Gives their addresses, by the names that the samples' calls use."""
    with ExitStack() as stack:
        http = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        sockets = stack.enter_context(serve(_converse, "127.0.0.1", 0))
        for server in (http, sockets):
            threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(http.shutdown)
        yield {
            "url": f"http://127.0.0.1:{http.server_port}",
            "socket_url": f"ws://127.0.0.1:{sockets.socket.getsockname()[1]}",
            "grpc_address": _start_grpc(stack),
            "redis_url": stack.enter_context(redis_server()),
        }
