"""Makes the calls of client/testdata/scenarios: reads a step a line, and writes its result.

With the argument `asyncio` it uses the AsyncClient.
"""

import asyncio
import inspect
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import ticketd

USE_ASYNCIO = sys.argv[1:] == ["asyncio"]


def seconds(args, *names):
    return {name: args[name + "_ms"] / 1000 for name in names if name + "_ms" in args}


def config(fields):
    exact = {name: int(fields[name]) for name in ("start", "max") if name in fields}
    return ticketd.SequenceConfig(**{**fields, **exact})


def read_time(text):
    return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z")


def decimals(ids):
    return [str(value) for value in ids]


def show_block(block):
    shown = {"first_formatted": block.first_formatted, "last_formatted": block.last_formatted}
    return {"first": str(block.first), "last": str(block.last), "all": decimals(block), **shown}


RESULTS = {
    "close": lambda _: {},
    "drop_counter": lambda _: {},
    "ensure_sequence": lambda sequence: {"start": str(sequence.start), "max": str(sequence.max)},
    "block": show_block,
    "ids": lambda ids: {"ids": decimals(ids)},
    "formatted_ids": lambda ids: {"ids": decimals(i.id for i in ids), "formatted": [i.formatted for i in ids]},
    "parse": lambda parsed: {"id": str(parsed.id), "partition": parsed.partition},
    "snowflake_ids": lambda ids: {"ids": decimals(ids)},
    "codes": lambda codes: {"codes": codes},
    "claim_alias": lambda canonical: {"canonical": canonical},
    "look_up_code": vars,
}


class Driver:
    def __init__(self):
        self.client, self.counters = None, {}

    async def step(self, verb, args):
        result = {}
        try:
            if verb == "connect":
                result = self.connect(args)
            elif verb == "counter":
                create = config(args["config"]) if "config" in args else None
                self.counters[args["name"]] = self.client.counter(
                    args["name"], create=create, **seconds(args, "reserve")
                )
            elif verb == "next":
                result["drawn"] = [[] for _ in range(args.get("callers", 1))]
                await self.draw(args, result["drawn"])
            elif verb == "ledger":
                result = await self.ledger(args)
            else:
                if "config" in args:
                    args["config"] = config(args["config"])
                value = getattr(self.client, verb)(**args)
                result = RESULTS[verb](await value if inspect.isawaitable(value) else value)
        except ticketd.Error as error:
            result.update(error=error.code, message=str(error))
        return result

    def connect(self, args):
        make = ticketd.AsyncClient if USE_ASYNCIO else ticketd.Client
        try:
            self.client = make(
                args["addresses"], token=args.get("token"), ca_cert=args.get("ca"), **seconds(args, "timeout")
            )
        except ValueError:
            return {"error": "bad_options"}
        return {}

    async def ledger(self, args):
        readers = {"id": int, "since": read_time, "until": read_time}
        listing = self.client.ledger(**{name: readers.get(name, str)(value) for name, value in args.items()})
        rows = [row async for row in listing] if USE_ASYNCIO else list(listing)
        return {"firsts": decimals(row.first for row in rows), "keys": [row.key or row.skipped for row in rows]}

    async def draw(self, args, drawn):
        counter, timeout = self.counters[args["name"]], seconds(args, "timeout")

        def in_thread(ids):
            for _ in range(args["count"]):
                ids.append(str(counter.next(**timeout)))

        async def in_task(ids):
            for _ in range(args["count"]):
                ids.append(str(await counter.next(**timeout)))

        if USE_ASYNCIO:
            await asyncio.gather(*map(in_task, drawn))
        else:
            with ThreadPoolExecutor(len(drawn)) as threads:
                list(threads.map(in_thread, drawn))


driver = Driver()
for line in sys.stdin.buffer:
    verb, args = line.decode().split(" ", 1)
    # A new event loop for each step shows that a client is tied to none.
    print(json.dumps(asyncio.run(driver.step(verb, json.loads(args)))), flush=True)
