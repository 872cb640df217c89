"""Takes IDs one after another, for the suite `clients`: draw.py counter|incr ADDRESSES NAME SECONDS"""

import functools
import json
import sys
import time
from collections.abc import Callable

BATCH = 100  # calls between looks at the clock


def connect(mode: str, addresses: str, name: str) -> Callable[[], int]:
    if mode == "counter":
        import ticketd

        return ticketd.Client(addresses).counter(name).next
    import redis

    return functools.partial(redis.Redis.from_url(f"redis://{addresses}").incr, name)


def draw(take: Callable[[], int], seconds: float) -> dict[str, float]:
    first = last = take()
    calls, failed, longest = 0, 0, 0.0
    began = now = time.monotonic()
    while now - began < seconds:
        for _ in range(BATCH):
            try:
                value = take()
            except Exception as error:
                print(error, file=sys.stderr)
                failed += 1
                break
            if value <= last:
                sys.exit(f"{value} came after {last}")
            last = value
            calls += 1
        before, now = now, time.monotonic()
        longest = max(longest, now - before)
    return {"first": first, "last": last, "rate": calls / (now - began), "failed": failed, "longest_ms": 1000 * longest}


take, seconds = connect(*sys.argv[1:4]), float(sys.argv[4])
draw(take, seconds / 6)  # a warm-up
print(json.dumps(draw(take, seconds)))
