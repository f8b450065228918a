import asyncio
import json
import os
import pickle
import zlib
from concurrent.futures import ThreadPoolExecutor

import redis
import redis.asyncio

from otel_replay import replayable, tool

URL = f"redis://{os.environ['ADDRESS']}/2"
CHANGED = "CHANGED" in os.environ
cache = redis.Redis.from_url(URL)
texts = redis.Redis.from_url(URL, decode_responses=True)
double = cache.register_script("return redis.call('INCRBY', KEYS[1], ARGV[1]) * 2")
if not CHANGED:
    cache.flushdb()
    cache.script_flush()
    cache.set("job", zlib.compress(pickle.dumps({"name": "Eve", "api_key": "letmeinplease"}, 2)))
    cache.set("refresh_token:ada", "Zq8vLm2Xp9Rt4Wy7Kd3N")
    cache.set("credentials:7", '{"login": "Hx72kQp9wLz3", "expires_in": 60}')
    cache.hset("user:7", mapping={"name": "Ada", "password": "swordfish"})
    cache.hset("passwords", mapping={"ada": "tr0ub4dor3x"})


@replayable
def commands():
    cache.set("cart:1", json.dumps(["tea"]), ex=60)
    cache.zadd("scores", {"ada": 1.5})
    cache.sadd("tags", "a")
    cache.set("blob", pickle.dumps({"n": 1}))
    cache.xadd("events", {"kind": "login"}, id="1-1")
    return [
        cache.get("cart:1"),
        texts.get("cart:1"),
        cache.get("nothing"),
        cache.incr("hits"),
        cache.zrange("scores", 0, -1, withscores=True),
        cache.smembers("tags"),
        pickle.loads(cache.get("blob")),
        cache.xrange("events"),
        list(cache.scan_iter("cart:*")),
        double(keys=["n"], args=[4]),
    ]


@replayable
def error():
    cache.set("word", "x")
    return cache.lpush("word", 1)


@replayable
def pipelines():
    with cache.pipeline() as pipe:
        first = pipe.incr("p").expire("p", 5).execute()
        second = pipe.get("p").lpush("p", 1).execute(raise_on_error=False)
        double(keys=["q"], args=[1], client=pipe)
        return first, [second[0], type(second[1]).__name__], pipe.execute(), len(pipe)


@replayable
def transaction():
    tries = []

    def add(pipe):
        tries.append(int(pipe.get("stock") or 0))
        if len(tries) == 1:
            cache.set("stock", 5)
        pipe.multi()
        pipe.set("stock", tries[-1] + 1)

    with cache.pipeline() as abandoned:
        abandoned.watch("stock")
    return cache.transaction(add, "stock"), tries


@replayable
def lock_and_own_client():
    own = redis.Redis(*os.environ["ADDRESS"].split(":"), single_connection_client=True)
    with own, own.lock("job", timeout=30) as lock:
        return lock.owned()


@replayable
def subscription():
    with cache.pubsub(ignore_subscribe_messages=True) as news:
        news.subscribe("news")
        news.get_message(timeout=60)
        cache.publish("news", "hello")
        return next(news.listen())["data"]


@replayable
def threads():
    with ThreadPoolExecutor(4) as pool:
        return sorted(pool.map(lambda _: cache.incr("turn"), range(8)))


@replayable
async def awaited():
    if CHANGED:  # A cold process makes a client that a warm one has kept.
        await (await redis.asyncio.from_url(URL)).aclose()
    async with redis.asyncio.from_url(URL, decode_responses=True) as client:
        counts = await asyncio.gather(*(client.incr("async") for _ in range(5)))
        async with client.pipeline() as pipe:
            await pipe.watch("async")
            seen = await pipe.get("async")
            pipe.multi()
            done = await pipe.set("async", 0).get("async").execute()
        async with client.pipeline() as abandoned:
            await abandoned.watch("async")
        async with client.lock("async job"), client.pubsub() as news:
            await news.subscribe("news")
            await news.get_message(timeout=60)
            await client.publish("news", "hello")
            heard = await news.get_message(timeout=60)
        try:
            await asyncio.wait_for(client.blpop("empty"), 0.05)
        except TimeoutError:
            return sorted(counts), seen, done, heard["data"]


@tool
def visits(name):
    return cache.incr(f"visits:{name}")


@replayable
def in_a_tool():
    return visits("ada")


@replayable
def entered():
    return visits("bob")


OPTIONS = {"entered": {"enter": ("visits",)}}


@replayable
def secrets():
    cache.set("api_key:7", "opensesame")
    cache.hset("user:8", mapping={"name": "Bob", "password": "correcthorse"})
    cache.get("refresh_token:ada")
    cache.pipeline().hget("user:7", "password").hgetall("passwords").execute()
    try:
        cache.auth("letmeinplease")
    except redis.RedisError:
        return json.loads(cache.get("credentials:7"))["expires_in"], cache.hget("user:7", "name")


@replayable
def pickled():
    users = [{"name": "Ada", "password": "swordfish"}, {"name": "Bob", "password": "opensesame"}]
    cache.set("users", pickle.dumps(users))
    cache.execute_command("SET api_key:9 correcthorse")
    return pickle.loads(zlib.decompress(cache.get("job")))["name"]


@replayable
def many():
    return sum(cache.incr("many") for _ in range(600))


@replayable
def changed_value():
    cache.set("limit", 10, ex=30 if CHANGED else 60)


@replayable
def changed_decoding():
    return (cache if CHANGED else texts).get("cart:1")


@replayable
def changed_pipeline():
    cache.pipeline(transaction=not CHANGED).incr("a").incr("b").execute()


@replayable
def never_executed():
    pipe = cache.pipeline().incr("a")
    if not CHANGED:
        pipe.execute()
