"""A loopback HTTP server that never gives the same answer twice.

    with Server() as server:
        server.routes["/weather"] = lambda request: {"degrees": random.random()}
        app.env |= server.env   # SERVER, and the base URLs and keys of both model SDKs
        app.record()
    app.replay()                # the server has stopped

It speaks OpenAI chat and responses and Anthropic messages, plain and streaming. The model calls
each offered tool once and then answers in words; set `server.model` to script it. Any other path
answers with a fresh value and what it was sent.
"""

import json
import secrets
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

API_KEY = "-".join(["sk", "test", "Zq81" * 8])
INPUT_TOKENS, OUTPUT_TOKENS = 11, 7


class HangUp(Exception):
    """Raise it in a route, or between chunks, to drop the connection."""


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    """A route returns this, or just its body: JSON data, text, bytes, or an iterator of chunks."""

    body: object = b""
    status: int = 200
    headers: dict[str, str] | Iterable[tuple[str, str]] = ()


@dataclass
class Call:
    name: str
    arguments: dict
    id: str = field(default_factory=lambda: f"call_{fresh()}")


@dataclass
class Turn:
    """What the model says next."""

    text: str = ""
    calls: list[Call] = field(default_factory=list)


def fresh():
    return secrets.token_hex(4)


def default_model(request):
    """Call every tool, unless one has answered; then say something new."""
    body = request.json
    history = json.dumps(body.get("messages") or body.get("input"))
    answered = any(
        mark in history for mark in ('"role": "tool"', '"function_call_output"', '"tool_result"')
    )
    if answered or not body.get("tools"):
        return Turn(f"The answer is {fresh()} today.")
    tools = [tool.get("function", tool) for tool in body["tools"]]
    schemas = {t["name"]: t.get("parameters") or t.get("input_schema") or {} for t in tools}
    return Turn(calls=[Call(name, _example(schema)) for name, schema in schemas.items()])


def _example(schema):
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema or schema.get("type", "object") == "object":
        return {name: _example(inner) for name, inner in schema.get("properties", {}).items()}
    number = secrets.randbelow(10**6)
    examples = {"integer": number, "number": number, "boolean": True, "array": []}
    return examples.get(str(schema["type"]), f"v{fresh()}")


class Server:
    """`routes` maps a path to `function(request)`. `requests` lists all that arrived."""

    def __init__(self, model=default_model):
        self.model = model
        self.routes = {}
        self.requests = []
        self.stopping = threading.Event()
        """A route that never ends waits on this."""
        self._connections = set()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.env = {
            "SERVER": self.url,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": API_KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": API_KEY,
        }
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    def route(self, path):
        """A decorator that adds a route."""
        return lambda function: self.routes.setdefault(path, function)

    def stop(self):
        self.stopping.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def answer(self, request):
        """The built-in reply, for a route that only wraps it."""
        for ending, dialect in _DIALECTS.items():
            if request.method == "POST" and request.path.endswith(ending):
                whole, events = dialect(self.model(request), request.json.get("model", ""))
                if not request.json.get("stream"):
                    return Reply(whole)
                return Reply(map(_server_sent, events), 200, {"Content-Type": "text/event-stream"})
        return Reply({"fresh": fresh(), "path": request.path, "received": len(request.body)})


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.owner._connections.add(self.connection)
        with suppress(HangUp, ConnectionError):
            super().handle()
        self.server.owner._connections.discard(self.connection)

    def _serve(self):
        owner, url = self.server.owner, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        request = Request(self.command, url.path, query, self.headers, self._body())
        owner.requests.append(request)
        reply = owner.routes.get(url.path, owner.answer)(request)
        self._send(reply if isinstance(reply, Reply) else Reply(reply))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = _serve

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline() or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _send(self, reply):
        body, headers = reply.body, reply.headers
        headers = list(headers.items() if isinstance(headers, dict) else headers)
        defaults = {}
        if isinstance(body, dict | list):
            body, defaults["Content-Type"] = json.dumps(body), "application/json"
        body = _as_bytes(body)
        if isinstance(body, bytes):
            defaults["Content-Length"] = str(len(body))
        else:
            defaults["Transfer-Encoding"] = "chunked"
        given = {name.title() for name, _ in headers}
        self.send_response(reply.status)
        for name, value in headers + [pair for pair in defaults.items() if pair[0] not in given]:
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        if isinstance(body, bytes):
            self.wfile.write(body)
            return
        for chunk in filter(None, map(_as_bytes, body)):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *arguments):
        pass


