"""The agent of the sample that uses Redis, two queues, gRPC, a WebSocket and a tokenizer."""

import grpc
import redis
import rq
import tiktoken
from celery import Celery
from google.protobuf.wrappers_pb2 import StringValue
from websockets.sync.client import connect

from otel_replay import replayable

celery = Celery("sample", broker="memory://")
BROKER = celery.conf.broker_url  # Loading the settings asks for the folder, which no sample names.
_BYTES = {bytes([byte]): byte for byte in range(256)}
encoding = tiktoken.Encoding("bytes", pat_str=r" ?\S+", mergeable_ranks=_BYTES, special_tokens={})


@replayable
def clients(redis_url, grpc_address, socket_url):
    cache = redis.Redis.from_url(redis_url)
    counted = [cache.incr("visits"), cache.pipeline().set("a", 1).incr("a").execute()]
    jobs = [rq.Queue("mail", cache).enqueue("mail.send", "ann").id, celery.send_task("add", [1]).id]

    codec = StringValue.SerializeToString, StringValue.FromString
    with grpc.insecure_channel(grpc_address) as channel:
        one = channel.unary_unary("/words/One", *codec)(StringValue(value="tea"))
        many = channel.unary_stream("/words/Many", *codec)(StringValue(value="milk"))
        words = [each.value for each in (one, *many)]

    with connect(socket_url) as socket:
        socket.send("sugar")
        words.append(socket.recv())
    return [counted, jobs, words, encoding.encode(words[0])]
