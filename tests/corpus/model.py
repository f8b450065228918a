"""The stand-in model. For each question it calls every tool once, together, and then answers."""

import base64
import json
import random
import re
import struct
from functools import partial

from tests.support.servers import Call, Reply, Server, Turn, fresh

_QUESTION = re.compile(rb"order-(\d+)")


class Model(Server):
    """It speaks Gemini and OpenAI's embeddings too."""

    def __init__(self, family):
        super().__init__(self._think)
        self._family = family
        self.calls = {}
        """By a question's number: the calls that were made for it, by name."""
        self.routes["/v1/embeddings"] = _embeddings
        self.routes |= {path: partial(route, self) for path, route in family.routes.items()}

    def _think(self, request):
        family, body = self._family, request.json
        # A conversation holds the earlier questions too, and those have smaller numbers.
        number = max(map(int, _QUESTION.findall(request.body)), default=0)
        made = self.calls.setdefault(number, {})
        calls = [
            Call(name, given)
            for name, schema in _tools(body).items()
            if name not in made
            if (given := family.arguments.get(name, example(schema, schema))) is not None
        ]
        # A handoff goes last and alone.
        calls = [call for call in calls if call.name not in family.not_tools] or calls[:1]
        turn = Turn(calls=calls) if calls else Turn(_answer(body))
        turn = family.model(request, turn) if family.model else turn
        made |= {call.name: call for call in turn.calls}
        return turn

    def answer(self, request):
        if not request.path.lower().endswith("generatecontent"):
            return super().answer(request)
        turn = self.model(request)
        calls = [{"id": c.id, "name": c.name, "args": c.arguments} for c in turn.calls]
        parts = [{"functionCall": call} for call in calls] or [{"text": turn.text}]
        reply = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 11, "candidatesTokenCount": 7},
        }
        if request.query.get("alt") != "sse":
            return reply
        return Reply(f"data: {json.dumps(reply)}\n\n", 200, {"Content-Type": "text/event-stream"})


def _tools(body):
    offered = body.get("tools") or ()
    tools = [one for each in offered for one in each.get("functionDeclarations", [each])]
    keys = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
    tools = [tool.get("function", tool) for tool in tools]
    return {tool["name"]: next((tool[k] for k in keys if tool.get(k)), {}) for tool in tools}


def _answer(body):
    form = (body.get("response_format") or {}).get("json_schema")
    schema = (form or body.get("text", {}).get("format") or {}).get("schema")
    return json.dumps(example(schema, schema)) if schema else f"The answer is {fresh()} today."


def example(schema, root):
    """A new value that fits a JSON schema."""
    if "$ref" in schema:
        return example(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return example(schema["anyOf"][0], root)
    if "enum" in schema:
        return schema["enum"][0]
    kind = str(schema.get("type", "object")).lower()
    if kind == "object":
        return {name: example(each, root) for name, each in schema.get("properties", {}).items()}
    if kind == "array":
        return [example(schema["items"], root)] if schema.get("items") else []
    others = {"integer": random.randint(1, 999), "number": random.random(), "boolean": True}
    return others.get(kind, f"v{fresh()}")


def _embeddings(request):
    def vector():
        numbers = [random.random() for _ in range(body.get("dimensions") or 1536)]
        if body.get("encoding_format") != "base64":
            return numbers
        return base64.b64encode(struct.pack(f"<{len(numbers)}f", *numbers)).decode()

    body = request.json
    count = len(body["input"]) if isinstance(body["input"], list) else 1
    data = [{"object": "embedding", "index": n, "embedding": vector()} for n in range(count)]
    usage = {"prompt_tokens": 1, "total_tokens": 1}
    return {"object": "list", "model": body["model"], "data": data, "usage": usage}