def _as_bytes(body):
    return body.encode() if isinstance(body, str) else body


def _server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _pieces(text):
    return [text[start : start + 6] for start in range(0, len(text), 6)]


def _chat(turn, model):
    base = {"id": f"chatcmpl-{fresh()}", "created": 1, "model": f"{model}-0613"}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for call in turn.calls
    ]
    finish = "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": turn.text or None}
    message |= {"tool_calls": calls} if calls else {}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = {**base, "object": "chat.completion", "choices": [choice], "usage": usage}

    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(turn.text))]
    for index, call in enumerate(calls):
        opening = {**call, "index": index, "function": {**call["function"], "arguments": ""}}
        deltas.append({"tool_calls": [opening]})
        for piece in _pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    base["object"] = "chat.completion.chunk"
    events = [{**base, "choices": [choice]} for choice in choices]
    return whole, [*events, {**base, "choices": [], "usage": usage}, "[DONE]"]


def _responses(turn, model):
    output, events = [], []

    def emit(kind, **fields):
        events.append({"type": f"response.{kind}", "sequence_number": len(events), **fields})

    whole = {
        "id": f"resp_{fresh()}",
        "object": "response",
        "created_at": 1,
        "model": f"{model}-0613",
        "status": "completed",
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }
    emit("created", response={**whole, "status": "in_progress", "output": [], "usage": None})
    if turn.text:
        part = {"type": "output_text", "text": turn.text, "annotations": []}
        item = {"type": "message", "id": f"msg_{fresh()}", "role": "assistant"}
        at = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        emit("output_item.added", output_index=0, item={**item, "content": []})
        emit("content_part.added", **at, part={**part, "text": ""})
        for piece in _pieces(turn.text):
            emit("output_text.delta", **at, delta=piece, logprobs=[])
        emit("output_text.done", **at, text=turn.text, logprobs=[])
        emit("content_part.done", **at, part=part)
        output.append({**item, "status": "completed", "content": [part]})
        emit("output_item.done", output_index=0, item=output[-1])
    for call in turn.calls:
        arguments, index = json.dumps(call.arguments), len(output)
        item = {"type": "function_call", "id": f"fc_{fresh()}", "call_id": call.id}
        item["name"] = call.name
        at = {"item_id": item["id"], "output_index": index}
        emit("output_item.added", output_index=index, item={**item, "arguments": ""})
        for piece in _pieces(arguments):
            emit("function_call_arguments.delta", **at, delta=piece)
        emit("function_call_arguments.done", **at, arguments=arguments, name=call.name)
        output.append({**item, "status": "completed", "arguments": arguments})
        emit("output_item.done", output_index=index, item=output[-1])
    emit("completed", response=whole)
    return whole, events


def _messages(turn, model):
    content = [{"type": "text", "text": turn.text}] if turn.text else []
    content += [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in turn.calls
    ]
    stop = {"stop_reason": "tool_use" if turn.calls else "end_turn", "stop_sequence": None}
    base = {"id": f"msg_{fresh()}", "type": "message", "role": "assistant"}
    base["model"] = f"{model}-0613"
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    opening = {**base, "content": [], "usage": {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(content):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        else:
            empty, pieces = {**block, "input": {}}, _pieces(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    closing = {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
    whole = {**base, **stop, "content": content, "usage": usage}
    return whole, [*events, closing, {"type": "message_stop"}]


_DIALECTS = {"/chat/completions": _chat, "/responses": _responses, "/messages": _messages}
