"""Numbers invoices with redis-py. goredis/main.go says what all these programs do."""

import itertools
import os
import sys
import time

from redis import RedisError, Sentinel


def show(key: str, number: int) -> None:
    print(time.time_ns() // 1_000_000, key, number, flush=True)


def main() -> None:
    addresses = [(host, int(port)) for host, port in (a.split(":") for a in os.environ["SENTINELS"].split(","))]
    tls = {"ssl": True, "ssl_ca_certs": os.environ["CA_FILE"]} if os.environ["CA_FILE"] else {}
    sentinel = Sentinel(addresses, sentinel_kwargs={"socket_timeout": 0.25, "retry": None, **tls})
    redis = sentinel.master_for("mymaster", password=os.environ["PASSWORD"] or None, socket_timeout=0.5, **tls)

    for turn in itertools.count():
        keys = [f"invoice:tenant{(turn + i) % 5}:2026" for i in range(2)]
        try:
            show(keys[0], redis.incr(keys[0]))
            for transaction in (True, False):
                numbers = redis.pipeline(transaction=transaction).incr(keys[0]).incr(keys[1]).execute()
                for key, number in zip(keys, numbers, strict=True):
                    show(key, number)
        except RedisError as error:
            print("error:", type(error).__name__, error, file=sys.stderr)
        time.sleep(0.01)


main()
