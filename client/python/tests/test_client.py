"""What the shared scenarios cannot cover. TICKETD_ADDR names a running `ticketd dev`."""

import asyncio
import copy
import ctypes
import json
import os
import pickle
import signal
import socket
import sys
import threading
import time
import traceback
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from unittest import mock
from urllib.request import urlopen

import ticketd
from ticketd.testing import FakeCluster

ADDRESS = os.environ["TICKETD_ADDR"]


def in_child(work, fork=os.fork):
    """Return what work returns in a child process."""
    reader, writer = os.pipe()
    if (pid := fork()) == 0:
        try:
            signal.alarm(60)
            os.write(writer, json.dumps(work()).encode())
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        text = pipe.read()
    os.waitpid(pid, 0)
    return json.loads(text)


def draw(counter, count):
    return [counter.next() for _ in range(count)]


def outcome(counter):
    """Return the next ID, or the code of the error."""
    try:
        return counter.next()
    except ticketd.Error as error:
        return error.code


class Case(unittest.TestCase):
    def client(self, make=ticketd.Client, address=ADDRESS, **options):
        client = make(address, **options)
        self.addCleanup(client.close)
        return client

    def silent_node(self):
        """Return a socket that accepts connections and never answers, and its address."""
        listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        listener.settimeout(60)
        self.addCleanup(listener.close)
        return listener, f"127.0.0.1:{listener.getsockname()[1]}"

    def assert_distinct(self, ids):
        self.assertEqual(len(set(ids)), len(ids))


class ForkTest(Case):
    def check_fork(self, fork):
        counter = self.client().counter("demo")
        ids = draw(counter, 1)
        while threading.active_count() > 1:
            time.sleep(0.01)
        ids += in_child(lambda: draw(counter, 100), fork) + in_child(lambda: draw(counter, 100), fork)
        self.assert_distinct(ids + draw(counter, 100))

    def test_a_child_does_not_use_its_parents_block(self):
        self.check_fork(os.fork)

    def test_nor_if_the_fork_bypasses_pythons_hooks(self):
        self.check_fork(ctypes.PyDLL(None).fork)

    def test_nor_on_a_system_that_wipes_no_pages(self):
        with mock.patch.multiple("ticketd._process", _page_is_wiped=False, _mark=[0]):
            self.check_fork(ctypes.PyDLL(None).fork)

    def test_nor_if_it_has_the_same_process_id(self):
        with mock.patch.multiple("ticketd._process", _page_is_wiped=False, _mark=[0]):
            with mock.patch("os.getpid", return_value=1):
                self.check_fork(os.fork)

    @unittest.skipUnless(sys.platform == "linux", "only Linux wipes pages")
    def test_nor_if_it_has_the_same_process_id_and_bypasses_the_hooks(self):
        with mock.patch("os.getpid", return_value=1):
            self.check_fork(ctypes.PyDLL(None).fork)

    def test_a_fork_while_threads_hold_locks_and_connections(self):
        client, done = self.client(), threading.Event()
        counter = client.counter("demo", reserve=0.001)

        def keep_drawing():
            ids = []
            while not done.is_set():
                ids += draw(counter, 50) + client.ids("demo")
            return ids

        with ThreadPoolExecutor(3) as threads:
            busy = [threads.submit(keep_drawing) for _ in range(3)]
            try:
                ids = [i for _ in range(20) for i in in_child(lambda: draw(counter, 50) + client.ids("demo"))]
            finally:
                done.set()
        self.assert_distinct(ids + [i for future in busy for i in future.result()])

    def test_an_async_client_works_in_a_child(self):
        client = self.client(ticketd.AsyncClient)
        counter = client.counter("demo")

        async def take():
            return [await counter.next(), *await client.ids("demo")]

        self.assert_distinct(asyncio.run(take()) + in_child(lambda: asyncio.run(take())) + asyncio.run(take()))

    def test_a_child_does_not_create_a_sequence_that_its_parent_has_seen(self):
        client = self.client()
        counter = client.counter("lost", create=ticketd.SequenceConfig())
        counter.next()
        with mock.patch.object(client, "sequence", side_effect=ticketd.NotFoundError):
            with mock.patch.object(client, "ensure_sequence", side_effect=AssertionError("created anew")):
                self.assertEqual(in_child(lambda: outcome(counter)), "not_found")

    def test_a_child_notices_a_block_below_its_parents(self):
        client = self.client()
        counter = client.counter("rolled-back", create=ticketd.SequenceConfig())
        counter.next()
        with mock.patch.object(client, "block", return_value=ticketd.Block(1, 16, 1, 16)):
            self.assertEqual(in_child(lambda: outcome(counter)), "went_back")
            self.assertRaises(ticketd.WentBackError, draw, counter, 16)
        self.assertEqual(in_child(lambda: outcome(counter)), "went_back")

    def test_a_counter_cannot_be_copied(self):
        counter = self.client().counter("demo")
        counter.next()
        for clone in (pickle.dumps, copy.deepcopy):
            self.assertRaisesRegex(TypeError, "one in each process", clone, counter)


