"""Clients of HTTP, gRPC and WebSockets."""

import asyncio
import io
import os
import warnings

import aiohttp
import boto3
import grpc
import httpx
import httpx2
import litellm
import requests
import websockets.asyncio.client
import websockets.sync.client
from google import genai
from google.oauth2.credentials import Credentials
from litellm.litellm_core_utils.thread_pool_executor import executor

from tests.patch.scenarios.world import URL

with warnings.catch_warnings(action="ignore"):
    import websockets.legacy.client

litellm.telemetry = False
litellm.suppress_debug_info = litellm.disable_hf_tokenizer_download = True
executor._max_workers = 1  # So that a scenario can wait for its callbacks.
aws = boto3.Session("key", "secret", region_name="us-east-1")


async def use_httpx(library=httpx):
    with library.Client(verify=False) as client:
        first = client.post(f"{URL}/word", content=iter([b"a", b"b"]))
    async with library.AsyncClient(verify=False) as client:
        second = await client.get(f"{URL}/word")
    return first.text, second.text, first.elapsed.days


def use_httpx2():
    return use_httpx(httpx2)


def use_requests():
    response = requests.post(f"{URL}/word", data=io.BytesIO(b"file"))
    return response.text, response.elapsed.days


def use_urllib3():
    try:  # The server is no proxy, and refuses the tunnel.
        requests.get(URL.replace("http", "https"), proxies={"https": URL})
    except requests.exceptions.ProxyError as error:
        return use_requests(), "Tunnel connection failed" in str(error)


async def use_aiohttp():
    async with aiohttp.ClientSession() as session:
        async with session.post(f"{URL}/word", data=io.BytesIO(b"file")) as response:
            text = await response.text()
        async with session.ws_connect(os.environ["SOCKET"]) as socket:
            await socket.send_str("hi")
            return text, await socket.receive_str()


def use_botocore():
    body = aws.client("s3", endpoint_url=URL).get_object(Bucket="bucket", Key="word")["Body"]
    return body.read(), aws.get_credentials().access_key


async def use_google():
    client = genai.Client(
        vertexai=True,
        project="p",
        location="l",
        credentials=Credentials("token"),
        http_options={"base_url": URL},
    )
    async with client.aio as awaited:
        first = await awaited.models.generate_content(model="m", contents="Hi")
    return first.text, client.models.generate_content(model="m", contents="Hi").text


def use_litellm():
    messages = [{"role": "user", "content": "Hi"}]
    answer = litellm.completion("openai/m", messages, api_base=f"{URL}/v1")
    executor.submit(int).result()
    return answer.choices[0].message.content


async def use_grpc():
    with grpc.insecure_channel(os.environ["GRPC"]) as channel:
        echo = channel.unary_unary("/test/Echo")
        replies = [echo(b"a"), echo.with_call(b"b")[0], echo.future(b"c").result()]
        replies += channel.stream_stream("/test/Chat")(iter([b"d"]))
    async with grpc.aio.insecure_channel(os.environ["GRPC"]) as channel:
        await channel.channel_ready()
        return replies, await channel.unary_unary("/test/Echo")(b"e")


async def use_websockets():
    def blocking():
        with websockets.sync.client.connect(os.environ["SOCKET"]) as socket:
            socket.send("blocking")
            return socket.recv()

    heard = [await asyncio.to_thread(blocking)]
    for client in (websockets.asyncio.client, websockets.legacy.client):
        async with client.connect(os.environ["SOCKET"]) as socket:
            await socket.send("awaited")
            heard.append(await socket.recv())
    return heard
