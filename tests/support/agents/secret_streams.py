"""Agents that stream, draw and compare secrets."""

import json
import os
import random
import secrets
import string
import uuid

import openai

from otel_replay import replayable, tool

CHANGED = "CHANGED" in os.environ
KEY = os.environ.get("MADE_UP", "placeholder")


def model_pieces():
    with openai.OpenAI() as client:
        messages = [{"role": "user", "content": "Which key?"}]
        for chunk in client.chat.completions.create(model="small", messages=messages, stream=True):
            if chunk.choices and chunk.choices[0].delta.content:
                yield chunk.choices[0].delta.content


@replayable
def yields_a_models_pieces():
    yield from model_pieces()


@replayable
def yields_events():
    for piece in model_pieces():
        yield f"data: {json.dumps({'text': piece})}\n\n"
    yield "data: [DONE]\n\n"


@replayable
def returns_events():
    return "".join(f"data: {piece}\n\n" for piece in model_pieces())


@replayable
def yields_its_own_key():
    text = f"Use api_key={KEY} now"
    yield from (text[at : at + 4] for at in range(0, len(text), 4))


@replayable
def yields_more_after_the_key():
    yield from model_pieces()
    yield " Goodbye." if CHANGED else " Bye."


@tool
def read_aloud():
    text = f"Use {KEY} now"
    yield from ({"delta": text[at : at + 4]} for at in range(0, len(text), 4))


@tool
def act(**details):
    return "done"


@replayable
def joins_a_tools_items():
    return act(text="".join(item["delta"] for item in read_aloud()))


@tool
def log_in():
    return {"token": secrets.token_hex(16)}


@replayable
def compares_tokens():
    first, second = log_in()["token"], log_in()["token"]
    act(token=second)
    return [first == second, first == first]


@replayable
def sends_the_other_token():
    act(token=[log_in()["token"], log_in()["token"]][CHANGED])


@replayable
def sells_another_token():
    act(token="SOL" if CHANGED else "ETH")


@tool
def own_token():
    return {"token": KEY}


@replayable
def enters_a_tool_that_returns_a_key():
    act(**own_token())


def told(value):
    """The test learns what was drawn, and the tape does not."""
    DRAWN.append(str(value))
    return value


@replayable
def draws_an_id():
    act(reset_token=told(str(uuid.uuid4())), order=str(uuid.uuid4()))


@replayable
def draws_a_part_of_a_secret():
    drawn = told(uuid.uuid4())
    act(link=f"/reset/{drawn}", token=f"rt_{drawn.hex}", same=drawn)


@replayable
def draws_a_number():
    code = told(random.randint(10**8, 10**9))
    act(passcode=code, text=f"Your code is {code}", number=code)


@replayable
def draws_characters():
    act(password="".join(random.choices(string.ascii_letters, k=12)))


@replayable
def draws_too_early():
    token = str(uuid.uuid4())
    act(first=True)
    act(reset_token=token)


@replayable
def what_was_drawn():
    return [value[::-1] for value in DRAWN]


DRAWN = []
OPTIONS = {"enters_a_tool_that_returns_a_key": {"enter": ["own_token"]}}
