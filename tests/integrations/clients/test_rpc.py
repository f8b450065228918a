"""gRPC and WebSocket clients, against servers that never answer twice alike."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import pytest
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from websockets import ConnectionClosed
from websockets.sync.server import serve

from tests.integrations.clients.recording import calls, command, play, stored
from tests.support.app import App
from tests.support.cases import differences
from tests.support.servers import fresh

FAITHFUL = [
    *("unary", "streams", "conversation", "awaited", "entered"),
    *("socket", "blocking_socket", "refused_socket", "split_secret"),
]
NOT_FOUND = ["NOT_FOUND", "No such thing.", [["shelf", "3"]]]


def one(request, context):
    context.set_trailing_metadata([("shelf", "3")])
    if request.name == "none":
        context.abort(grpc.StatusCode.NOT_FOUND, "No such thing.")
    return Field(number=request.number, type=request.type, json_name=str(fresh()))


def many(request, context):
    return (one(request, context) for _ in range(2))


def total(requests, context):
    return Field(number=sum(each.number for each in requests))


def chat(requests, context):
    return (one(request, context) for request in requests)


def converse(socket):
    with suppress(ConnectionClosed):
        for message in socket:
            if message == "fail":
                socket.close(4000)
            for piece in ["Use sk-a", "B3dE5gH7jK9m", "N1pQ3sT5vW7y now"] * (message == "key"):
                socket.send(json.dumps({"delta": piece}))
            socket.send(message if type(message) is bytes else str(fresh()))
            if message == "bye":
                socket.close(reason="Goodbye.")


def admit(socket, request):
    return socket.respond(403, "No.") if request.path == "/private" else None


@pytest.fixture(scope="module")
def live():
    codec = Field.FromString, Field.SerializeToString
    handlers = {
        "One": grpc.unary_unary_rpc_method_handler(one, *codec),
        "Many": grpc.unary_stream_rpc_method_handler(many, *codec),
        "Sum": grpc.stream_unary_rpc_method_handler(total, *codec),
        "Chat": grpc.stream_stream_rpc_method_handler(chat, *codec),
        "Echo": grpc.unary_unary_rpc_method_handler(lambda message, context: message),
    }
    rpc = grpc.server(
        ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("shop.Stock", handlers)]
    )
    port = rpc.add_insecure_port("127.0.0.1:0")
    rpc.start()
    with serve(converse, "127.0.0.1", 0, process_request=admit) as sockets:
        threading.Thread(target=sockets.serve_forever, daemon=True).start()
        yield {
            "ADDRESS": f"127.0.0.1:{port}",
            "SOCKET": f"127.0.0.1:{sockets.socket.getsockname()[1]}",
        }
    rpc.stop(0)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return App(tmp_path_factory.mktemp("rpc"))


@pytest.fixture(scope="module")
def cases(project, live):
    return play(project, "rpc", live)


@pytest.mark.parametrize("name", FAITHFUL)
def test_it_replays_with_no_server(cases, name):
    assert "'raised'" not in cases[name].exact, cases[name].exact
    assert cases[name].reproduced
    assert not cases[name].tape.leaks
    assert "generate_key" not in str(cases[name].replay)


def test_the_application_gets_the_real_answers(cases):
    assert cases["unary"].recorded[1:] == [True, ["OK", 2, NOT_FOUND]]
    assert cases["streams"].recorded[1:] == [4, 3]
    assert cases["awaited"].recorded[1:] == [NOT_FOUND, [True, "OK"], 3]
    assert cases["socket"].recorded[1:] == [1000, "Goodbye.", "websocket"]
    assert cases["blocking_socket"].recorded[1:] == [4000, "CLOSED"]


def test_an_error_keeps_its_class_and_text(cases):
    assert cases["uncaught"].reproduced["raised"] == "_InactiveRpcError"
    assert cases["uncaught_in_a_stream"].reproduced["raised"] == "_MultiThreadedRendezvous"
    assert cases["uncaught_awaited"].reproduced["raised"] == "AioRpcError"
    assert cases["from_a_tool"].reproduced == NOT_FOUND


@pytest.mark.parametrize("name", ["request", "stream", "message"])
def test_a_changed_message_diverges(cases, name):
    assert differences(cases[f"changed_{name}"])[0][1:3] == (2, 3)


def test_answers_are_given_by_field(project, cases):
    answers = 'shop.Stock/One={"number": 9}', 'shop.Stock/Many=[{"number": 8}]'
    done = command(project, cases["numbers"], *(f"--answer={each}" for each in answers))
    assert done.json["result"] == [9, 8]


def test_secrets_are_redacted(cases):
    text = "".join(stored(cases[name]) for name in ("secrets", "socket", "split_secret"))
    assert not any(secret in text for secret in ("swordfish", "opensesame", "B3dE5gH7"))


def test_a_call_is_one_step_with_one_span(cases):
    [event] = calls(cases["uncaught"])
    assert event.input == {"request": {"name": "none"}}
    [span] = cases["uncaught"].named("shop.Stock/One")
    assert span.attributes["rpc.system.name"] == "grpc"
    assert span.attributes["rpc.response.status_code"] == "NOT_FOUND"
