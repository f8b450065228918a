import os

import redis
import redis.asyncio

from otel_replay import replayable

URL = f"redis://{os.environ['ADDRESS']}"


@replayable
def blocking():
    with redis.RedisCluster.from_url(URL, decode_responses=True) as cache, cache.pipeline() as pipe:
        first, both = cache.incr("a"), pipe.incr("a").incr("b").execute()
        return first, both, pipe.execute(), sorted(cache.scan_iter())


@replayable
async def awaited():
    async with redis.asyncio.RedisCluster.from_url(URL) as cache, cache.pipeline() as pipe:
        return await cache.incr("c"), await pipe.incr("c").incr("d").execute()
