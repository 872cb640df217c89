// The recipe for Drizzle in docs/orms.md. The sequence `orders` starts past 2^53.
import assert from "node:assert/strict";

import { drizzle } from "drizzle-orm/node-postgres";
import { bigint, pgTable, text } from "drizzle-orm/pg-core";
import { Client } from "ticketd";

const db = drizzle(process.env.DATABASE_URL);
await db.execute("CREATE TABLE orders (id bigint PRIMARY KEY, item text)");

const ids = new Client().counter("orders");
const orders = pgTable("orders", {
  id: bigint({ mode: "bigint" }).primaryKey().$defaultFn(() => ids.nextSync()),
  item: text(),
});

async function add(rows) {
  await ids.setAside(rows.length);
  await db.insert(orders).values(rows);
}

await Promise.all(Array.from({ length: 20 }, () => add(Array.from({ length: 50 }, () => ({ item: "tea" })))));
const stored = await db.select().from(orders).orderBy(orders.id);
assert.deepEqual([stored.length, stored[0].id], [1000, 2n ** 53n + 1n]);
await assert.rejects(async () => await db.insert(orders).values({ item: "none set aside" }), /setAside/);
await db.$client.end();
