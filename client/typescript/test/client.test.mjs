// What the shared scenarios cannot cover. TICKETD_ADDR names a running `ticketd dev`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";

import { Client, TicketdError, toNumber } from "ticketd";
import { FakeCluster } from "ticketd/testing";

const address = process.env.TICKETD_ADDR;

test("a number that may have been rounded is refused", async () => {
  const client = new Client(address);
  await assert.rejects(client.ensureSequence("rounded", { start: 2 ** 53 + 1 }), { code: "invalid", message: /bigint/ });
  await assert.rejects(client.sequence("rounded"), { name: "TicketdError", code: "not_found", status: 404 });
  await assert.rejects(client.block("demo", { key: "" }), { code: "invalid" });
});

test("a key that was cut in the middle of a character is refused, since UTF-8 would make it another's", async () => {
  const client = new Client(address);
  await assert.rejects(client.block("demo", { key: "order-😀".slice(0, -1) }), { code: "invalid" });
  assert.equal((await client.block("demo", { size: 1, key: "order-😀" })).size, 1);
});

test("a file's name is not taken for a certificate", () => {
  assert.throws(() => new Client(address, { tls: { ca: "tls.crt" } }), /contents/);
});

test("CommonJS can load the package, and an idle client lets the process end", () => {
  const program = `new (require("ticketd").Client)("${address}").counter("demo").next().then(id => console.log(typeof id))`;
  assert.equal(execFileSync(process.execPath, ["-e", program], { timeout: 30_000, encoding: "utf8" }), "bigint\n");
});

test("a caller that gives up disturbs no other", async () => {
  const counter = new Client(address).counter("aborted", { create: {} });
  const [first, second] = [counter.next({ signal: AbortSignal.abort() }), counter.next()];
  await assert.rejects(first, { code: "unavailable" });
  assert.equal(await second, 1n);
});

test("a fetch that timed out while the event loop was blocked fails no call", async () => {
  const counter = new Client(address, { timeoutMs: 2000 }).counter("blocked", { create: {} });
  for (let i = 0; i < 16; i++) await counter.next();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100);
  assert.ok((await counter.next()) > 16n);
});

test("close ends a call and hangs up", { timeout: 60_000 }, async (t) => {
  const silent = createServer().listen(0, "127.0.0.1");
  t.after(() => silent.close());
  await once(silent, "listening");
  const client = new Client(`127.0.0.1:${silent.address().port}`, { timeoutMs: 3_600_000 });
  const call = client.block("demo");
  const [socket] = await once(silent, "connection");
  await once(socket, "data");
  client.close();
  await Promise.all([assert.rejects(call, { code: "closed" }), once(socket, "close")]);
});

test("only a client with no addresses reads the environment", async (t) => {
  assert.equal((await new Client().ids("demo")).length, 1);
  const environment = process.env;
  t.after(() => (process.env = environment));
  process.env = { ...environment, TICKETD_TOKEN: "two\nlines" };
  assert.throws(() => new Client(), /token/);
  new Client(undefined, { token: "own" });
  new Client(address);
  process.env = { ...environment, TICKETD_CA_CERT: "missing.crt" };
  assert.throws(() => new Client(), { code: "ENOENT" });
  new Client(address);
  process.env = {};
  assert.throws(() => new Client(), /TICKETD_ADDR/);
});

test("a dropped counter is replaced, and the longest reserve counts", async () => {
  const client = new FakeCluster("orders").client();
  assert.equal(await client.counter("orders").next(), 1n);
  client.dropCounter("orders");
  for (const reserveMs of [1e-6, 3_600_000, 1e-6]) client.counter("orders", { reserveMs });
  assert.equal(await client.counter("orders").next(), 17n);
  await client.counter("orders").setAside(16);
  assert.equal((await client.block("orders")).first, 2n * 16n + 9n * 16n + 1n);
});

test("an ID is a number only while that is exact", async () => {
  const counter = new FakeCluster().client().counter("large", { create: { start: 2n ** 53n - 1n } });
  assert.equal(await counter.nextNumber(), Number.MAX_SAFE_INTEGER);
  await assert.rejects(counter.nextNumber(), RangeError);
  assert.throws(() => toNumber(2n ** 53n + 1n), RangeError);
});

