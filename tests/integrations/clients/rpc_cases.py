import asyncio
import json
import os
import queue
import time

import grpc
import websockets
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.struct_pb2 import Struct
from websockets.asyncio.client import connect
from websockets.sync.client import connect as connect_blocking

from otel_replay import replayable, tool

CHANGED = "CHANGED" in os.environ
ADDRESS = os.environ["ADDRESS"]
SOCKET = f"ws://{os.environ.get('SOCKET', ADDRESS)}"


class Stub:
    """As protoc writes one."""

    def __init__(self, channel):
        codec = Field.SerializeToString, Field.FromString
        self.One = channel.unary_unary("/shop.Stock/One", *codec)
        self.Many = channel.unary_stream("/shop.Stock/Many", *codec)
        self.Sum = channel.stream_unary("/shop.Stock/Sum", *codec)
        self.Chat = channel.stream_stream("/shop.Stock/Chat", *codec)
        self.Echo = channel.unary_unary(
            "/shop.Stock/Echo", Struct.SerializeToString, Struct.FromString
        )


channel = grpc.insecure_channel(ADDRESS)
stock = Stub(channel)
TEA, NONE = Field(name="tea", number=2, type="TYPE_BYTES"), Field(name="none")


def struct(**fields):
    message = Struct()
    message.update(fields)
    return message


def failed(error):
    return error.code().name, error.details(), [tuple(each) for each in error.trailing_metadata()]


@replayable
def unary():
    grpc.channel_ready_future(channel).result(timeout=60)
    reply, call = stock.One.with_call(
        TEA, metadata=[("tenant", "a"), ("authorization", "Bearer x")]
    )
    nested = stock.Echo(struct(a=[1, {"b": None}], c={}))
    both = [stock.One.future(TEA), stock.One.future(NONE)]
    return (
        [str(stock.One(TEA)), reply.json_name, call.trailing_metadata(), nested["a"][1]["b"]],
        nested == struct(a=[1, {"b": None}], c={}),
        [both[0].code().name, both[0].result().number, failed(both[1].exception())],
    )


@replayable
def numbers():
    return [each.number for each in (stock.One(TEA), *stock.Many(TEA))]


@replayable
def uncaught():
    stock.One(NONE)


@replayable
def uncaught_in_a_stream():
    list(stock.Many(NONE))


@replayable
async def uncaught_awaited():
    async with grpc.aio.insecure_channel(ADDRESS) as own:
        await Stub(own).One(NONE)


@replayable
def from_a_tool():
    try:
        tool(lambda: stock.One(NONE))()
    except grpc.RpcError as error:
        return failed(error)


@replayable
def streams():
    heard = [each.json_name for each in stock.Many(TEA)]
    try:
        list(stock.Many(NONE))
    except grpc.RpcError as error:
        heard.append(failed(error))
    left = stock.Many(TEA)
    heard += [next(left).number, left.initial_metadata()]
    left.cancel()
    timed = (Field(number=n, name=str(time.time())) for n in range(3))
    return heard, stock.Sum(iter([TEA, TEA])).number, stock.Sum(timed).number


@replayable
def conversation():
    said, heard = queue.Queue(), []
    said.put(TEA)
    for reply in stock.Chat(iter(said.get, None)):
        heard.append(reply.json_name)
        said.put(Field(name=reply.json_name) if len(heard) < 3 else None)
    return heard


class Tenant(grpc.aio.UnaryUnaryClientInterceptor):
    async def intercept_unary_unary(self, continuation, details, request):
        details.metadata.add("tenant", "a")
        call = await continuation(details, request)
        await call.code()
        return call


@replayable
async def awaited():
    async def requests():
        for number in range(3):
            await asyncio.sleep(0)
            yield Field(number=number)

    async with grpc.aio.insecure_channel(ADDRESS, interceptors=[Tenant()]) as own:
        await own.channel_ready()
        stub = Stub(own)
        *replies, error = await asyncio.gather(
            *map(stub.One, [TEA, TEA, NONE]), return_exceptions=True
        )
        replies += [each async for each in stub.Many(TEA)]
        replies += [each async for each in stub.Chat(requests())]
        chat = stub.Chat()
        await chat.write(TEA)
        replies.append(await chat.read())
        try:
            await asyncio.wait_for(stub.Chat().read(), 0.05)
        except TimeoutError:
            await chat.done_writing()
        ended = await chat.read() is grpc.aio.EOF, (await chat.code()).name
        total = (await stub.Sum(requests())).number
    return [each.json_name for each in replies], failed(error), ended, total


@tool
def in_stock():
    return stock.One(TEA).json_name


@replayable
def entered():
    return in_stock()


OPTIONS = {"entered": {"enter": ("in_stock",)}}


@replayable
def secrets():
    stock.Echo(struct(password="swordfish"), metadata=[("x-api-key", "opensesame")])


@replayable
def changed_request():
    stock.One(Field(name="tea", number=3 if CHANGED else 2))


@replayable
def changed_stream():
    stock.Sum(Field(number=n) for n in (1, 3 if CHANGED else 2))


@replayable
async def socket():
    headers = {"Authorization": "Bearer opensesame"}
    async with connect(f"{SOCKET}/chat?room=1", additional_headers=headers, proxy=None) as chat:
        reading = asyncio.create_task(chat.recv())
        await chat.send(b"\xff")
        heard = [await reading]
        try:
            await asyncio.wait_for(chat.recv(), 0.05)
        except TimeoutError:
            await chat.send("bye")
        heard += [message async for message in chat]
    return heard, chat.close_code, chat.close_reason, chat.response.headers["Upgrade"]


@replayable
def blocking_socket():
    with connect_blocking(SOCKET, proxy=None) as chat:
        chat.send("hello")
        heard = chat.recv()
        chat.send("fail")
        try:
            chat.recv()
        except websockets.ConnectionClosedError as error:
            return heard, error.rcvd.code, chat.state.name


@replayable
async def refused_socket():
    try:
        await connect(f"{SOCKET}/private", proxy=None)
    except websockets.InvalidStatus as error:
        return error.response.status_code


@replayable
def split_secret():
    with connect_blocking(SOCKET, proxy=None) as chat:
        chat.send("key")
        return len([json.loads(chat.recv())["delta"] for _ in range(3)])


@replayable
def changed_message():
    with connect_blocking(SOCKET, proxy=None) as chat:
        chat.send(json.dumps({"n": 3 if CHANGED else 2}))