class ThreadTest(Case):
    def test_threads_that_switch_often_share_a_counter(self):
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-6)
        counter = self.client().counter("demo")
        with ThreadPoolExecutor(8) as threads:
            self.assert_distinct([i for ids in threads.map(draw, [counter] * 8, [10_000] * 8) for i in ids])

    @unittest.skipUnless(ticketd._process._page_is_wiped, "other systems go by the process ID")
    def test_threads_that_make_the_first_calls_of_a_process_share_a_counter(self):
        counter = self.client().counter("first-use", create=ticketd.SequenceConfig())
        ids = []

        def let_another_in(_bits):
            with mock.patch("secrets.randbits", return_value=1):
                ids.append(counter.next())
            return 2

        def work():
            with mock.patch("secrets.randbits", let_another_in):
                ids.append(counter.next())
            return ids

        self.assertEqual(in_child(work), [1, 2])

    def test_close_ends_a_call_and_hangs_up(self):
        listener, address = self.silent_node()
        client = self.client(address=address, timeout=3600)
        with ThreadPoolExecutor(1) as threads:
            call = threads.submit(client.block, "demo")
            with listener.accept()[0] as connection:
                connection.recv(1)
                client.close()
                self.assertRaises(ticketd.ClosedError, call.result, 60)
                connection.settimeout(5)
                while connection.recv(4096):
                    pass

    def test_errors_have_classes_and_cross_processes(self):
        with self.assertRaises(ticketd.NotFoundError) as caught:
            self.client().block("nothing")
        clone = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((clone.code, clone.status), ("not_found", 404))
        self.assertRaises(ticketd.InvalidError, self.client().block, "demo", key="")


class SettingsTest(Case):
    def test_only_a_client_with_no_addresses_reads_the_environment(self):
        self.assertEqual(len(self.client(address=None).ids("demo")), 1)
        self.assertEqual(len(asyncio.run(self.client(ticketd.AsyncClient, None).ids("demo"))), 1)
        with mock.patch.dict(os.environ, TICKETD_TOKEN="two\nlines"):
            self.assertRaisesRegex(ValueError, "token", ticketd.Client)
            self.client(address=None, token="own")
            self.client()
        with mock.patch.dict(os.environ, TICKETD_CA_CERT="missing.crt"):
            self.assertRaises(FileNotFoundError, ticketd.Client)
            self.client()
        with mock.patch.dict(os.environ, TICKETD_ADDR=""):
            self.assertRaisesRegex(ValueError, "TICKETD_ADDR", ticketd.Client)

    def test_a_dropped_counter_is_replaced(self):
        client = FakeCluster("orders").client()
        self.assertEqual([client.counter("orders").next() for _ in range(2)], [1, 2])
        client.drop_counter("orders")
        self.assertEqual(client.counter("orders").next(), 17)

    def test_the_longest_reserve_counts(self):
        client = FakeCluster("orders").client()
        for reserve in (1e-9, 3600, 1e-9):
            client.counter("orders", reserve=reserve)
        draw(client.counter("orders"), 17)
        self.assertEqual(client.block("orders", 1).first, 16 + 9 * 16 + 1)


class LedgerTest(Case):
    def test_it_reads_every_page(self):
        client = self.client()
        client.ensure_sequence("paged", ticketd.SequenceConfig(ledger=True))
        for i in range(5):
            client.block("paged", key=f"order-{i}")

        async def list_async():
            return [row async for row in self.client(ticketd.AsyncClient).ledger("paged")]

        with mock.patch("ticketd._ledger.LARGEST_PAGE", 2):
            rows = list(client.ledger("paged"))
            self.assertEqual(asyncio.run(list_async()), rows)
        self.assertEqual([row.first for row in rows], [1, 2, 3, 4, 5])
        self.assertLess(abs(datetime.now(timezone.utc) - rows[0].time), timedelta(minutes=10))

    def test_a_doubtful_filter_is_refused(self):
        client = self.client()
        self.assertRaisesRegex(ticketd.InvalidError, "empty", list, client.ledger("paged", prefix=""))
        self.assertRaisesRegex(ticketd.InvalidError, "zone", list, client.ledger("paged", since=datetime.now()))

    def test_a_closed_partition_is_not_a_closed_client(self):
        client = self.client()
        client.ensure_sequence("years", ticketd.SequenceConfig(partitioned=True))
        urlopen(f"{ADDRESS}/v1/sequences/years/close?prefix=2026", b"").close()
        self.assertRaises(ticketd.PartitionClosedError, client.block, "years", partition="2026")