test("tasks that set IDs aside never run short, and one that sets none aside fails at once", async () => {
  const counter = new Client(address).counter("aside", { create: {} });
  await counter.next();
  assert.throws(() => counter.nextSync(), { code: "invalid", message: /setAside/ });
  const task = async (_, i) => {
    await counter.setAside(10 * i);
    await counter.next();
    return Array.from({ length: 10 * i }, () => counter.nextSync());
  };
  const ids = (await Promise.all(Array.from({ length: 20 }, task))).flat();
  assert.equal(new Set(ids).size, 1900);
  assert.throws(() => counter.nextSync(), { code: "invalid" });
  await assert.rejects(counter.setAside(1.5), RangeError);
});

async function list(rows) {
  const all = [];
  for await (const row of rows) all.push(row);
  return all;
}

test("a ledger is read to its last page", async () => {
  const client = new Client(address);
  await client.ensureSequence("long", { ledger: true });
  for (let batch = 0; batch < 21; batch++) {
    await Promise.all(Array.from({ length: 50 }, (_, i) => client.block("long", { key: `${batch}-${i}` })));
  }
  const rows = await list(client.ledger("long"));
  assert.deepEqual([rows.length, rows.at(-1).first], [1050, 1050n]);
  assert.ok(Math.abs(Date.now() - rows[0].time) < 600_000);
  await assert.rejects(list(client.ledger("long", { prefix: "" })), { code: "invalid", message: /empty/ });
});

test("the fake answers as a node does", async () => {
  const format = "{partition}/{id}";
  const calls = [
    (c) => c.block("same"),
    (c) => c.ensureSequence("same", { start: 5n, step: 2n, max: 13n, format: "A{id:3}" }),
    (c) => c.ensureSequence("same", { start: 6n }),
    async (c) => [...(await c.block("same", { size: 2, key: "k" }))],
    async (c) => (await c.block("same", { size: 2, key: "k" })).lastFormatted,
    (c) => c.block("same", { size: 3, key: "k" }),
    (c) => c.block("same", { size: 4 }),
    (c) => c.block("same", { partition: "p" }),
    (c) => c.formattedIds("same"),
    async (c) => (await c.ensureSequence("notes", { partitioned: true, ledger: true, format: "{partition}-{id}" })).step,
    (c) => c.block("notes", { partition: "a:1" }),
    ...["a:1", "ab:1"].flatMap((partition) =>
      [..."xyx"].map((key) => async (c) => (await c.block("notes", { partition, key })).first),
    ),
    async (c) => (await list(c.ledger("notes", { key: "y", id: 2n }))).map((row) => row.firstFormatted),
    (c) => list(c.ledger("notes", { partition: "unused" })),
    (c) => c.claimAlias("demo", "same", { key: "k" }),
    (c) => c.claimAlias("demo", "same", { key: "k" }),
    (c) => c.claimAlias("demo", "same"),
    (c) => c.claimAlias("demo", "other", { key: "k" }),
    async (c) => (await c.ensureSequence("firms", { partitioned: true, ledger: true, format, hiddenParts: 1 })).hiddenParts,
    (c) => c.ensureSequence("firms", { format }),
    ...["a:1", "a:1-2", "a:10", "a-b:1"].map((partition) => async (c) => (await c.block("firms", { partition, key: "k" })).firstFormatted),
    ...["a", "a:", "a:1", "a-"].map((prefix) => async (c) => (await list(c.ledger("firms", { prefix }))).map((row) => row.partition)),
    async (c) => (await c.lookUpCode("demo", (await c.codes("demo"))[0])).used,
    async (c) => new Set(await c.snowflakeIds("demo", 3)).size,
  ];
  const refusal = (error) => {
    assert.ok(error instanceof TicketdError, error);
    return [error.code, error.status];
  };
  const [real, fake] = [new Client(address), new FakeCluster().client()];
  for (const call of calls) assert.deepEqual(await call(fake).catch(refusal), await call(real).catch(refusal));
});

test("the fake has outages, and says what it lacks", async () => {
  const cluster = new FakeCluster("orders");
  const client = cluster.client();
  cluster.available = false;
  await assert.rejects(client.counter("orders").next(), { code: "unavailable" });
  cluster.available = true;
  assert.equal(await client.counter("orders").next(), 1n);
  await assert.rejects(client.parse("orders", "1"), /ticketd dev/);
});
