"""What the agent does, whichever store watches it."""

import os
import uuid
from datetime import datetime

import httpx
from opentelemetry import trace

from otel_replay import tool


@tool
def download(size):
    return os.urandom(size)  # It does not compress.


def answer(client, question, size):
    messages = [{"role": "user", "content": f"{question} It is {datetime.now()}."}]
    reply = client.chat.completions.create(model="small-model", messages=messages)
    weather = httpx.get(f"{os.environ['SERVER']}/weather").json()
    if "Fail" in question:
        raise ValueError("It broke.")
    said = reply.choices[0].message.content
    return [said, weather["fresh"], sum(download(size)), str(uuid.uuid4())]


def trace_id():
    return f"{trace.get_current_span().get_span_context().trace_id:032x}"