class FakeTest(Case):
    def test_it_answers_as_a_node_does(self):
        config = ticketd.SequenceConfig
        hidden = config(partitioned=True, ledger=True, format="{partition}/{id}", hidden_parts=1)
        calls = [
            lambda c: c.block("alike"),
            lambda c: c.ensure_sequence("alike", config(start=5, step=2, max=13, format="A{id:3}")),
            lambda c: c.ensure_sequence("alike", config(start=6)),
            lambda c: c.block("alike", 2, key="k"),
            lambda c: c.block("alike", 2, key="k"),
            lambda c: c.block("alike", 3, key="k"),
            lambda c: c.block("alike", 4),
            lambda c: c.block("alike", partition="p"),
            lambda c: c.formatted_ids("alike"),
            lambda c: c.ensure_sequence("bills", config(partitioned=True, ledger=True, format="{partition}-{id}")).step,
            lambda c: c.block("bills", partition="a:1"),
            lambda c: [c.block("bills", partition=p, key=k) for p in ("a:1", "ab:1") for k in "xyx"],
            lambda c: [(r.partition, r.first_formatted) for r in c.ledger("bills", key="y", id=2)],
            lambda c: list(c.ledger("bills", partition="unused")),
            lambda c: c.ensure_sequence("tenants", hidden).hidden_parts,
            lambda c: c.ensure_sequence("tenants", config(format=hidden.format)),
            lambda c: [c.block("tenants", partition=p, key="k") for p in ("a:1", "a:1-2", "a:10", "a-b:1")],
            lambda c: [[r.partition for r in c.ledger("tenants", prefix=p)] for p in ("a", "a:", "a:1", "a-")],
            lambda c: [c.claim_alias("demo", "alike", key="alike") for _ in range(2)],
            lambda c: c.claim_alias("demo", "unlike", key="alike"),
            lambda c: c.claim_alias("demo", "alike"),
            lambda c: c.look_up_code("demo", c.codes("demo")[0]).used,
            lambda c: len(set(c.snowflake_ids("demo", 3))),
        ]

        def result(call, client):
            try:
                return call(client)
            except ticketd.Error as error:
                return type(error), error.status

        real, fake = self.client(), FakeCluster().client()
        for i, call in enumerate(calls):
            self.assertEqual(result(call, fake), result(call, real), f"call {i}")

    def test_an_outage(self):
        cluster = FakeCluster("orders")
        counter = cluster.async_client().counter("orders")
        cluster.available = False
        self.assertRaises(ticketd.UnavailableError, asyncio.run, counter.next())
        cluster.available = True
        self.assertEqual(asyncio.run(counter.next()), 1)

    def test_what_it_lacks_says_so(self):
        client = FakeCluster("orders").client()
        self.assertRaisesRegex(NotImplementedError, "ticketd dev", client.parse, "orders", "1")
        checked = ticketd.SequenceConfig(format="{id}{luhn}")
        self.assertRaisesRegex(NotImplementedError, "ticketd dev", client.ensure_sequence, "checked", checked)


class AsyncTest(Case):
    def test_the_loop_runs_while_calls_wait(self):
        client = self.client(ticketd.AsyncClient, self.silent_node()[1], timeout=3600)

        async def main():
            calls = [asyncio.create_task(client.block("demo")) for _ in range(100)]
            calls.append(asyncio.create_task(client.counter("demo").next()))
            for _ in range(10):
                await asyncio.to_thread(time.sleep, 0.01)
            self.assertFalse(any(call.done() for call in calls))
            client.close()
            for outcome in await asyncio.gather(*calls, return_exceptions=True):
                self.assertIsInstance(outcome, ticketd.ClosedError)

        asyncio.run(main())

    def test_a_cancelled_caller_disturbs_no_other(self):
        counter = self.client(ticketd.AsyncClient).counter("cancelled", create=ticketd.SequenceConfig())

        async def main():
            first, second = asyncio.create_task(counter.next()), asyncio.create_task(counter.next())
            await asyncio.sleep(0)
            first.cancel()
            self.assertEqual(await second, 1)

        asyncio.run(main())


if __name__ == "__main__":
    signal.alarm(120)
    unittest.main()
