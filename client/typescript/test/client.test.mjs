// What the shared scenarios cannot cover. TICKETD_ADDR names a running `ticketd dev`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";

import { Client } from "ticketd";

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
